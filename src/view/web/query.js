// Sums over a graph's nodes and entries. Each is one pass, so that it can follow a drag.

/** @typedef {import("./data.js").Graph} Graph */
/** @typedef {import("./data.js").TimeRange} TimeRange */

const LAST_STEP = 2 ** 30 + 1;

/** What each node below one root has in one range. */
export class Sums {
	/** @param {Graph} graph */
	constructor(graph) {
		this.graph = graph;
		this.self = new Float64Array(graph.size);
		this.total = new Float64Array(graph.size);
		this.root = 0;
		this.end = 0;
		this.all = 0;
	}

	/**
	 * @param {number} root or -1 for nothing
	 * @param {TimeRange | null} range in whole steps
	 */
	update(root, range) {
		const { entries, nodeOf, first, length, count, parent, step } = this.graph;
		const { self, total } = this;
		const [from, to] = range && step ? range.map((time) => Math.min(time / step, LAST_STEP) | 0) : [0, LAST_STEP];
		const end = this.graph.end[root] ?? root;

		self.fill(0, root, end);
		for (let entry = entries[root], last = entries[end]; entry < last; entry++) {
			const start = first[entry];
			const steps = length[entry];

			// No branch asks whether it is in the range, since the processor could not predict that.
			if (steps === 1) self[nodeOf[entry]] += count[entry] * (((start - to) & ~(start - from)) >>> 31);
			else if (start < to && start + steps > from)
				self[nodeOf[entry]] +=
					Math.round((count[entry] * Math.min(to - start, steps)) / steps) -
					Math.round((count[entry] * Math.max(from - start, 0)) / steps);
		}
		if (root >= 0) total.set(self.subarray(root, end), root);
		for (let node = end - 1; node > root; node--) total[parent[node]] += total[node];
		return Object.assign(this, { root, end, all: total[root] ?? 0 });
	}

	/**
	 * What is in stacks that have such a frame.
	 * @param {Uint8Array} isHit by frame
	 */
	sumOf(isHit, { inWakers = true } = {}) {
		const { frame, func, end } = this.graph;
		const { total } = this;
		let sum = 0;

		for (let node = this.root, last = this.end; node < last; ) {
			const counts = isHit[frame[node]] && (inWakers || func[node] >= 0);

			if (counts) sum += total[node];
			node = counts ? end[node] : node + 1;
		}
		return sum;
	}
}

/**
 * For each node, whether its stack has such a frame.
 * @param {Graph} graph
 * @param {Uint8Array} isHit by frame
 */
export function markStacks({ size, frame, parent }, isHit) {
	const marks = new Uint8Array(size);

	for (let node = 1; node < size; node++) marks[node] = marks[parent[node]] | isHit[frame[node]];
	return marks;
}

/**
 * What lies below a node, in bins of equal length.
 * @param {Graph} graph
 * @param {number} root
 * @param {Uint8Array | null} marks the nodes that count; null for all
 * @param {{count: number, length: number}} bins the length is in milliseconds, and is whole steps
 */
export function spread({ entries, first, length, count, end, step }, root, marks, bins) {
	const sums = new Float64Array(bins.count + 1);
	// A long entry adds the same to many bins, so only the changes of that rate are noted.
	const slopes = new Float64Array(bins.count + 1);
	const steps = bins.length / step;

	for (let node = root; node < end[root]; node++) {
		if (marks && !marks[node]) continue;
		for (let entry = entries[node]; entry < entries[node + 1]; entry++) {
			const from = first[entry];
			const to = from + length[entry];
			const head = Math.floor(from / steps);
			const tail = Math.floor((to - 1) / steps);
			const rate = count[entry] / length[entry];

			if (head === tail) {
				sums[head] += count[entry];
				continue;
			}
			sums[head] += rate * ((head + 1) * steps - from);
			sums[tail] += rate * (to - tail * steps);
			slopes[head + 1] += rate * steps;
			slopes[tail] -= rate * steps;
		}
	}
	for (let bin = 0, rate = 0; bin < bins.count; bin++) {
		rate += slopes[bin];
		sums[bin] += rate < 1e-6 ? 0 : rate;
	}
	return sums.subarray(0, bins.count);
}
