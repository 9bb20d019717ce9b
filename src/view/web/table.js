// The table of functions, and the callers and callees of the selected one.
import { labelOf, ROLE } from "./data.js";
import { addElement, byId } from "./dom.js";
import { formatAmount, formatChange, formatShare } from "./format.js";
import { sumCalls } from "./functions.js";

/** @typedef {import("./scene.js").Scene} Scene */
/** @typedef {import("./state.js").Store} Store */

/**
 * @typedef {object} Column
 * @property {string} key for `sort` in the state
 * @property {string} title
 * @property {(func: number) => number} value
 * @property {(func: number) => string} text
 */

const FEW_FUNCTIONS = 25;
const FEW_CALLS = 12;

/** @param {string} id */
const tableById = (id) => /** @type {HTMLTableElement} */ (byId(id));

/**
 * A share; or in a comparison, a change, where ~ marks noise.
 * @param {Scene} scene
 * @param {string} title
 * @param {Float64Array[]} sides
 * @returns {Column}
 */
function columnOf({ comparison, shown }, title, [first, second]) {
	const key = title.toLowerCase();

	if (!comparison) return { key, title, value: (f) => first[f], text: (f) => formatShare(first[f], shown.sums.all) };
	return {
		key,
		title: `Δ ${title}`,
		value: (f) => comparison.change(first[f], second[f]),
		text: (f) =>
			formatChange(comparison.change(first[f], second[f])) + (comparison.realChange(first[f], second[f]) ? "" : "~"),
	};
}

/**
 * @param {Scene} scene
 * @returns {Column[]}
 */
function columnsOf(scene) {
	const { sides, comparison, graph } = scene;
	const [self, total] = [sides.map(({ functions }) => functions.self), sides.map(({ functions }) => functions.total)];
	const shares = [columnOf(scene, "Self", self), columnOf(scene, "Total", total)];

	if (!comparison)
		return [
			...shares,
			{
				key: "amount",
				title: "Own amount",
				value: (f) => self[0][f],
				text: (f) => formatAmount(graph.event, self[0][f]),
			},
		];
	return [
		...shares,
		...["Before", "After"].map((title, side) => ({
			key: title.toLowerCase(),
			title: `Total ${title.toLowerCase()}`,
			value: (/** @type {number} */ f) => total[side][f],
			text: (/** @type {number} */ f) => `${(total[side][f] * comparison.weights[side]).toFixed(2)}%`,
		})),
	];
}

/**
 * With no column chosen, the hottest come first, or those where a change starts.
 * @param {Scene} scene
 * @param {Column[]} columns
 * @returns {(a: number, b: number) => number}
 */
function orderOf({ state, graph: { functions }, comparison }, columns) {
	const [self, total] = columns;
	const key = state.sort.replace(/^-/, "");
	const sign = key === state.sort ? 1 : -1;
	const value =
		columns.find((column) => column.key === key)?.value ??
		(comparison ? (f) => Math.abs(comparison.own[f]) : self.value);

	if (key === "name") return (a, b) => sign * (functions[a].name < functions[b].name ? -1 : 1);
	return (a, b) =>
		sign * (value(b) - value(a)) ||
		Math.abs(self.value(b)) - Math.abs(self.value(a)) ||
		Math.abs(total.value(b)) - Math.abs(total.value(a));
}

/**
 * @param {HTMLTableElement} table
 * @param {Scene} scene
 * @param {Column[]} columns
 * @param {number[]} rows
 */
function fillTable(table, { graph, selected }, columns, rows) {
	const body = table.tBodies[0];
	const focused = body.contains(document.activeElement) ? document.activeElement?.textContent : null;

	body.replaceChildren();
	for (const func of rows) {
		const row = addElement(body, "tr", { className: func === selected ? "selected" : "" });
		const frame = graph.functions[func];
		const isFunction = frame.role >= ROLE.NATIVE;

		for (const { text } of columns) addElement(row, "td", { textContent: text(func) });

		const name = addElement(addElement(row, "td"), isFunction ? "button" : "span", {
			textContent: labelOf(frame),
			title: frame.library,
		});

		if (name.textContent === focused) name.focus({ preventScroll: true });
	}
}

export class Tables {
	/** @param {import("./range.js").Page} page */
	constructor({ store }) {
		this.store = store;
		this.most = FEW_FUNCTIONS;
		this.functions = tableById("functions");
		this.callers = tableById("callers");
		this.callees = tableById("callees");
		for (const table of [this.functions, this.callers, this.callees])
			table.tBodies[0].onclick = ({ target }) => {
				const name = /** @type {Element} */ (target).closest("tr")?.querySelector("button")?.textContent;

				if (name) store.change({ function: name === store.state.function ? "" : name });
			};
		byId("more-functions").onclick = () => {
			this.most *= 4;
			store.preview({});
		};
	}

	/**
	 * @param {Scene} scene
	 * @param {Column[]} columns
	 */
	renderHeading({ state, comparison }, columns) {
		const row = this.functions.rows[0];
		const focused = row.contains(document.activeElement) ? document.activeElement?.textContent : null;
		const sort = state.sort || (comparison ? "" : "self");

		row.replaceChildren();
		for (const { key, title } of [...columns, { key: "name", title: "Function" }]) {
			const order = [key, `-${key}`].indexOf(sort);
			const isRising = (order === 1) !== (key === "name");
			const cell = addElement(row, "th", { ariaSort: order < 0 ? "none" : isRising ? "ascending" : "descending" });
			const button = addElement(cell, "button", { textContent: title });

			button.onclick = () => this.store.change({ sort: order ? key : `-${key}` });
			if (title === focused) button.focus({ preventScroll: true });
		}
	}

	/** @param {Scene} scene */
	renderCalls(scene) {
		const { graph, selected, sides, state } = scene;

		byId("calls").classList.toggle("empty", selected < 0);
		byId("selected").textContent = selected < 0 ? "Select a function to see its callers and callees." : state.function;
		if (selected < 0) {
			for (const part of byId("calls").querySelectorAll("caption, tbody")) part.replaceChildren();
			return;
		}

		const calls = sides.map(({ sums }) => sumCalls(sums, selected));

		for (const key of /** @type {const} */ (["callers", "callees"])) {
			const totals = calls.map((side) => side[key]);
			const column = columnOf(scene, "Total", totals);
			const rows = [...graph.functions.keys()].filter((func) => totals.some((total) => total[func]));
			const shown = this.most > FEW_FUNCTIONS ? this.most : FEW_CALLS;

			rows.sort((a, b) => Math.abs(column.value(b)) - Math.abs(column.value(a)));
			fillTable(this[key], scene, [column], rows.slice(0, shown));
			this[key].createCaption().textContent =
				`${rows.length} ${key.slice(0, rows.length === 1 ? -1 : undefined)}${rows.length > shown ? `; the largest ${shown}` : ""}`;
		}
	}

	/** @param {Scene} scene */
	render(scene) {
		const { graph, sides, search } = scene;
		const columns = columnsOf(scene);
		const matching = search && new Set(graph.frames.filter((_, frame) => search.isHit[frame]).map(({ func }) => func));
		const rows = [...graph.functions.keys()].filter(
			(func) =>
				graph.functions[func].role >= ROLE.NATIVE &&
				sides.some(({ functions }) => functions.total[func]) &&
				(!matching || matching.has(func)),
		);

		this.renderHeading(scene, columns);
		fillTable(this.functions, scene, columns, rows.sort(orderOf(scene, columns)).slice(0, this.most));
		byId("more-functions").hidden = rows.length <= this.most;
		byId("more-functions").textContent = `Show more of the ${rows.length}${matching ? " that match" : ""}`;
		this.renderCalls(scene);
	}
}
