// Uses the report page as a person would. tests/host/report.bats and serve.bats make the pages.
"use strict";
const assert = require("node:assert/strict");
const fs = require("node:fs");
const { runScenario } = require("./chromium.js");
const { ctrprof, Folded } = require("./folded.js");

const KINDS = { "CPU time": [], "Time off the CPU": ["--off-cpu"], Memory: ["--memory"] };
const IS_MARK = /^\[(sleep|io|runqueue|throttled|anon|file|shmem|kernel)\]$/;

const rowsOf = (browser, table) =>
	browser.run(
		(table) =>
			[...document.querySelector(table).tBodies[0].rows].map((row) => [...row.cells].map((cell) => cell.textContent)),
		table,
	);

const fragment = (browser) => browser.run(() => Object.fromEntries(new URLSearchParams(location.hash.slice(1))));

/** All the text that depends on the view. */
const viewOf = (browser) =>
	browser.run(() => [
		...["#ranges", "#matched", "#shares", "#details", "#timelines", "#tables"].map(
			(part) => document.querySelector(part).textContent,
		),
		...[...document.querySelectorAll("#container, #search, [aria-pressed=true]")].map(({ value, id }) => value || id),
		document.querySelector("th[aria-sort$=ing]")?.textContent,
	]);

async function dragOver(browser, selector, from, to, options) {
	await browser.drag([await browser.placeIn(selector, ...from), await browser.placeIn(selector, ...to)], options);
}

async function clickText(browser, selector, text) {
	await browser.run(
		(selector, text) => {
			document.querySelector("[data-target]")?.removeAttribute("data-target");
			[...document.querySelectorAll(selector)].find(({ textContent }) => textContent.includes(text)).dataset.target = 1;
		},
		selector,
		text,
	);
	await browser.click("[data-target]");
}

/** The page says which options give the same range. */
const rangeOptions = async (browser) => (await browser.text("#shares")).match(/--since .*/)?.[0].split(" ") ?? [];

/** A wait's or a page's own time goes to its innermost user frame, if it has one. */
function leafOf(frames) {
	if (!IS_MARK.test(frames.at(-1))) return frames.at(-1);
	return frames.slice(2, -1).findLast((name) => !name.endsWith("_[k]") && name !== "[truncated]") ?? frames.at(-2);
}

/** A long wait is cut at a microsecond, on the page and by `folded`, and each rounds in its own place. */
function assertShare(shown, expected, what, options) {
	const slack = options.includes("--off-cpu") ? 0.011 : 0;

	assert.ok(
		Math.abs(parseFloat(shown) - parseFloat(expected)) <= slack,
		`${what} with ${options}: ${shown}, not ${expected}`,
	);
}

/** Goes down the widest frames with the keys. Each is a prefix of folded's stacks. */
async function checkFlame(browser, folded, options, path, most = 12) {
	await browser.run(() => document.querySelector("#flame-scroller").focus());
	await browser.point({ x: 1, y: 1 });
	for (let left = most; left--; ) await browser.press("ArrowUp");
	for (let last = await browser.text("#details"); path.length < most; ) {
		await browser.press("ArrowDown");

		const details = await browser.text("#details");
		const [, share, name] = /^([\d.]+%) \(.*?\): (.*?)(?: in \S+)?$/.exec(details);

		if (details === last || name === "[woken by]" || name === "[behind]" || name === "[rare callers]") break;
		last = details;
		path.push(name);
		assertShare(
			share,
			folded.share((frames) => path.every((name, i) => frames[i]?.replace(/_\[k\]$/, "") === name)),
			path,
			options,
		);
	}
	assert.ok(path.length > 1);
}

async function checkTables(browser, folded, options) {
	const rows = await rowsOf(browser, "#functions");
	const functionsOf = (frames) => frames.slice(2);

	assert.ok(rows.length);
	for (const [self, total, , name] of rows) {
		assertShare(
			self,
			folded.share((frames) => frames.length > 2 && leafOf(frames) === name),
			`self of ${name}`,
			options,
		);
		assertShare(
			total,
			folded.share((frames) => functionsOf(frames).includes(name)),
			`total of ${name}`,
			options,
		);
	}

	const selected = rows[0].at(-1);
	const calls = (caller, callee) =>
		folded.share((frames) => frames.some((name, i) => name === caller && frames[i + 1] === callee));

	if ((await fragment(browser)).function !== selected) await browser.click("#functions tbody button");
	assert.ok((await rowsOf(browser, "#callers")).length);
	for (const [share, name] of await rowsOf(browser, "#callers"))
		assertShare(share, calls(name, selected), `caller ${name}`, options);
	for (const [share, name] of await rowsOf(browser, "#callees"))
		assertShare(share, calls(selected, name), `callee ${name}`, options);
}

async function checkShares(browser, source, kind) {
	const options = [...source, ...KINDS[kind], ...(await rangeOptions(browser))];
	const { container } = await fragment(browser);
	const all = new Folded(...options);
	const folded = container ? new Folded(...options, "--container", container) : all;
	const rows = await browser.run(() =>
		[...document.querySelectorAll("#timelines .row")].map(({ children }) => [
			children[0].textContent,
			children[1].textContent,
		]),
	);

	assert.ok(rows.length);
	for (const [name, share] of rows)
		assertShare(
			share,
			all.share(([group]) => group === name),
			name,
			options,
		);
	for (const text of ["half", "_[k]"])
		assertShare((await browser.search(text)).split(" ")[1], folded.shareWith(text), text, options);
	await browser.press("/");
	await browser.press("Escape");
	await checkTables(browser, folded, options);
	await checkFlame(browser, folded, options, container ? [container] : [], 6);
}

runScenario({
	async shares(browser, page, recording, container) {
		const source = ["-i", recording];

		await browser.open(page);
		for (const kind of Object.keys(KINDS)) {
			await clickText(browser, "#kinds button", kind);
			await checkShares(browser, source, kind);
			if (kind === "Memory") break;
			await dragOver(browser, "#timelines canvas", [0.25], [0.7]);
			await checkShares(browser, source, kind);
			await dragOver(browser, "#heat", [0.3, 0.8], [0.7, 0.3]);
			await clickText(browser, "#timelines button", container);
			await checkShares(browser, source, kind);
			await clickText(browser, "#timelines button", container);
			await browser.click("#whole");
		}
		assert.deepEqual(browser.requests, [`file://${page}`]);
	},

	/** One job ran, and then the other. */
	async ranges(browser, page, recording, first, second) {
		const source = ["-i", recording];
		const shareOf = async (text) => parseFloat((await browser.search(text)).split(" ")[1]);
		const endsOf = async () => (await rangeOptions(browser)).filter((word) => !word.startsWith("--")).map(Date.parse);

		await browser.open(page);
		await dragOver(browser, "#timelines canvas", [0.001], [0.999]);

		const [start, end] = await endsOf();
		const across = (seconds) => [(1000 * seconds - start) / (end - start)];
		const [ofFirst, ofSecond] = [first, second].map((times) => times.split(" ").map(across));

		await dragOver(browser, "#timelines canvas", ...ofFirst);
		assert.ok((await shareOf("leaf_102")) > 0);
		assert.equal(await shareOf("leaf_103"), 0);

		const before = await rangeOptions(browser);

		await browser.press("c");
		await dragOver(browser, "#timelines canvas", ...ofSecond);
		assert.match(await browser.search("leaf_103"), /^Matched: from 0\.00% to [1-9]/);
		await browser.press("/");
		await browser.press("Escape");

		const rows = await rowsOf(browser, "#functions");

		await browser.press("c");

		const after = await rangeOptions(browser);
		const sides = [before, after].map(([, since, , until]) => `${since}..${until}`);
		const diff = JSON.parse(ctrprof("diff", "--json", recording, "--before", sides[0], "--after", sides[1]));

		for (const leaf of ["leaf_102", "leaf_103"]) {
			const { self } = diff.find(({ name }) => name === leaf);
			const shown = rows.find((row) => row.at(-1) === leaf)[0];

			assert.equal(shown.endsWith("~"), self.noise);
			assert.ok(Math.abs(parseFloat(shown.replace("−", "-")) - (self.after - self.before)) < 0.03, `${leaf}: ${shown}`);
		}

		// The heat map picks out what matches, at its time: a cell in the first job's range has none of the second.
		await browser.search("leaf_103");
		await browser.click("#whole");

		const cells = await browser.run(() => {
			const { width, height } = heat;
			const { data } = heat.getContext("2d").getImageData(0, 0, width, height);

			return Array.from(
				{ length: width * height },
				(_, cell) => 4 * ((cell % height) * width + Math.floor(cell / height)),
			).map((at) => data[at + 3] > 0 && Math.abs(data[at] - data[at + 1]) > 5);
		});
		const origin = Math.floor(start / 1000) * 1000;
		const timeOf = (cell) => new Date(origin + 20 * cell).toISOString();
		const lit = ["--since", timeOf(cells.indexOf(true)), "--until", timeOf(cells.lastIndexOf(true) + 1)];
		const sum = (...options) => new Folded(...source, ...options).sum((frames) => frames.includes("leaf_103"));

		assert.equal(sum(...lit), sum());
		assert.ok(sum("--since", timeOf(cells.indexOf(true) + 1)) < sum());
		assert.ok(sum("--until", timeOf(cells.lastIndexOf(true))) < sum());
	},

	async history(browser, page) {
		const views = [];
		const steps = [
			() => clickText(browser, "#findings a", "deadlock"),
			() => browser.press("1"),
			() => browser.run(() => container.focus()).then(() => browser.press("A")),
			() => dragOver(browser, "#timelines canvas", [0.1], [0.9]),
			() => browser.search("half"),
			() => browser.click("#functions tbody button"),
			() => clickText(browser, "#functions th button", "Total"),
			() => browser.press("i"),
		];

		await browser.open(page);
		for (const step of [() => {}, ...steps]) {
			await step();
			await browser.point({ x: 1, y: 1 });
			assert.notDeepEqual(await viewOf(browser), views.at(-1), String(step));
			views.push(await viewOf(browser));
		}
		assert.match(views[1][3], /^Zoomed to .*: take_both /);
		assert.ok(views[1].includes("off-cpu"));

		const link = await browser.run(() => location.href);

		for (const view of views.slice(0, -1).reverse()) {
			await browser.go(-1);
			assert.deepEqual(await viewOf(browser), view);
		}
		await browser.go(1);
		assert.deepEqual(await viewOf(browser), views[1]);
		await browser.open(link);
		assert.deepEqual(await viewOf(browser), views.at(-1));
		await browser.open(`${page}#kind=x&container=y&range=9-1&before=z&zoom=zz.1&sort=-q&function=f`);
		assert.equal(await browser.text("#details"), "There are no samples here.");
	},

	async keys(browser, page) {
		const tabTo = async (selector) => {
			for (
				let left = 60;
				!(await browser.run((selector) => document.activeElement.matches(selector), selector));
				left--
			) {
				assert.ok(left, `Tab does not reach ${selector}`);
				await browser.press("Tab");
			}
		};
		const range = async () => (await fragment(browser)).range.split("-").map((seconds) => Math.round(1000 * seconds));

		await browser.open(page);
		await tabTo("#timelines");
		await browser.press("ArrowRight");

		const [start, end] = await range();

		await browser.press("ArrowRight");
		await browser.press("ArrowRight", { shift: true });
		assert.deepEqual(await range(), [end, end + 2 * (end - start)]);
		await browser.press("Escape");
		assert.deepEqual(await fragment(browser), {});

		await tabTo("#flame-scroller");
		for (const key of ["ArrowDown", "ArrowDown", "ArrowDown", "Enter"]) await browser.press(key);
		assert.equal((await fragment(browser)).zoom.split(".").length, 3);
		await browser.press("Escape");
		assert.equal((await fragment(browser)).zoom, undefined);

		await tabTo("#functions th:last-child button");
		await browser.press("Enter");

		const names = (await rowsOf(browser, "#functions")).map((row) => row.at(-1).replace(/_\[k\]$/, ""));

		assert.deepEqual(names, [...names].sort());
		await browser.press("Tab");
		await browser.press("Enter");
		assert.ok((await browser.text("#selected")).startsWith(names[0]));

		await browser.search("half");
		for (const width of [800, 420]) {
			await browser.resize(width, 700);
			await browser.placeIn("#functions");
			assert.deepEqual(
				await browser.run(() => {
					const { left, top, right } = matched.getBoundingClientRect();
					const { scrollWidth, clientWidth } = document.documentElement;

					return [
						scrollWidth - clientWidth,
						...[left + 2, right - 2].map((x) => document.elementFromPoint(x, top + 4)?.id),
					];
				}),
				[0, "matched", "matched"],
			);
		}

		const papers = () =>
			browser.run(() => [getComputedStyle(document.documentElement).backgroundColor, String(heat.toDataURL())]);

		await browser.useScheme("light");

		const light = await papers();

		await browser.useScheme("dark");
		for (const [part, dark] of (await papers()).entries()) assert.notEqual(dark, light[part]);
	},

	async names(browser, page, input) {
		const folded = new Folded("-i", input);

		await browser.open(page);
		for (const inverted of [false, true]) {
			for (const text of ["web.py", "checksum (web.py)", "libsqlite3.so.0.8.6+0x", "[truncated]", "</script>"])
				assert.equal(await browser.search(text), `Matched: ${folded.shareWith(text)}`, `${text}, ${inverted}`);
			await browser.press("i");
		}
		assert.deepEqual(
			(await rowsOf(browser, "#functions")).map((row) => row.at(-1)),
			["</script><img src=x onerror=alert(1)>"],
		);
		await clickText(browser, "#timelines button", "<b>");
		assert.equal((await fragment(browser)).container, `<b>"&'#`);
		assert.equal(await browser.run(() => document.querySelectorAll("img, b").length), 0);
		assert.match(await browser.text("#ranges"), /no times/);
		assert.deepEqual(browser.requests, [`file://${page}`]);
	},

	async kinds(browser, page, titles) {
		await browser.open(page);
		for (const key of "123") await browser.press(key);
		assert.equal(await browser.run(() => String([...kinds.children].map(({ textContent }) => textContent))), titles);
	},

	async rare(browser, page, ...source) {
		await browser.open(page);
		await dragOver(browser, "#timelines canvas", [0.2], [0.5]);

		const options = [...source, ...(await rangeOptions(browser))];
		const folded = new Folded(...options);

		assert.match(await browser.text("#rare"), /% is in stacks whose middle is left out/);
		for (const [self, , , name] of await rowsOf(browser, "#functions"))
			assertShare(
				self,
				folded.share((frames) => frames.at(-1) === name),
				name,
				options,
			);
		await checkFlame(browser, folded, options, []);
		assert.match(await browser.search("layer20"), /% or more$/);
	},

	/** The front page's links are given a shorter time. */
	async served(browser, url, container, copy) {
		await browser.open(url);
		await browser.run(() => {
			for (const link of document.links) link.search += "&seconds=3";
		});
		await clickText(browser, "td a", container);
		await browser.until(() => document.querySelector("progress"));
		await browser.until(() => document.body?.ariaBusy === "false");

		const [link, title] = await browser.run(() => [location.href, document.title]);
		const view = await viewOf(browser);
		const recordings = () => browser.requests.filter((request) => request.includes("keep=1")).length;

		assert.match(title, /cgroup .* · ctrprof$/);
		assert.match(view.join(), /leaf_102/);
		await browser.go(-1);
		assert.match(await browser.text("p"), /^The last/);
		await browser.go(1);
		assert.deepEqual(await viewOf(browser), view);
		await browser.open(link);
		assert.deepEqual(await viewOf(browser), view);
		assert.equal(recordings(), 1);

		const saved = await browser.run(() => document.querySelector("a[download]").href);

		await clickText(browser, "nav a", "All containers");
		await browser.until((url) => location.href === url, url);
		fs.writeFileSync(copy, await (await fetch(saved)).text());
		await browser.open(copy);
		assert.deepEqual(await viewOf(browser), view);
	},
});
