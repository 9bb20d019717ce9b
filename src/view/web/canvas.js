// Canvases that are sharp, and have the style sheet's colours.
import { addElement } from "./dom.js";

export const darkScheme = matchMedia("(prefers-color-scheme: dark)");

/** @type {Map<string, {fill: string, ink: string}>} */
const knownColours = new Map();

/** @param {string} classes */
export function coloursOf(classes) {
	const key = `${darkScheme.matches} ${classes}`;
	let colours = knownColours.get(key);

	if (!colours) {
		const probe = addElement(document.body, "i", { className: `swatch ${classes}` });
		const { backgroundColor, color } = getComputedStyle(probe);

		colours = { fill: backgroundColor, ink: color };
		knownColours.set(key, colours);
		probe.remove();
	}
	return colours;
}

/**
 * Clears it, and has it take CSS pixels.
 * @param {HTMLCanvasElement} canvas
 */
export function beginDrawing(canvas) {
	const { clientWidth: width, clientHeight: height } = canvas;
	const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));

	canvas.width = Math.round(width * devicePixelRatio);
	canvas.height = Math.round(height * devicePixelRatio);
	pen.scale(devicePixelRatio, devicePixelRatio);
	pen.font = "12px system-ui, sans-serif";
	return { pen, width, height };
}
