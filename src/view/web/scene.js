// Works out what a state shows. Each part is computed again only when what it depends on changes.
import { followZoom, rootBranch } from "./branches.js";
import { Comparison } from "./changes.js";
import { sumFunctions } from "./functions.js";
import { makeSearch } from "./names.js";
import { markStacks, Sums } from "./query.js";
import { rangeFromText } from "./state.js";

/** @typedef {import("./data.js").Graph} Graph */
/** @typedef {import("./data.js").Report} Report */
/** @typedef {import("./data.js").TimeRange} TimeRange */
/** @typedef {ReturnType<typeof buildScene>} Scene */

/**
 * A function that gives its last result again for as long as its arguments stay the same.
 * @template {unknown[]} Arguments
 * @template Result
 * @param {(...values: Arguments) => Result} compute
 * @returns {(...values: Arguments) => Result}
 */
export function remember(compute) {
	/** @type {{values: Arguments, result: Result} | undefined} */
	let last;

	return (...values) => {
		if (!last || last.values.some((value, i) => value !== values[i])) last = { values, result: compute(...values) };
		return last.result;
	};
}

/**
 * Widens a range to whole steps.
 * @param {Graph} graph
 * @param {TimeRange | null} range
 * @returns {TimeRange | null}
 */
export const snap = ({ step }, range) =>
	range && step ? [Math.floor(range[0] / step) * step, Math.ceil(range[1] / step) * step] : null;

/**
 * How much of it was sampled.
 * @param {Report} report
 * @param {TimeRange | null} range
 */
export function coveredTime({ covered, extent }, range) {
	const [from, to] = range ?? extent;

	return covered.reduce((sum, part) => sum + Math.max(Math.min(part[1], to) - Math.max(part[0], from), 0), 0);
}

function rememberSide() {
	const sumsFor = remember((/** @type {Graph} */ graph) => new Sums(graph));

	return remember((/** @type {Graph} */ graph, /** @type {number} */ root, /** @type {string} */ text) => {
		const range = snap(graph, rangeFromText(text));
		const sums = sumsFor(graph).update(root, range);

		return { range, sums, functions: sumFunctions(sums) };
	});
}

const [sideBefore, sideAfter] = [rememberSide(), rememberSide()];
const branchFor = remember(rootBranch);

/** @typedef {ReturnType<typeof sideAfter>} Side */

const comparisonFor = remember(
	(/** @type {Report} */ report, /** @type {number} */ reference, /** @type {Side[]} */ ...sides) =>
		new Comparison(
			sides.map(({ sums }) => sums),
			sides.map(({ functions }) => functions),
			sides.map(({ range }) => coveredTime(report, range)),
			report.period,
			reference,
		),
);

const searchFor = remember((/** @type {Graph} */ { frames }, /** @type {string} */ text) => {
	const { matches, note } = makeSearch(text, frames.slice(1));

	return text.trim() ? { note, isHit: Uint8Array.from(frames, (frame, i) => Number(i > 0 && matches(frame))) } : null;
});

/** The stacks that the timelines and the heat map pick out: those in the zoom that match the search. */
const marksFor = remember(
	(
		/** @type {Graph} */ graph,
		/** @type {import("./branches.js").Branch | null} */ zoomed,
		/** @type {Uint8Array | undefined} */ isHit,
	) => {
		const matching = isHit && markStacks(graph, isHit);

		if (!zoomed) return matching ?? null;

		const marks = new Uint8Array(graph.size);

		zoomed.mark(marks);
		return matching ? marks.map((mark, node) => mark & matching[node]) : marks;
	},
);

/**
 * @param {Report} report
 * @param {import("./state.js").State} state
 */
export function buildScene(report, state) {
	const graph = report.graphs.find(({ event }) => event === state.kind) ?? report.graphs[0];
	const root = state.container ? (graph.groups.get(state.container) ?? -1) : graph.size ? 0 : -1;
	const shown = sideAfter(graph, root, state.range);
	const before = graph.step && rangeFromText(state.before) ? sideBefore(graph, root, state.before) : null;
	const path = root < 0 ? [] : followZoom(branchFor(graph, root, Boolean(state.invert)), state.zoom);
	const search = searchFor(graph, state.search);

	return {
		report,
		state,
		graph,
		root,
		shown,
		before,
		/** Before and after, or the one. */
		sides: before ? [before, shown] : [shown],
		comparison: before && comparisonFor(report, graph.functionByLabel.get(state.scale) ?? -1, before, shown),
		path,
		search,
		marks: marksFor(graph, path.length > 1 ? path[path.length - 1] : null, search?.isHit),
		selected: graph.functionByLabel.get(state.function) ?? -1,
	};
}
