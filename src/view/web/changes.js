// Two ranges side by side, by the rules of `ctrprof diff` in src/profile/diff.c.
import { ROLE } from "./data.js";
import { countsTime } from "./format.js";

/** @typedef {import("./query.js").Sums} Sums */
/** @typedef {ReturnType<typeof import("./functions.js").sumFunctions>} FunctionSums */

const NOISE_DEVIATIONS = 3;
const WAIT_GRAIN = 10000;
const LEAD_FACTOR = 1.2;

export class Comparison {
	/**
	 * @param {Sums[]} sums before and after, as are the others
	 * @param {FunctionSums[]} functions
	 * @param {number[]} durations
	 * @param {number} period
	 * @param {number} reference the function that is taken not to have changed, or -1
	 */
	constructor(sums, functions, durations, period, reference) {
		const { event, functions: frames } = sums[0].graph;
		const each = countsTime(event) ? 1 / 1000 : event === "cpu-clock" ? period : 0;
		const [before, after] = functions.map(({ total }) => total[reference]);

		this.grain = countsTime(event) ? WAIT_GRAIN : 1;
		/** The percent that a count of one is. */
		this.weights = sums.map(({ all }, side) => (each ? (100 * each) / (durations[side] || 1) : 100 / (all || 1)));
		this.basis = `percent of ${!each ? "each range's samples" : countsTime(event) ? "one thread's time" : "one CPU"}`;
		this.scaleVariance = 0;
		if (before && after) {
			this.weights[1] = (this.weights[0] * before) / after;
			this.scaleVariance = 1 / before + 1 / after;
			this.basis += `, with after scaled to the same ${frames[reference].name}`;
		}
		/** By function: the change that starts in it. */
		this.own = this.findOwnChanges(sums, functions);
	}

	/**
	 * @param {number} before
	 * @param {number} after
	 */
	change(before, after) {
		return after * this.weights[1] - before * this.weights[0];
	}

	/**
	 * 0 if chance alone could give it.
	 * @param {number} before
	 * @param {number} after
	 */
	realChange(before, after) {
		const change = this.change(before, after);
		const variance = (before + after + this.scaleVariance * before * after) * this.weights[0] * this.weights[1];

		return change ** 2 > NOISE_DEVIATIONS ** 2 * variance * this.grain ? change : 0;
	}

	/**
	 * Each stack is led by the function in it that changed by the largest factor.
	 * @param {Sums[]} sums
	 * @param {FunctionSums[]} functions
	 */
	findOwnChanges([was, is], [before, after]) {
		const { func, parent } = was.graph;
		const factors = before.total.map((total, index) => {
			const larger = Math.max(total * this.weights[0], after.total[index] * this.weights[1]);

			return was.graph.functions[index].role < ROLE.MARK
				? 0
				: Math.abs(this.realChange(total, after.total[index])) / (larger || 1);
		});
		const led = [0, 1].map(() => new Float64Array(factors.length));
		const leaders = new Int32Array(was.end - was.root);

		for (let node = was.root + 1; node < was.end; node++) {
			const leader = leaders[parent[node] - was.root];
			const own = func[node] > 0 && factors[func[node]] > LEAD_FACTOR * factors[leader] ? func[node] : leader;

			leaders[node - was.root] = own;
			led[0][own] += was.self[node];
			led[1][own] += is.self[node];
		}
		return factors.map((_, index) => {
			const inSelf = this.realChange(before.self[index], after.self[index]);
			const inLed = index && this.realChange(led[0][index], led[1][index]);
			const total = this.change(before.total[index], after.total[index]);
			const within = inLed * total <= 0 ? 0 : Math.sign(total) * Math.min(Math.abs(inLed), Math.abs(total));

			return Math.abs(inSelf) >= Math.abs(within) ? inSelf : within;
		});
	}

	/**
	 * A frame's classes in colours.css.
	 * @param {number} func
	 * @param {number} before
	 * @param {number} after
	 */
	classOf(func, before, after) {
		const [own, change] = [this.own[func], this.realChange(before, after)];

		if (own && own * change >= 0) return own > 0 ? "x" : "k";
		return !change ? "p" : change > 0 ? "x along" : "k along";
	}
}
