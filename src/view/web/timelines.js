// One row for each container, the busiest first. Each has its own scale.
import { beginDrawing, coloursOf } from "./canvas.js";
import { addElement, byId } from "./dom.js";
import { formatBytes, formatShare } from "./format.js";
import { Sums, spread } from "./query.js";
import { formatRate, formatTime, listenForDrags, listenForRangeKeys } from "./range.js";
import { coveredTime, remember } from "./scene.js";

/** @typedef {import("./data.js").Graph} Graph */
/** @typedef {import("./scene.js").Scene} Scene */

const FEW_ROWS = 6;
const MOST_BINS = 240;

/**
 * Short bins would show only the luck of single samples.
 * @param {Scene} scene
 */
function binsOf({ graph: { step }, report: { extent, period } }) {
	const span = extent[1] - extent[0];
	const length = step * Math.ceil(Math.max(span / MOST_BINS, Math.min(10 * period, span / 20), 1) / step);

	return { length, count: Math.ceil(extent[1] / length) };
}

class TimelineRow {
	/**
	 * @param {Element} parent
	 * @param {Scene} scene
	 * @param {string} name
	 * @param {import("./state.js").Store} store
	 */
	constructor(parent, scene, name, store) {
		const row = addElement(parent, "div", { className: "row" });

		this.name = name;
		this.node = scene.graph.groups.get(name) ?? -1;
		this.button = addElement(row, "button", { textContent: name, title: name });
		this.button.onclick = () => store.change({ container: store.state.container === name ? "" : name, zoom: "" });
		this.share = addElement(row, "span", { className: "share" });
		this.canvas = addElement(row, "canvas");
		this.peak = addElement(row, "span", { className: "note peak" });
		this.bins = binsOf(scene);
		this.all = scene.graph.step ? spread(scene.graph, this.node, null, this.bins) : null;
		this.marked = remember((/** @type {Uint8Array} */ marks) => spread(scene.graph, this.node, marks, this.bins));
	}

	/** @param {Scene} scene */
	draw(scene) {
		const { pen, width, height } = beginDrawing(this.canvas);
		const [start, end] = scene.report.extent;
		const xOf = (/** @type {number} */ time) => (width * (time - start)) / (end - start);

		pen.fillStyle = coloursOf("covered").fill;
		for (const [from, to] of scene.report.covered) pen.fillRect(xOf(from), 0, xOf(to) - xOf(from), height);
		if (this.all) this.drawBins(scene, this.all, pen, xOf, height);
		else this.drawMemory(scene, pen, xOf, height);
		for (const side of scene.sides) {
			if (!side.range) continue;
			pen.fillStyle = coloursOf(side === scene.before ? "in-before" : "in-range").fill;
			pen.fillRect(xOf(side.range[0]), 0, Math.max(xOf(side.range[1]) - xOf(side.range[0]), 2), height);
		}
	}

	/**
	 * @param {Scene} scene
	 * @param {Float64Array} all
	 * @param {CanvasRenderingContext2D} pen
	 * @param {(time: number) => number} xOf
	 * @param {number} height
	 */
	drawBins(scene, all, pen, xOf, height) {
		const { length } = this.bins;
		// A bin that was sampled only in part is scaled up, but not so far that chance makes a peak.
		const least = Math.min(length / 2, Math.max(10 * scene.report.period, 100));
		const times = all.map((_, bin) => Math.max(coveredTime(scene.report, [bin * length, (bin + 1) * length]), least));
		const peak = Math.max(...all.map((count, bin) => count / times[bin]));

		this.peak.textContent = `peak ${formatRate(scene, peak, 1)}`;
		for (const counts of scene.marks ? [all, this.marked(scene.marks)] : [all]) {
			pen.fillStyle = coloursOf(counts !== all ? "match" : scene.marks ? "unmarked" : "bars").fill;
			counts.forEach((count, bin) => {
				const [left, right] = [bin, bin + 1].map((edge) => Math.round(xOf(edge * length)));

				pen.fillRect(left, height, right - left, -Math.ceil((height * count) / times[bin] / peak - 1e-9));
			});
		}
	}

	/**
	 * @param {Scene} scene
	 * @param {CanvasRenderingContext2D} pen
	 * @param {(time: number) => number} xOf
	 * @param {number} height
	 */
	drawMemory({ report, graph }, pen, xOf, height) {
		const series = report.readings.filter(({ group }) => group === this.name && graph.event === "memory");
		const peak = Math.max(0, ...series.flatMap(({ points }) => points.map(([, usage]) => usage)));
		const limit = Math.max(0, ...series.map(({ limit }) => limit ?? 0));

		this.peak.textContent = peak ? `peak ${formatBytes(peak)}${limit ? ` of ${formatBytes(limit)}` : ""}` : "";
		pen.lineWidth = 2;
		pen.lineCap = "round";
		pen.strokeStyle = coloursOf("bars").fill;
		pen.fillStyle = coloursOf("x").fill;
		for (const { points, kills } of series) {
			pen.beginPath();
			for (const [time, usage] of [...points.slice(0, 1), ...points])
				pen.lineTo(xOf(time), 1 + (height - 2) * (1 - usage / peak));
			pen.stroke();
			for (const time of kills) pen.fillRect(xOf(time) - 2, 0, 3, height);
		}
	}
}

export class Timelines {
	/** @param {import("./range.js").Page} page */
	constructor(page) {
		this.element = byId("timelines");
		this.more = byId("more-rows");
		this.showsAll = false;
		this.more.onclick = () => {
			this.showsAll = !this.showsAll;
			page.store.preview({});
		};
		this.everything = remember((/** @type {Graph} */ graph) => new Sums(graph));
		this.namesOf = remember((/** @type {Graph} */ graph) => {
			const { total } = this.everything(graph).update(0, null);

			return [...graph.groups].sort((a, b) => total[b[1]] - total[a[1]]).map(([name]) => name);
		});
		this.rowsOf = remember((/** @type {Graph} */ _, /** @type {string} */ names) => {
			const focused = document.activeElement?.closest(".row button")?.textContent;

			this.element.replaceChildren();

			const rows = names
				.split("\n")
				.flatMap((name) => (name ? [new TimelineRow(this.element, page.scene(), name, page.store)] : []));

			rows.find(({ name }) => name === focused)?.button.focus();
			return rows;
		});
		listenForRangeKeys(page, this.element);
		listenForDrags(page, this.element, ({ x }) => {
			const [start, end] = page.scene().report.extent;
			const { left, width } = /** @type {Element} */ (this.element.querySelector("canvas")).getBoundingClientRect();
			const timeAt = (/** @type {number} */ at) => start + ((end - start) * Math.min(Math.max(at, 0), width)) / width;

			return [timeAt(x - left - 1), timeAt(x - left + 1)];
		});
	}

	/** @param {Scene} scene */
	render(scene) {
		const { graph, state, report, shown } = scene;
		const all = this.namesOf(graph);
		const names = all.filter((name, i) => i < FEW_ROWS || this.showsAll || name === state.container);
		const sums = state.container ? this.everything(graph).update(0, shown.range) : shown.sums;
		const hasTimes = graph.step || (graph.event === "memory" && report.readings.length);

		this.element.classList.toggle("untimed", !hasTimes);
		this.more.hidden = all.length <= FEW_ROWS;
		this.more.textContent = this.showsAll ? "Show only the busiest" : `Show all ${all.length}`;
		byId("axis").replaceChildren();
		for (const time of hasTimes ? [report.extent[0], (report.extent[0] + report.extent[1]) / 2, report.extent[1]] : [])
			addElement(byId("axis"), "span", { textContent: formatTime(report, time, 0) });

		const rows = this.rowsOf(graph, names.join("\n"));

		for (const row of rows) {
			row.button.ariaPressed = String(row.name === state.container);
			row.share.textContent = formatShare(sums.total[row.node], sums.all);
		}
		for (const row of hasTimes ? rows : []) row.draw(scene);
	}
}
