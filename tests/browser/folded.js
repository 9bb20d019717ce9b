// The oracle for the pages' shares: what `ctrprof folded` prints.
"use strict";
const { execFileSync } = require("node:child_process");

const ctrprof = (...options) =>
	execFileSync(process.env.CTRPROF, options, {
		encoding: "utf8",
		maxBuffer: 1 << 30,
		stdio: ["ignore", "pipe", "ignore"],
	});

class Folded {
	constructor(...options) {
		this.stacks = ctrprof("folded", ...options)
			.split("\n")
			.filter(Boolean)
			.map((line) => ({
				// As the report shows them: only the kernel's keep their suffix.
				frames: line
					.slice(0, line.lastIndexOf(" "))
					.replace(/_\[[ij]\]/g, "")
					.split(";"),
				count: Number(line.slice(line.lastIndexOf(" "))),
			}));
		this.total = this.sum(() => true);
	}

	sum(test) {
		return this.stacks.reduce((sum, { frames, count }) => sum + (test(frames) ? count : 0), 0);
	}

	share(test) {
		return `${((100 * this.sum(test)) / (this.total || 1)).toFixed(2)}%`;
	}

	shareWith(text) {
		// As on the page, text in lower case matches either case.
		const fold = (name) => (text === text.toLowerCase() ? name.toLowerCase() : name);

		return this.share((frames) => frames.some((name) => fold(name).includes(text)));
	}
}

module.exports = { ctrprof, Folded };
