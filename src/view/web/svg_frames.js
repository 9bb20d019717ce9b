// The SVG's two views: the frames that are drawn in it, and the inverted ones in its metadata.
import { byId } from "./dom.js";
import { formatAmount, formatShare } from "./format.js";
import { nameOf } from "./names.js";

/**
 * @typedef {object} Box
 * @property {Element} element
 * @property {number} depth
 * @property {number} start
 * @property {number} total
 * @property {number} self
 * @property {number[]} sides in a difference, before and after
 * @property {string} change in a difference, in words
 * @typedef {Box & import("./names.js").Name} SvgFrame
 * @typedef {{frames: SvgFrame[], note: string}} View frames by their start, callers first
 */

export const ROW = 17;

export const [svgUnit, invertedNote, ...invertedLines] = (byId("inverted").textContent ?? "").split("\n");

/**
 * @param {Element | null} parent
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 */
export function addShape(parent, tag, attributes = {}, text = "") {
	const element = document.createElementNS("http://www.w3.org/2000/svg", tag);

	for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, String(value));
	element.textContent = text;
	parent?.append(element);
	return element;
}

/** @param {string} text */
function readNumbers(text) {
	const [start, total, self, ...sides] = text.split(" ").map(Number);

	return { start, total, self, sides };
}

/** @returns {View} */
export function readUpright() {
	const elements = [...byId("frames").children];
	const top = Number(elements[0].getAttribute("y"));
	const frames = elements.map((element) => {
		const [, name, change] = /^(.*) \(([^(]*)\)$/s.exec(element.children[0].textContent ?? "") ?? [];
		const [space = "", type = ""] = [...element.children[2].children].map((part) => part.textContent ?? "");

		return {
			...nameOf([
				...["data-l", "data-s"].map((key) => element.getAttribute(key) ?? ""),
				space,
				type,
				name.slice(space.length + type.length),
			]),
			...readNumbers(element.getAttribute("data-n") ?? ""),
			element,
			change,
			depth: (Number(element.getAttribute("y")) - top) / ROW,
		};
	});

	return { frames, note: byId("merged").textContent ?? "" };
}

/** @returns {View} */
export function readInverted() {
	const all = readNumbers(invertedLines[0].split("\t")[1]).total;
	const frames = invertedLines.map((line) => {
		const [depth, numbers, classes, change, ...fields] = line.split("\t");
		const element = addShape(null, "svg", { class: classes, height: ROW - 1 });
		const frame = { ...nameOf(fields), ...readNumbers(numbers), element, change, depth: Number(depth) };
		const amount = change || `${formatAmount(svgUnit, frame.total)}, ${formatShare(frame.total, all)}`;

		addShape(element, "title", {}, `${frame.name} (${amount})`);
		addShape(element, "rect", { width: "100%", height: ROW - 1 });

		const label = addShape(element, "text", { x: 3, y: 12 });

		for (const part of frame.parts) addShape(label, "tspan", {}, part);
		return frame;
	});

	return { frames, note: invertedNote };
}
