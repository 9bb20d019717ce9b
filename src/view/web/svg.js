// Zoom, search and the other views of the flame graph that is an SVG.
import { byId, isPlainKey } from "./dom.js";
import { formatAmount, formatShare } from "./format.js";
import { makeSearch, partsToCut } from "./names.js";
import { ROW, readInverted, readUpright, svgUnit } from "./svg_frames.js";
import { buildHeader } from "./svg_header.js";

/** @typedef {import("./svg_frames.js").SvgFrame} SvgFrame */
/** @typedef {import("./svg_frames.js").View} View */

// In pixels.
const NARROWEST_LABEL = 24;
const CHARACTER = 6.6;

const HELP = "Click a frame to zoom, and its callers or Esc to go back. Press / to search and i to invert.";

/**
 * What lies in frames that match. A match inside another is skipped.
 * @param {View} view
 * @param {(frame: SvgFrame) => boolean} matches
 */
function sumMatches({ frames }, matches) {
	const sum = { total: 0, sides: [0, 0] };
	let covered = 0;

	for (const frame of frames) {
		if (!frame.depth || frame.start < covered || !matches(frame)) continue;
		sum.total += frame.total;
		sum.sides = frame.sides.map((amount, side) => sum.sides[side] + amount);
		covered = frame.start + frame.total;
	}
	return sum;
}

class FlameGraph {
	constructor() {
		this.container = byId("frames");
		this.isDifference = this.container.classList.contains("difference");
		this.upright = readUpright();
		this.inverted = readInverted();
		this.all = [...this.upright.frames, ...this.inverted.frames];
		this.frameOf = new Map(this.all.map((frame) => [frame.element, frame]));
		this.header = buildHeader();
		this.view = this.upright;
		this.focus = this.view.frames[0];
		this.isFlipped = false;
		this.top = 0;
	}

	/** @param {number} count */
	share(count) {
		return formatShare(count, this.upright.frames[0].total);
	}

	zoom(focus = this.view.frames[0]) {
		const pixels = document.documentElement.getBoundingClientRect().width;

		this.focus = focus;
		this.header.reset.disabled = !focus.depth;
		for (const frame of this.view.frames) {
			const start = Math.max(frame.start, focus.start);
			const width = (Math.min(frame.start + frame.total, focus.start + focus.total) - start) / focus.total;
			const { classList } = frame.element;

			classList.toggle("hidden", width <= 0);
			if (width <= 0) continue;

			const cut = partsToCut(frame, (width * pixels) / CHARACTER);

			classList.toggle("caller", frame.depth < focus.depth);
			classList.toggle("narrow", width * pixels < NARROWEST_LABEL);
			classList.toggle("cut1", cut === 1);
			classList.toggle("cut2", cut === 2);
			frame.element.setAttribute("x", `${(100 * (start - focus.start)) / focus.total}%`);
			frame.element.setAttribute("width", `${100 * width}%`);
		}
	}

	/** Merged frames cannot count. Each view has merged others, so the larger sum is nearer the truth. */
	search() {
		const { matches, note } = makeSearch(this.header.search.value, this.all);
		const sum = [this.upright, this.inverted]
			.map((view) => sumMatches(view, matches))
			.reduce((a, b) => (b.total > a.total ? b : a));
		const amount = this.isDifference
			? `from ${sum.sides.map((side) => side.toFixed(2) + svgUnit).join(" to ")}`
			: this.share(sum.total);
		const bound = this.upright.note && this.inverted.note ? " or more" : "";

		for (const frame of this.view.frames) frame.element.classList.toggle("match", frame.depth > 0 && matches(frame));
		this.header.matched.textContent = this.header.search.value && `Matched: ${amount}${bound}${note && `, ${note}`}`;
		this.place();
	}

	/** The header's height changes as it wraps. */
	place() {
		const top = this.header.place();

		if (top !== this.top) this.layOutRows(top);
	}

	/** @param {number} top */
	layOutRows(top) {
		const deepest = this.view.frames.reduce((most, { depth }) => Math.max(most, depth), 0);

		this.top = top;
		for (const { element, depth } of this.view.frames)
			element.setAttribute("y", String(top + ROW * (this.isFlipped ? deepest - depth : depth)));
		document.documentElement.setAttribute("height", String(top + ROW * (deepest + 2)));
	}

	/** @param {View} view */
	show(view, focus = view.frames[0]) {
		if (view !== this.view) this.container.replaceChildren(...view.frames.map(({ element }) => element));
		this.view = view;
		this.header.merged.textContent = view.note;
		this.header.invert.setAttribute("aria-pressed", String(view === this.inverted));
		this.header.flip.setAttribute("aria-pressed", String(this.isFlipped));
		this.layOutRows(this.header.place());
		this.zoom(focus);
		this.search();
	}

	/** @param {SvgFrame} frame */
	describe(frame) {
		const amount = (/** @type {number} */ count) => `${this.share(count)} (${formatAmount(svgUnit, count)})`;
		const self = this.view === this.upright ? `, self ${amount(frame.self)}` : "";

		return `${this.isDifference ? frame.change : `total ${amount(frame.total)}${self}`}: ${frame.name}`;
	}
}

/**
 * @param {FlameGraph} graph
 * @param {KeyboardEvent} event
 */
function onKey(graph, event) {
	const { search, invert } = graph.header;

	if (document.activeElement === search) {
		if (event.key !== "Escape") return;
		search.value = "";
		search.blur();
		graph.search();
	} else if (event.key === "Escape") {
		graph.zoom();
	} else if (event.key === "i" && isPlainKey(event)) {
		invert.click();
	} else if (event.key === "/") {
		event.preventDefault();
		search.focus({ preventScroll: true });
	}
}

/** @param {FlameGraph} graph */
function listen(graph) {
	const { container, header } = graph;
	const frameAt = (/** @type {Event} */ { target }) =>
		graph.frameOf.get(/** @type {Element} */ (/** @type {Element} */ (target).closest("svg")));

	container.addEventListener("click", (event) => graph.zoom(frameAt(event) ?? graph.focus));
	container.addEventListener("mouseover", (event) => {
		const frame = frameAt(event);

		if (frame) header.details.textContent = graph.describe(frame);
	});
	container.addEventListener("mouseleave", () => header.details.replaceChildren(HELP));
	header.search.addEventListener("input", () => graph.search());
	header.reset.addEventListener("click", () => graph.zoom());
	header.invert.addEventListener("click", () =>
		graph.show(graph.view === graph.upright ? graph.inverted : graph.upright),
	);
	header.flip.addEventListener("click", () => {
		graph.isFlipped = !graph.isFlipped;
		graph.show(graph.view, graph.focus);
	});
	addEventListener("resize", () => graph.show(graph.view, graph.focus));
	addEventListener("scroll", () => graph.place());
	addEventListener("keydown", (event) => onKey(graph, event));
}

if (byId("frames").firstElementChild) {
	const graph = new FlameGraph();

	listen(graph);
	graph.header.details.textContent = HELP;
	graph.show(graph.upright);
}
