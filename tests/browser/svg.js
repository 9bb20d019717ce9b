// Uses the SVG flame graph as a person would. tests/host/flame.bats makes the files.
"use strict";
const assert = require("node:assert/strict");
const { runScenario } = require("./chromium.js");
const { ctrprof, Folded } = require("./folded.js");

/** The frames that are in sight, with what is drawn of each. */
const framesIn = (browser) =>
	browser.run(() =>
		[...document.querySelectorAll("#frames > svg")].flatMap((frame, index) => {
			const [title, box, label] = frame.children;
			const { x, y, width } = box.getBoundingClientRect();
			const parts = [...label.childNodes].filter((part) => !part.tagName || getComputedStyle(part).display !== "none");

			return width
				? {
						selector: `#frames > svg:nth-child(${index + 1}) > rect`,
						name: label.textContent,
						label: parts.map((part) => part.textContent).join(""),
						tooltip: title.textContent,
						classes: [...frame.classList],
						colours: [box, label].map((part) => getComputedStyle(part).fill),
						...{ x, y, width },
					}
				: [];
		}),
	);

const frameNamed = async (browser, name) => (await framesIn(browser)).find((frame) => frame.name === name);

async function percentWide(browser, name) {
	const frames = await framesIn(browser);

	return (100 * frames.find((frame) => frame.name === name).width) / frames[0].width;
}

function assertNear(actual, expected) {
	assert.ok(Math.abs(actual - expected) < 0.1, `${actual} is not ${expected}`);
}

/** By WCAG 2. */
function contrastOf(colours) {
	const [dark, light] = colours
		.map((colour) => colour.match(/\d+/g).map((value) => value / 255))
		.map((channels) => channels.map((value) => (value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4)))
		.map(([red, green, blue]) => 0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05)
		.sort();

	return light / dark;
}

/** Each is inside the window, on top of all else, and apart from the others. */
async function assertInSight(browser, selectors) {
	const hidden = await browser.run(
		(selectors) =>
			selectors.filter((selector) => {
				const element = document.querySelector(selector);
				const { left, top, right, bottom } = element.getBoundingClientRect();

				return [left + 2, right - 2].some((x) =>
					[top + 2, bottom - 2].some((y) => !element.contains(document.elementFromPoint(x, y))),
				);
			}),
		selectors,
	);

	assert.deepEqual(hidden, []);
}

async function zoomAndBack(browser) {
	const before = await percentWide(browser, "half");
	const count = (await framesIn(browser)).length;

	await browser.click((await frameNamed(browser, "half")).selector);
	assertNear(await percentWide(browser, "half"), 100);
	assert.ok((await framesIn(browser)).length < count);
	await browser.click("#reset");
	assertNear(await percentWide(browser, "half"), before);
}

runScenario({
	async basics(browser, svg) {
		await browser.open(svg);

		const half = await frameNamed(browser, "half");
		const [root] = await framesIn(browser);
		const [, total, self] = /^half \(\d+ samples, total (.*)%, self (.*)%\)$/.exec(half.tooltip);

		assert.match(await browser.run(() => document.title), /^CPU time of cgroup /);
		assert.ok(root.width > 0.97 * 1200);
		assertNear(await percentWide(browser, "half"), total);
		await browser.point(await browser.placeIn(half.selector));
		assert.match(await browser.text("#details"), /^total .*, self .*: half$/);
		await zoomAndBack(browser);

		assert.equal(await browser.search("^ha.f$"), `Matched: ${total}%, as a regular expression`);
		assert.equal((await framesIn(browser)).filter(({ classes }) => classes.includes("match")).length, 1);

		await browser.press("i");

		const inverted = await framesIn(browser);
		const at = inverted.findIndex(({ name, y }) => name === "half" && y === root.y + 17);

		assert.equal(inverted[at + 1].name, "split");
		assertNear((100 * inverted[at].width) / inverted[0].width, self);
		await browser.press("i");
		await browser.click("#flip");
		assert.ok((await framesIn(browser))[0].y > root.y);

		const paper = () => browser.run(() => getComputedStyle(document.documentElement).backgroundColor);

		await browser.useScheme("light");
		assert.equal(await paper(), "rgb(255, 255, 255)");
		await browser.useScheme("dark");
		assert.notEqual(await paper(), "rgb(255, 255, 255)");
		assert.deepEqual(browser.requests, [`file://${svg}`]);
	},

	async large(browser, svg) {
		await browser.open(svg);
		assert.ok((await framesIn(browser)).length > 3000);
		await zoomAndBack(browser);
		await browser.press("i");
		assert.ok((await framesIn(browser)).length > 2000);
	},

	async search(browser, svg, input) {
		const folded = new Folded("-i", input);

		await browser.open(svg);
		assert.equal(await browser.text("#merged"), "");
		for (const view of ["upright", "inverted"]) {
			for (const text of ["web.py", "checksum (web.py)", "libsqlite3.so.0.8.6+0x", "[truncated]"]) {
				assert.notEqual(folded.shareWith(text), "0.00%");
				assert.equal(await browser.search(text), `Matched: ${folded.shareWith(text)}`, `${text}, ${view}`);
			}
			assert.equal(await browser.search("checksum (web.py)_[j]"), `Matched: ${folded.shareWith("checksum")}`);
			assert.equal(await browser.search("checksum (web.py)_[k]"), "Matched: 0.00%");
			assert.equal(await browser.search("[lost]"), "Matched: 0.00%");
			await browser.press("i");
			if (view === "upright") assert.match(await browser.text("#merged"), /merged into their callees/);
		}
	},

	/** `ctrprof script` has each frame's file. */
	async library(browser, svg, recording) {
		const samples = ctrprof("script", "-i", recording).trim().split("\n\n");
		const inside = samples.filter((sample) => sample.includes("/libcrypto.so.3)"));

		assert.ok(inside.some((sample) => / EVP_\w+ \(/.test(sample)));
		await browser.open(svg);
		for (const text of ["libcrypto.so.3", "libcrypto"])
			assert.equal(
				await browser.search(text),
				`Matched: ${((100 * inside.length) / samples.length).toFixed(2)}%, with all of libcrypto.so.3`,
			);

		// A stub such as EVP_Digest@plt may be in the program itself.
		const named = (await framesIn(browser)).filter(({ name }) => /^EVP_\w+$/.test(name));

		assert.ok(named.length && named.every(({ classes }) => classes.includes("match")));
	},

	async layout(browser, svg) {
		const long = "shop::checkout::detail::PriceTable<std::map<long, shop::Item>, std::less<long> >::recompute";

		await browser.open(svg);
		assert.equal((await frameNamed(browser, long)).label, "recompute");
		await browser.click((await frameNamed(browser, long)).selector);
		assert.equal((await frameNamed(browser, long)).label, long);
		await browser.press("Escape");

		await browser.search("level");
		await browser.click((await frameNamed(browser, "level140")).selector);
		assert.ok((await browser.run(() => scrollY)) > 1000);
		assert.match(await browser.text("#details"), /^total [\d.]+% .*: level140$/);
		await assertInSight(browser, ["#details", "#matched", "#reset"]);
		await browser.click("#reset");
		assert.ok((await percentWide(browser, "level140")) < 50);

		await browser.run(() => scrollTo(0, 0));
		for (const width of [800, 420]) {
			await browser.resize(width, 700);
			await assertInSight(browser, ["h1", "#search", "#invert", "#reset", "#matched", "#details", "#frames rect"]);
		}
	},

	async contrast(browser, svg) {
		await browser.open(svg);
		for (const scheme of ["light", "dark"]) {
			await browser.useScheme(scheme);
			for (const text of ["nothing", "e"]) {
				await browser.search(text);

				const frames = await framesIn(browser);

				await browser.click(frames.reduce((a, b) => (b.y > a.y ? b : a)).selector);

				const zoomed = await framesIn(browser);

				assert.ok(zoomed.filter(({ classes }) => classes.includes("caller")).length > 1);
				for (const { name, colours } of [...frames, ...zoomed])
					assert.ok(contrastOf(colours) >= 4.5, `${name} in ${scheme}: ${colours}`);
				await browser.press("Escape");
			}
		}
	},

	async difference(browser, svg) {
		const standingOut = async () =>
			(await framesIn(browser)).filter(({ classes }) => classes[0] === "x" && !classes.includes("along"));

		await browser.open(svg);
		assert.deepEqual(
			(await standingOut()).map(({ name }) => name),
			Array(30).fill("helper"),
		);
		assert.match((await standingOut())[0].tooltip, /in all its frames, from 3\.00% to 5\.83%/);
		assert.match(await browser.text("#head"), /Largest changes: helper \+2\.83%/);
		assert.equal(await browser.search("helper"), "Matched: from 3.00% to 5.83%");
		await browser.click("#invert");
		assert.deepEqual(
			(await standingOut()).map(({ tooltip }) => tooltip),
			["helper (from 3.00% to 5.83%)"],
		);
	},
});
