// Choosing a range of time, with the pointer or the keys, and saying what it is.
import { isPlainKey } from "./dom.js";
import { countsTime, formatAmount } from "./format.js";
import { snap } from "./scene.js";
import { rangeFromText, rangeToText } from "./state.js";

/** @typedef {import("./data.js").Report} Report */
/** @typedef {import("./data.js").TimeRange} TimeRange */
/** @typedef {import("./scene.js").Scene} Scene */
/** @typedef {{store: import("./state.js").Store, scene: () => Scene}} Page */

const LEAST_DRAG = 3; // pixels
const KEY_STEPS = 50;

/**
 * In the zone where the report was written, as its findings are.
 * @param {Report} report
 * @param {number} time
 * @param {number} digits of the second's fraction
 */
export function formatTime({ origin, zone, extent }, time, digits = 2) {
	const text = new Date(origin + zone + time).toISOString().replace("T", " ");

	return text.slice(extent[1] < 86400000 ? 11 : 5, digits ? 20 + digits : 19);
}

/**
 * A count over a time, as CPUs or threads where it can be.
 * @param {Scene} scene
 * @param {number} count
 * @param {number} time
 */
export function formatRate({ graph, report }, count, time) {
	if (countsTime(graph.event)) return `${(count / 1000 / time).toFixed(1)} threads`;
	if (graph.event === "cpu-clock" && report.period) return `${((count * report.period) / time).toFixed(2)} CPUs`;
	return `${formatAmount(graph.event, (count * 1000) / time)}/s`;
}

/**
 * A drag selects, and with Shift it selects the range to compare with.
 * @param {Page} page
 * @param {HTMLElement} element
 * @param {(event: PointerEvent) => TimeRange} timeAt the time that is under the pointer
 */
export function listenForDrags({ store, scene }, element, timeAt) {
	/** @type {{start: PointerEvent, at: TimeRange, old: string, key: "before" | "range", moved: boolean} | null} */
	let drag = null;

	element.addEventListener("pointerdown", (event) => {
		const key = event.shiftKey ? "before" : "range";

		if (event.button || !scene().graph.step || !(event.target instanceof HTMLCanvasElement)) return;
		drag = { start: event, at: timeAt(event), old: store.state[key], key, moved: false };
		element.setPointerCapture(event.pointerId);
	});
	element.addEventListener("pointermove", (event) => {
		if (!drag) return;
		drag.moved ||= Math.hypot(event.x - drag.start.x, event.y - drag.start.y) >= LEAST_DRAG;

		const times = [...drag.at, ...timeAt(event)];

		if (drag.moved)
			store.preview({ [drag.key]: rangeToText(snap(scene().graph, [Math.min(...times), Math.max(...times)])) });
	});
	element.addEventListener("pointerup", () => {
		if (drag) store.change(drag.moved ? {} : { [drag.key]: rangeToText(snap(scene().graph, drag.at)) });
		drag = null;
	});
	element.addEventListener("pointercancel", () => {
		if (drag) store.preview({ [drag.key]: drag.old });
		drag = null;
	});
}

/**
 * Left and Right move the range, and with Shift its end.
 * @param {Page} page
 * @param {HTMLElement} element
 */
export function listenForRangeKeys({ store, scene }, element) {
	element.addEventListener("keydown", (event) => {
		const { graph, report } = scene();
		const direction = Number(event.key === "ArrowRight") - Number(event.key === "ArrowLeft");

		if (!direction || !graph.step || !isPlainKey(event)) return;

		const [start, end] = snap(graph, report.extent) ?? report.extent;
		const stride = Math.ceil((end - start) / KEY_STEPS / graph.step) * graph.step;
		const old = snap(graph, rangeFromText(store.state.range));
		const [from, to] = old ?? [start, start];
		const shift = Math.min(Math.max(direction * stride, start - from), end - to);
		/** @type {TimeRange} */
		const range =
			!old || event.shiftKey
				? [from, Math.min(Math.max(to + direction * stride, from + stride), end)]
				: [from + shift, to + shift];

		event.preventDefault();
		store.change({ range: rangeToText(range) }, "keys");
	});
}
