// The flame graph. Its canvas is only as tall as its box, and is drawn again as that scrolls.
import { zoomToText } from "./branches.js";
import { beginDrawing, coloursOf } from "./canvas.js";
import { labelOf, ROLE } from "./data.js";
import { byId, isPlainKey } from "./dom.js";
import { formatAmount, formatShare } from "./format.js";
import { partsToCut } from "./names.js";

/** @typedef {import("./branches.js").Branch} Branch */
/** @typedef {import("./scene.js").Scene} Scene */
/** @typedef {{branch: Branch, above: Box | null, depth: number, x: number, width: number, counts: number[]}} Box */

// In pixels.
const FLAME_ROW = 18;
const NARROWEST_BOX = 0.5;
const NARROWEST_TEXT = 24;
const TEXT_COLUMN = 6.6;

const ROLE_CLASSES = "gpxwnikj";
const FLAME_HELP = "Click a frame to zoom and select its function. The arrow keys move, and Enter zooms.";

/**
 * The frames that are wide enough to see, callers first. In a comparison a width is both sides together.
 * @param {Scene} scene
 * @param {number} pixels
 */
function layOut({ path, sides, comparison }, pixels) {
	const countsOf = (/** @type {Branch} */ branch) => sides.map(({ sums }) => branch.total(sums));
	const weigh = (/** @type {number[]} */ counts) =>
		comparison ? counts[0] * comparison.weights[0] + counts[1] * comparison.weights[1] : counts[0];
	/** @type {Box[]} */
	const boxes = [];
	/** @type {{depth: number, x: number, width: number}[]} runs of frames that are each too narrow */
	const slivers = [];

	for (const [depth, branch] of path.entries())
		boxes.push({ branch, above: boxes[depth - 1] ?? null, depth, x: 0, width: pixels, counts: countsOf(branch) });

	const scale = path.length && pixels / weigh(boxes[path.length - 1].counts);

	for (let i = path.length - 1; scale && scale < Infinity && i < boxes.length; i++) {
		const above = boxes[i];
		const depth = above.depth + 1;
		let { x } = above;
		let sliver = null;

		for (const branch of above.branch.below()) {
			const counts = countsOf(branch);
			const width = weigh(counts) * scale;

			if (width >= NARROWEST_BOX) {
				boxes.push({ branch, above, depth, x, width, counts });
				sliver = null;
			} else if (sliver) {
				sliver.width += width;
			} else if (width) {
				sliver = { depth, x, width };
				slivers.push(sliver);
			}
			x += width;
		}
	}
	return { boxes, slivers: slivers.filter(({ width }) => width >= 1) };
}

/**
 * @param {Scene} scene
 * @param {Box} box
 */
function classesOf({ graph, comparison, search, path }, { branch, counts, depth }) {
	const { role, func, name } = graph.frames[branch.frame];
	const kind = comparison
		? comparison.classOf(func, counts[0], counts[1])
		: `${ROLE_CLASSES[role]} s${name.length % 4}`;

	return `${kind}${search?.isHit[branch.frame] ? " match" : ""}${depth + 1 < path.length ? " caller" : ""}`;
}

/**
 * @param {Scene} scene
 * @param {Box} box
 */
function describeBox({ graph, comparison, shown }, { branch, counts }) {
	const { name, library } = graph.frames[branch.frame];
	const place = `${name}${library && ` in ${library}`}`;

	if (!comparison)
		return `${formatShare(counts[0], shown.sums.all)} (${formatAmount(graph.event, counts[0])}): ${place}`;

	const [before, after] = counts.map((count, side) => (count * comparison.weights[side]).toFixed(2));

	return `from ${before}% to ${after}%${comparison.realChange(counts[0], counts[1]) ? "" : ", within noise here"}: ${place}`;
}

export class Flame {
	/** @param {import("./range.js").Page} page */
	constructor(page) {
		this.page = page;
		this.scroller = byId("flame-scroller");
		this.canvas = /** @type {HTMLCanvasElement} */ (byId("flame"));
		/** @type {Box[]} */
		this.boxes = [];
		/** @type {ReturnType<typeof layOut>["slivers"]} */
		this.slivers = [];
		/** @type {Box | undefined} what the pointer or the keys are on */
		this.cursor = undefined;
		/** @type {Branch | undefined} */
		this.zoomed = undefined;
		this.scroller.addEventListener("scroll", () => this.draw());
		this.scroller.addEventListener("keydown", (event) => this.onKey(event));
		this.canvas.addEventListener("pointermove", (event) => this.pointAt(this.boxAt(event)));
		this.canvas.addEventListener("pointerleave", () => this.pointAt(undefined));
		this.canvas.addEventListener("click", (event) => this.zoomTo(this.boxAt(event)));
	}

	/** @param {MouseEvent} event */
	boxAt({ offsetX, offsetY }) {
		const row = Math.floor((offsetY + this.scroller.scrollTop) / FLAME_ROW);

		return this.boxes.find(({ depth, x, width }) => depth === row && offsetX >= x && offsetX < x + width);
	}

	/** @param {Box | undefined} box */
	pointAt(box) {
		if (box === this.cursor) return;
		this.cursor = box;
		this.draw();
	}

	/** @param {Box | undefined} box */
	zoomTo(box) {
		const frames = [];

		if (!box) return;
		for (let at = box; at.above; at = at.above) frames.unshift(at.branch.frame);

		const frame = this.page.scene().graph.frames[box.branch.frame];

		this.page.store.change({ zoom: zoomToText(frames), function: frame.role >= ROLE.NATIVE ? labelOf(frame) : "" });
	}

	/**
	 * @param {Box} from
	 * @param {string} key
	 */
	neighbourOf(from, key) {
		const row = this.boxes.filter(({ depth }) => depth === from.depth);

		if (key === "ArrowUp") return from.above;
		if (key === "ArrowDown")
			return this.boxes.filter(({ above }) => above === from).sort((a, b) => b.width - a.width)[0];
		return row[row.indexOf(from) + (key === "ArrowRight" ? 1 : -1)];
	}

	/** @param {KeyboardEvent} event */
	onKey(event) {
		const from = this.cursor ?? this.boxes[this.page.scene().path.length - 1];

		if (!from || !isPlainKey(event)) return;
		if (event.key === "Enter") this.zoomTo(from);
		if (!event.key.startsWith("Arrow")) return;
		event.preventDefault();

		const box = this.neighbourOf(from, event.key) ?? from;
		const { scrollTop, clientHeight } = this.scroller;

		this.scroller.scrollTop = Math.min(
			Math.max(scrollTop, (box.depth + 1) * FLAME_ROW - clientHeight),
			box.depth * FLAME_ROW,
		);
		this.pointAt(box);
	}

	draw() {
		const scene = this.page.scene();
		const { pen, height } = beginDrawing(this.canvas);
		const { scrollTop } = this.scroller;

		pen.fillStyle = coloursOf("unmarked").fill;
		for (const { depth, x, width } of this.slivers)
			pen.fillRect(x, depth * FLAME_ROW - scrollTop, width, FLAME_ROW / 3);
		pen.strokeStyle = coloursOf("outline").fill;
		pen.lineWidth = 2;
		for (const box of this.boxes) {
			const y = box.depth * FLAME_ROW - scrollTop;

			if (y <= -FLAME_ROW || y >= height) continue;

			const frame = scene.graph.frames[box.branch.frame];
			const { fill, ink } = coloursOf(classesOf(scene, box));
			const columns = Math.floor((box.width - 4) / TEXT_COLUMN);

			pen.fillStyle = fill;
			pen.fillRect(box.x, y, box.width - (box.width > 3 ? 1 : 0), FLAME_ROW - 1);
			if (box === this.cursor || (frame.func === scene.selected && box.width > 3))
				pen.strokeRect(box.x + 1, y + 1, box.width - 3, FLAME_ROW - 3);
			if (box.width < NARROWEST_TEXT) continue;

			const label = frame.parts.slice(partsToCut(frame, columns)).join("");

			pen.fillStyle = ink;
			pen.fillText(
				label.length > columns ? `${label.slice(0, columns - 1)}…` : label,
				box.x + 3,
				y + 13,
				box.width - 5,
			);
		}
		byId("details").textContent = this.cursor
			? describeBox(scene, this.cursor)
			: scene.path.length > 1
				? `Zoomed to ${describeBox(scene, this.boxes[scene.path.length - 1])}`
				: scene.sides.some(({ sums }) => sums.all)
					? FLAME_HELP
					: "There are no samples here.";
	}

	/** @param {Scene} scene */
	render(scene) {
		const zoomed = scene.path[scene.path.length - 1];
		const pointed = this.cursor?.branch;

		Object.assign(this, layOut(scene, this.scroller.clientWidth));
		this.cursor = this.boxes.find(({ branch }) => branch === pointed);

		const rows = [...this.boxes, ...this.slivers].reduce((most, { depth }) => Math.max(most, depth + 1), 0);

		byId("flame-sheet").style.height = `${rows * FLAME_ROW}px`;
		this.canvas.style.height = `${Math.min(rows * FLAME_ROW, this.scroller.clientHeight)}px`;

		// A link may zoom to a frame that is far down. A click is on one that is in sight, and it stays there.
		const top = (scene.path.length - 1) * FLAME_ROW - this.scroller.scrollTop;

		if (zoomed !== this.zoomed && (top < 0 || top > this.scroller.clientHeight - FLAME_ROW))
			this.scroller.scrollTop += top - 5 * FLAME_ROW;
		this.zoomed = zoomed;
		this.draw();
	}
}
