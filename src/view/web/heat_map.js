// Time runs down each column and then to the right, so what repeats within a second makes a pattern.
import { coloursOf, darkScheme } from "./canvas.js";
import { byId } from "./dom.js";
import { formatAmount, formatDuration } from "./format.js";
import { spread } from "./query.js";
import { formatTime, listenForDrags, listenForRangeKeys } from "./range.js";
import { coveredTime, remember } from "./scene.js";

/** @typedef {import("./data.js").Graph} Graph */
/** @typedef {import("./scene.js").Scene} Scene */

const HEAT_ROWS = 50;
const MOST_COLUMNS = 8000;
const NARROWEST_COLUMN = 4; // pixels

/**
 * @param {Graph} graph
 * @param {number} end
 */
function gridOf({ step }, end) {
	const factor = [1, 5, 10, 30, 60].find((times) => end / (times * step * HEAT_ROWS) <= MOST_COLUMNS);
	const length = step * (factor ?? Math.ceil(end / (step * HEAT_ROWS * MOST_COLUMNS)));
	const columns = Math.max(Math.ceil(end / (length * HEAT_ROWS)), 1);

	return { length, columns, count: columns * HEAT_ROWS };
}

/** @param {string} classes */
const channelsOf = (classes) => (coloursOf(classes).fill.match(/[\d.]+/g) ?? []).map(Number);

export class HeatMap {
	/** @param {import("./range.js").Page} page */
	constructor(page) {
		this.scroller = byId("heat-scroller");
		this.canvas = /** @type {HTMLCanvasElement} */ (byId("heat"));
		this.grid = { length: 0, columns: 0, count: 0 };
		this.counts = new Float64Array();
		this.caption = "";
		this.paint = remember(
			(
				/** @type {Graph} */ graph,
				/** @type {number} */ root,
				/** @type {Uint8Array | null} */ marks,
				/** @type {boolean} */ _,
			) => this.drawCells(page.scene().report, graph, root, marks),
		);
		this.reveal = remember((/** @type {number | undefined} */ from, /** @type {number | undefined} */ to) => {
			if (from !== undefined && to !== undefined) this.scrollTo(from, to);
		});
		listenForRangeKeys(page, this.scroller);
		listenForDrags(page, this.scroller, (event) => {
			const cell = this.cellAt(event);

			return [cell * this.grid.length, (cell + 1) * this.grid.length];
		});
		this.scroller.addEventListener("pointermove", (event) => {
			const { report, graph } = page.scene();
			const cell = this.cellAt(event);

			byId("heat-note").textContent =
				`${formatTime(report, cell * this.grid.length)}: ${formatAmount(graph.event, this.counts[cell])}`;
		});
		this.scroller.addEventListener("pointerleave", () => byId("heat-note").replaceChildren(this.caption));
	}

	/** @param {PointerEvent} event */
	cellAt({ x, y }) {
		const { left, top, width, height } = this.canvas.getBoundingClientRect();
		const place = (/** @type {number} */ part, /** @type {number} */ count) =>
			Math.min(Math.max(Math.floor(part * count), 0), count - 1);

		return HEAT_ROWS * place((x - left) / width, this.grid.columns) + place((y - top) / height, HEAT_ROWS);
	}

	/**
	 * One pixel for each cell. The style sheet stretches them.
	 * @param {import("./data.js").Report} report
	 * @param {Graph} graph
	 * @param {number} root
	 * @param {Uint8Array | null} marks
	 */
	drawCells(report, graph, root, marks) {
		this.grid = gridOf(graph, report.extent[1]);
		this.counts = spread(graph, root, marks, this.grid);

		const { length, columns } = this.grid;
		const peak = this.counts.reduce((most, count) => Math.max(most, count), 0);
		const [cold, hot] = [channelsOf("covered"), channelsOf(marks ? "hot-match" : "hot")];
		const image = new ImageData(columns, HEAT_ROWS);

		for (let cell = 0; cell < this.counts.length; cell++) {
			const at = 4 * ((cell % HEAT_ROWS) * columns + Math.floor(cell / HEAT_ROWS));
			const heat = this.counts[cell] ? 0.08 + (0.92 * this.counts[cell]) / peak : 0;

			for (let channel = 0; channel < 3; channel++)
				image.data[at + channel] = cold[channel] + heat * (hot[channel] - cold[channel]);
			image.data[at + 3] = heat || coveredTime(report, [cell * length, (cell + 1) * length]) ? 255 : 0;
		}
		Object.assign(this.canvas, { width: columns, height: HEAT_ROWS });
		this.canvas.getContext("2d")?.putImageData(image, 0, 0);
		byId("heat-sheet").style.minWidth = `${columns * NARROWEST_COLUMN}px`;
		this.caption =
			`${marks ? "Only what is zoomed to and matched. " : ""}A column is ${formatDuration(length * HEAT_ROWS)}, from the top. ` +
			`A cell is ${formatDuration(length)}, with up to ${formatAmount(graph.event, peak)}.`;
		byId("heat-note").textContent = this.caption;
	}

	/**
	 * @param {number} from
	 * @param {number} to
	 */
	scrollTo(from, to) {
		const { scrollLeft, clientWidth, scrollWidth } = this.scroller;
		const [left, right] = [from, to].map((time) => (scrollWidth * time) / this.grid.length / this.grid.count);

		if (right < scrollLeft || left > scrollLeft + clientWidth) this.scroller.scrollLeft = left - clientWidth / 10;
	}

	/**
	 * A range is the foot of one column, whole columns, and the head of another.
	 * @param {import("./data.js").TimeRange | null | undefined} range
	 */
	outlineOf(range) {
		if (!range) return "";

		const [first, end] = [Math.floor(range[0] / this.grid.length), Math.ceil(range[1] / this.grid.length)];
		const [left, right] = [first, end - 1].map((cell) => Math.floor(cell / HEAT_ROWS));
		const [top, bottom] = [first - left * HEAT_ROWS, end - right * HEAT_ROWS];

		if (left === right) return `M${left} ${top}h1V${bottom}h-1Z`;
		return `M${left} ${top}h1V0H${right + 1}V${bottom}h-1V${HEAT_ROWS}H${left}Z`;
	}

	/** @param {Scene} scene */
	render({ graph, root, marks, shown, before }) {
		byId("heat-section").hidden = !graph.step;
		if (!graph.step) return;
		this.paint(graph, root, marks, darkScheme.matches);
		byId("heat-ranges").setAttribute("viewBox", `0 0 ${this.grid.columns} ${HEAT_ROWS}`);
		byId("heat-range").setAttribute("d", this.outlineOf(shown.range));
		byId("heat-before").setAttribute("d", this.outlineOf(before?.range));
		this.reveal(shown.range?.[0], shown.range?.[1]);
	}
}
