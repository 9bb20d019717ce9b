// All that the user has chosen. It lives in the address's fragment, so Back, reload and links work.

/** Each is "" if it is not set. Ranges are "FROM-TO", in seconds from the report's origin. */
export const BLANK_STATE = {
	kind: "",
	container: "",
	range: "",
	before: "", // the range that `range` is compared with
	scale: "", // a function that both ranges are taken to have as much of
	zoom: "", // frames' numbers, from the root
	invert: "",
	search: "",
	function: "",
	sort: "",
};

/** @typedef {typeof BLANK_STATE} State */

/** @param {Partial<State>} state */
export const fragmentOf = (state) => `#${new URLSearchParams(Object.entries(state).filter(([, value]) => value))}`;

/** @param {import("./data.js").TimeRange | null} range */
export const rangeToText = (range) => range?.map((time) => Math.max(time, 0) / 1000).join("-") ?? "";

/**
 * @param {string} text
 * @returns {import("./data.js").TimeRange | null}
 */
export function rangeFromText(text) {
	const [from, to] = text.split("-").map((seconds) => Math.round(1000 * Number(seconds)));

	return from < to ? [from, to] : null;
}

export class Store {
	/** @param {(state: State) => void} render */
	constructor(render) {
		this.render = render;
		this.state = { ...BLANK_STATE };
		this.gesture = "";
		this.isDue = false;
		addEventListener("hashchange", () => this.read());
	}

	read() {
		const fields = new URLSearchParams(location.hash.slice(1));

		this.gesture = "";
		this.preview(Object.fromEntries(Object.keys(BLANK_STATE).map((key) => [key, fields.get(key) ?? ""])));
	}

	/**
	 * Shows a change at the next frame, and leaves the address alone.
	 * @param {Partial<State>} change
	 */
	preview(change) {
		this.state = { ...this.state, ...change };
		if (this.isDue) return;
		this.isDue = true;
		requestAnimationFrame(() => {
			this.isDue = false;
			this.render(this.state);
		});
	}

	/**
	 * @param {Partial<State>} change
	 * @param {string} gesture changes in a row with the same one, such as typing, are one step for Back
	 */
	change(change, gesture = "") {
		this.preview(change);

		const fragment = fragmentOf(this.state);

		if (fragment === (location.hash || "#")) return;
		history[gesture && gesture === this.gesture ? "replaceState" : "pushState"](null, "", fragment);
		this.gesture = gesture;
	}
}
