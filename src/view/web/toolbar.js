// The controls that stay in sight, the keys that work anywhere, and the notes on what is shown.
import { RARE, ROLE } from "./data.js";
import { addElement, byId, isPlainKey } from "./dom.js";
import { countsTime, formatAmount, formatDuration, formatShare } from "./format.js";
import { formatTime } from "./range.js";
import { remember } from "./scene.js";

/** @typedef {import("./scene.js").Scene} Scene */

const ROLE_KEYS = {
	g: "container",
	p: "process",
	x: "truncated or lost",
	n: "native",
	i: "inlined",
	k: "kernel",
	j: "interpreted or JIT",
};
const CHANGE_KEYS = {
	x: "grew",
	k: "shrank",
	"x along": "grew with a caller or callee",
	"k along": "shrank with one",
	p: "within sampling noise",
};

/** @param {string} id */
const buttonById = (id) => /** @type {HTMLButtonElement} */ (byId(id));

const rareFramesOf = remember((/** @type {import("./data.js").Graph} */ { frames }) => {
	const isRare = Uint8Array.from(frames, ({ name, role }) => Number(role === ROLE.MARK && name === RARE));

	return isRare.includes(1) ? isRare : null;
});

/** @param {Scene} scene */
function describeRanges({ report, graph, sides, before }) {
	if (!graph.step)
		return graph.event === "memory"
			? "What was held at one moment, so no range applies"
			: "These samples have no times";

	const texts = sides.map(({ range }) =>
		range
			? `${range.map((time) => formatTime(report, time)).join(" to ")} (${formatDuration(range[1] - range[0])})`
			: "all the time",
	);

	if (before) return `Before: ${texts[0]}. After: ${texts[1]}${sides[1].range ? "" : "; drag over another range"}`;
	return sides[0].range ? texts[0] : "Drag over a timeline or the heat map to choose a range";
}

/**
 * @param {Scene} scene
 * @param {boolean} hasRare
 */
function describeMatches({ graph, search, sides, comparison }, hasRare) {
	if (!search) return "";

	const counts = sides.map(({ sums }) => sums.sumOf(search.isHit, { inWakers: false }));
	const asWaker = !comparison && countsTime(graph.event) && sides[0].sums.sumOf(search.isHit) - counts[0];
	const wakers = asWaker ? `, and ${formatShare(asWaker, sides[0].sums.all)} more as a waker` : "";
	const amount = comparison
		? `from ${counts.map((count, side) => `${(count * comparison.weights[side]).toFixed(2)}%`).join(" to ")}`
		: formatShare(counts[0], sides[0].sums.all);

	return `Matched: ${amount}${hasRare ? " or more" : ""}${wakers}${search.note && `, ${search.note}`}`;
}

/** @param {Scene} scene */
function describeShares({ graph, shown, comparison, report }) {
	const [since, until] = shown.range?.map((time) => new Date(report.origin + time).toISOString()) ?? [];

	if (comparison) return `Figures are ${comparison.basis}. A width is both ranges together, and ~ marks noise.`;
	return `Shares are of ${formatAmount(graph.event, shown.sums.all)}${since ? `: --since ${since} --until ${until}` : "."}`;
}

export class Toolbar {
	/**
	 * @param {import("./range.js").Page} page
	 * @param {import("./data.js").Report} report
	 */
	constructor({ store, scene }, report) {
		const names = new Set(report.graphs.flatMap(({ groups }) => [...groups.keys()]));

		this.search = /** @type {HTMLInputElement} */ (byId("search"));
		this.container = /** @type {HTMLSelectElement} */ (byId("container"));
		this.kinds = report.graphs.map(({ event, title }) =>
			addElement(byId("kinds"), "button", {
				textContent: title,
				value: event,
				onclick: () => store.change({ kind: event, zoom: "" }),
			}),
		);
		for (const name of [...names].sort()) addElement(this.container, "option", { value: name, textContent: name });
		this.container.onchange = () => store.change({ container: this.container.value, zoom: "" });
		this.search.oninput = () => store.change({ search: this.search.value }, "search");
		byId("whole").onclick = () => store.change({ range: "" });
		byId("reset").onclick = () => store.change({ zoom: "" });
		byId("invert").onclick = () => store.change({ invert: store.state.invert ? "" : "1", zoom: "" });
		byId("scale").onclick = () => store.change({ scale: store.state.scale ? "" : store.state.function });
		byId("compare").onclick = () =>
			store.change(
				scene().before ? { before: "", scale: "", sort: "" } : { before: store.state.range, range: "", sort: "" },
			);
		addEventListener("keydown", (event) => this.onKey(event, store));
	}

	/**
	 * @param {KeyboardEvent} event
	 * @param {import("./state.js").Store} store
	 */
	onKey(event, store) {
		/** @type {Record<string, HTMLElement | undefined>} */
		const buttons = { i: byId("invert"), c: byId("compare"), Escape: byId(store.state.zoom ? "reset" : "whole") };

		if (event.target === this.search && event.key === "Escape") {
			this.search.blur();
			store.change({ search: "" });
		} else if (event.target === this.search || event.target === this.container || !isPlainKey(event)) {
			return;
		} else if (event.key === "/") {
			event.preventDefault();
			this.search.focus();
		} else {
			(buttons[event.key] ?? this.kinds[Number(event.key) - 1])?.click();
		}
	}

	/** @param {Scene} scene */
	render(scene) {
		const { state, graph, shown, before, path, sides, selected } = scene;
		const isRare = rareFramesOf(graph);
		const rare = Math.max(...sides.map(({ sums }) => (isRare && sums.all ? sums.sumOf(isRare) / sums.all : 0)));
		const reasons = graph.frames.some(({ role }) => role === ROLE.WAIT) && {
			w: graph.event === "memory" ? "kind of memory" : "reason for waiting",
		};

		for (const button of this.kinds) button.ariaPressed = String(button.value === graph.event);
		this.container.value = state.container;
		if (this.search.value !== state.search) this.search.value = state.search;
		byId("invert").ariaPressed = String(Boolean(state.invert));
		byId("compare").ariaPressed = String(Boolean(before));
		byId("scale").ariaPressed = String(Boolean(state.scale));
		byId("scale").hidden = !before;
		buttonById("scale").disabled = !state.scale && selected < 0;
		buttonById("compare").disabled = !before && !shown.range;
		buttonById("whole").disabled = !shown.range;
		buttonById("reset").disabled = path.length <= 1;
		byId("facts").textContent = graph.facts;
		byId("ranges").textContent = describeRanges(scene);
		byId("matched").textContent = describeMatches(scene, Boolean(rare));
		byId("shares").textContent = describeShares(scene);
		byId("rare").textContent = rare
			? `To keep this page small, ${formatShare(rare, 1)} is in stacks whose middle is left out, as ${RARE}. ` +
				"Frames above that mark and self shares are exact. Totals, callers and matches may be too low: make a report of less time, or of one container."
			: "";
		byId("legend").replaceChildren();
		for (const [className, textContent] of Object.entries(before ? CHANGE_KEYS : { ...ROLE_KEYS, ...reasons }))
			addElement(byId("legend"), "span", { className, textContent });
	}
}
