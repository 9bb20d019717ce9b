// The flame graph's frames, made only as they are needed. They do not depend on the range.

/** @typedef {import("./data.js").Graph} Graph */
/** @typedef {import("./query.js").Sums} Sums */
/** @typedef {UprightBranch | InvertedBranch} Branch */

/** Mostly one node. Functions of one name in two files are one frame, as in folded text. */
class UprightBranch {
	/**
	 * @param {Graph} graph
	 * @param {number} node
	 */
	constructor(graph, node) {
		this.graph = graph;
		this.nodes = [node];
		this.frame = graph.frame[node];
		/** @type {Branch[] | null} */
		this.known = null;
	}

	below() {
		const { end, frame, frames } = this.graph;
		/** @type {Map<number, UprightBranch>} */
		const parts = new Map();

		if (this.known) return this.known;
		for (const caller of this.nodes)
			for (let node = caller + 1; node < end[caller]; node = end[node]) {
				const { twin } = frames[frame[node]];

				if (!parts.get(twin)?.nodes.push(node)) parts.set(twin, new UprightBranch(this.graph, node));
			}
		this.known = [...parts.values()];
		return this.known;
	}

	/** @param {Sums} sums */
	total({ total }) {
		let sum = 0;

		for (const node of this.nodes) sum += total[node];
		return sum;
	}

	/** @param {Uint8Array} marks gets a 1 for each node whose stack passes through here */
	mark(marks) {
		for (const node of this.nodes) marks.fill(1, node, this.graph.end[node]);
	}
}

/** The stacks that end in the same few functions. */
class InvertedBranch {
	/**
	 * @param {Graph} graph
	 * @param {number} root
	 * @param {number} frame
	 */
	constructor(graph, root, frame) {
		this.graph = graph;
		this.root = root;
		this.frame = frame;
		/** @type {number[]} each stack's last node */
		this.ends = [];
		/** @type {number[]} and its node that comes next, toward the root */
		this.next = [];
		/** @type {Branch[] | null} */
		this.known = null;
	}

	below() {
		const { frame, frames, parent } = this.graph;
		/** @type {Map<number, InvertedBranch>} */
		const parts = new Map();

		if (this.known) return this.known;
		this.next.forEach((node, i) => {
			if (node <= this.root) return;

			const { twin } = frames[frame[node]];
			const part = parts.get(twin) ?? new InvertedBranch(this.graph, this.root, frame[node]);

			if (!part.ends.length) parts.set(twin, part);
			part.ends.push(this.ends[i]);
			part.next.push(parent[node]);
		});
		this.next = [];
		this.known = [...parts.values()].sort((a, b) => (frames[a.frame].name < frames[b.frame].name ? -1 : 1));
		return this.known;
	}

	/** @param {Sums} sums */
	total({ self }) {
		let sum = 0;

		for (let i = 0; i < this.ends.length; i++) sum += self[this.ends[i]];
		return sum;
	}

	/** @param {Uint8Array} marks */
	mark(marks) {
		for (const node of this.ends) marks[node] = 1;
	}
}

/**
 * @param {Graph} graph
 * @param {number} root
 * @param {boolean} isInverted
 * @returns {Branch}
 */
export function rootBranch(graph, root, isInverted) {
	if (!isInverted) return new UprightBranch(graph, root);

	const branch = new InvertedBranch(graph, root, graph.frame[root]);

	for (let node = root; node < graph.end[root]; node++) {
		if (graph.entries[node] === graph.entries[node + 1]) continue;
		branch.ends.push(node);
		branch.next.push(graph.leaf[node]);
	}
	return branch;
}

/** @param {number[]} frames from below the root */
export const zoomToText = (frames) => frames.map((frame) => frame.toString(36)).join(".");

/**
 * The branches from the root to the zoomed one, as far as there are such.
 * @param {Branch} root
 * @param {string} zoom
 */
export function followZoom(root, zoom) {
	const { frames } = root.graph;
	const path = [root];

	for (const frame of zoom ? zoom.split(".") : []) {
		const next = path[path.length - 1]
			.below()
			.find((branch) => frames[branch.frame].twin === frames[parseInt(frame, 36)]?.twin);

		if (!next) break;
		path.push(next);
	}
	return path;
}
