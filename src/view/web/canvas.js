// Canvases that are sharp, and have the style sheet's colours.
import { addElement } from "./dom.js";

export const darkScheme = matchMedia("(prefers-color-scheme: dark)");

/** @type {Map<string, {fill: string, ink: string}>} */
const knownColours = new Map();

darkScheme.addEventListener("change", () => knownColours.clear());

/** @param {string} classes */
export function coloursOf(classes) {
	let colours = knownColours.get(classes);

	if (!colours) {
		const probe = addElement(document.body, "i", { className: `swatch ${classes}` });
		const { backgroundColor, color } = getComputedStyle(probe);

		colours = { fill: backgroundColor, ink: color };
		knownColours.set(classes, colours);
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
	const size = { width: Math.round(width * devicePixelRatio), height: Math.round(height * devicePixelRatio) };

	if (canvas.width !== size.width || canvas.height !== size.height) Object.assign(canvas, size);
	pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
	pen.clearRect(0, 0, width, height);
	pen.font = "12px system-ui, sans-serif";
	return { pen, width, height };
}
