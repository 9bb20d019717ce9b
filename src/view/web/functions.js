// Time by function. One that recurs counts once in a stack, as does a call.

/** @typedef {import("./query.js").Sums} Sums */

/** @param {Sums} sums */
export function sumFunctions({ graph, root, end, self, total }) {
	const { selfFunc, totalFunc, functions } = graph;
	const sums = { self: new Float64Array(functions.length), total: new Float64Array(functions.length) };

	for (let node = Math.max(root, 0); node < end; node++) {
		sums.self[selfFunc[node]] += self[node];
		sums.total[totalFunc[node]] += total[node];
	}
	return sums;
}

/**
 * By function: the time in its calls of this one, and in this one's calls of it.
 * @param {Sums} sums
 * @param {number} selected
 */
export function sumCalls({ graph, root, end, total }, selected) {
	const { func, parent, functions } = graph;
	const [callers, callees] = [0, 1].map(() => ({
		total: new Float64Array(functions.length),
		countedUntil: new Int32Array(functions.length),
	}));
	const add = (/** @type {typeof callers} */ calls, /** @type {number} */ index, /** @type {number} */ node) => {
		if (index < 0 || node < calls.countedUntil[index]) return;
		calls.total[index] += total[node];
		calls.countedUntil[index] = graph.end[node];
	};

	for (let node = root + 1; node < end; node++) {
		if (func[node] === selected) add(callers, func[parent[node]], node);
		if (func[parent[node]] === selected) add(callees, func[node], node);
	}
	return { callers: callers.total, callees: callees.total };
}
