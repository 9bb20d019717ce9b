// Reads what report.c and report_graph.c pack. Times are milliseconds from the report's origin.
import { byId } from "./dom.js";
import { nameOf } from "./names.js";

/**
 * @typedef {[number, number]} TimeRange
 * @typedef {import("./names.js").Name & {role: number, func: number, twin: number}} Frame its twin is the first frame that reads the same
 *
 * @typedef {object} Finding
 * @property {string} name its container
 * @property {string} cause
 * @property {string} text
 * @property {string} next
 * @property {Record<string, string>} evidence
 * @property {string | null} function
 * @property {TimeRange | null} range
 *
 * @typedef {{group: string, points: [number, number][], kills: number[], limit?: number}} Readings
 * @typedef {{event: string, title: string, facts: string, step: number}} GraphFacts `step` is 0 with no times
 * @typedef {GraphFacts & {frames: string, nodes: number, entries: number}} PackedGraph
 *
 * @typedef {object} ReportFacts
 * @property {string} subject
 * @property {number} origin since the epoch
 * @property {number} zone the offset from UTC where it was written
 * @property {number} period what a CPU sample stands for
 * @property {TimeRange[]} covered
 * @property {Finding[]} findings
 * @property {string | null} checks
 * @property {string | null} gaps
 * @property {Readings[]} readings
 * @typedef {ReportFacts & {graphs: Graph[], extent: TimeRange}} Report
 */

/** As enum frame_role. */
export const ROLE = { GROUP: 0, TASK: 1, MARK: 2, WAIT: 3, NATIVE: 4, INLINED: 5, KERNEL: 6, JIT: 7 };
export const RARE = "[rare callers]";

class Varints {
	/** @param {Uint8Array} bytes */
	constructor(bytes) {
		this.bytes = bytes;
		this.at = 0;
	}

	/**
	 * @template {Int32Array | Float64Array} Column
	 * @param {Column} column
	 */
	fill(column) {
		const { bytes } = this;
		let { at } = this;

		for (let i = 0; i < column.length; i++) {
			let value = bytes[at] & 127;

			for (let scale = 128; bytes[at++] > 127; scale *= 128) value += (bytes[at] & 127) * scale;
			column[i] = value;
		}
		this.at = at;
		return column;
	}
}

/**
 * One kind of sample: a call tree whose nodes are numbered callers first, so that the nodes below
 * `n` are those up to `end[n]`. An entry is a count that ended in a node, with its time in steps.
 */
export class Graph {
	/**
	 * @param {PackedGraph} packed
	 * @param {Varints} numbers
	 */
	constructor({ event, title, facts, step, frames, nodes, entries }, numbers) {
		/** @type {Map<number, number>} by function and role */
		const twins = new Map();

		this.event = event;
		this.title = title;
		this.facts = facts;
		this.step = step;
		this.size = nodes;
		/** @type {Frame[]} each function's first frame */
		this.functions = [];
		/** @type {Map<string, number>} */
		this.functionByLabel = new Map();
		this.frames = frames.split("\n").map((line) => this.readFrame(line));
		this.frames.forEach((frame, index) => {
			frame.twin = twins.get(frame.func * 8 + frame.role) ?? index;
			twins.set(frame.func * 8 + frame.role, frame.twin);
		});

		const rises = numbers.fill(new Int32Array(nodes));

		this.frame = numbers.fill(new Int32Array(nodes));
		/** A node's entries run from its own index here to the next node's. */
		this.entries = new Int32Array(nodes + 1);
		numbers.fill(this.entries.subarray(1));
		this.first = numbers.fill(new Int32Array(entries));
		this.length = numbers.fill(new Int32Array(entries));
		this.count = numbers.fill(new Float64Array(entries));
		this.nodeOf = new Int32Array(entries);
		this.parent = new Int32Array(nodes);
		this.end = new Int32Array(nodes).fill(nodes);
		/** The node's function, or -1 in a waker's stack. */
		this.func = new Int32Array(nodes);
		/** The node whose own time a stack that ends here is, as in folded_leaf(). */
		this.leaf = new Int32Array(nodes);
		/** The function of that leaf; and the node's own, or 0 where a caller of it is the same one. */
		this.selfFunc = new Int32Array(nodes);
		this.totalFunc = new Int32Array(nodes);
		/** @type {Map<string, number>} */
		this.groups = new Map();
		this.link(rises);
		this.findLeaves();
		this.findFunctions();
	}

	/**
	 * A function is the same whether it was inlined or not, and in whichever file.
	 * @param {string} line
	 * @returns {Frame}
	 */
	readFrame(line) {
		const [role, ...fields] = line.split("\t");
		const frame = { ...nameOf(fields), role: Number(role), func: this.functions.length, twin: 0 };
		const key = frame.role < ROLE.NATIVE ? `${role}\t${frame.name}` : labelOf(frame);

		frame.func = this.functionByLabel.get(key) ?? frame.func;
		if (frame.func === this.functions.length) {
			this.functionByLabel.set(key, frame.func);
			this.functions.push(frame);
		}
		return frame;
	}

	/** @param {Int32Array} rises */
	link(rises) {
		const { entries, nodeOf, first, parent, end } = this;

		for (let node = 0; node < this.size; node++) {
			let caller = node - 1;

			for (let left = rises[node]; left; left--, caller = parent[caller]) end[caller] = node;
			parent[node] = caller;
			if (!caller) this.groups.set(this.frames[this.frame[node]].name, node);
			entries[node + 1] += entries[node];
			for (let entry = entries[node], time = 0; entry < entries[node + 1]; entry++) {
				time += first[entry];
				first[entry] = time;
				nodeOf[entry] = node;
			}
		}
	}

	findLeaves() {
		const { frame, parent, func, leaf } = this;
		const roles = Uint8Array.from(this.frames, ({ role }) => role);
		const funcs = Int32Array.from(this.frames, ({ func }) => func);
		const lastUser = new Int32Array(this.size);

		for (let node = 1; node < this.size; node++) {
			const role = roles[frame[node]];
			const caller = parent[node];
			const isWaker = func[caller] < 0 || roles[frame[caller]] === ROLE.WAIT;

			func[node] = isWaker ? -1 : funcs[frame[node]];
			lastUser[node] = role >= ROLE.NATIVE && role !== ROLE.KERNEL ? node : lastUser[caller];
			if (isWaker) leaf[node] = leaf[caller];
			else if (role !== ROLE.WAIT) leaf[node] = node;
			else leaf[node] = (this.frames[frame[node]].name !== "[cpu]" && lastUser[node]) || caller;
		}
	}

	findFunctions() {
		const { func, leaf, end } = this;
		const countedUntil = new Int32Array(this.functions.length);

		for (let node = 0; node < this.size; node++) {
			this.selfFunc[node] = func[leaf[node]];
			if (func[node] < 0 || node < countedUntil[func[node]]) continue;
			this.totalFunc[node] = func[node];
			countedUntil[func[node]] = end[node];
		}
	}
}

/**
 * A kernel function may have the name of one in user space.
 * @param {{name: string, role: number}} frame
 */
export const labelOf = ({ name, role }) => (role === ROLE.KERNEL ? `${name}_[k]` : name);

/** @returns {Promise<Report>} */
export async function loadReport() {
	const text = atob(byId("data").textContent ?? "");
	const packed = new Uint8Array(text.length);

	for (let i = 0; i < text.length; i++) packed[i] = text.charCodeAt(i);

	// Debian 12's TypeScript has no type for it.
	const { DecompressionStream } = /** @type {any} */ (globalThis);
	const stream = new Response(packed).body?.pipeThrough(new DecompressionStream("gzip"));
	const bytes = new Uint8Array(await new Response(stream).arrayBuffer());
	const split = bytes.indexOf(0);
	/** @type {ReportFacts & {graphs: PackedGraph[]}} */
	const facts = JSON.parse(new TextDecoder().decode(bytes.subarray(0, split)));
	const numbers = new Varints(bytes.subarray(split + 1));

	return {
		...facts,
		graphs: facts.graphs.map((graph) => new Graph(graph, numbers)),
		extent: [facts.covered[0]?.[0] ?? 0, facts.covered[facts.covered.length - 1]?.[1] ?? 0],
	};
}
