// Drives headless Chromium over its DevTools pipe, with real pointer and key events.
"use strict";
const { spawn } = require("node:child_process");
const { once } = require("node:events");
const fs = require("node:fs");
const os = require("node:os");
const { setTimeout: sleep } = require("node:timers/promises");

const FLAGS = [
	...["--headless", "--disable-gpu", "--no-first-run", "--no-proxy-server", "--remote-debugging-pipe"],
	...["--disable-background-networking", "--disable-component-update", "--disable-sync"],
];
// Chromium refuses to run as root with its sandbox.
if (!process.getuid()) FLAGS.push("--no-sandbox");

const KEY_CODES = { Tab: 9, Enter: 13, Escape: 27, ArrowLeft: 37, ArrowUp: 38, ArrowRight: 39, ArrowDown: 40 };
const SHIFT = 8;

class Browser {
	constructor() {
		this.home = fs.mkdtempSync(`${process.env.SCRATCH ?? os.tmpdir()}/chromium-`);
		this.process = spawn("chromium", [...FLAGS, `--user-data-dir=${this.home}`], {
			stdio: ["ignore", "ignore", "ignore", "pipe", "pipe"],
			env: { ...process.env, HOME: this.home },
		});
		this.pending = new Map();
		this.calls = 0;
		/** Exceptions, and what the page's security policy refused. */
		this.errors = [];
		this.requests = [];

		let rest = "";

		this.process.stdio[4].setEncoding("utf8").on("data", (text) => {
			const messages = (rest + text).split("\0");

			rest = messages.pop();
			for (const message of messages) this.receive(JSON.parse(message));
		});
	}

	receive({ id, result, error, method, params }) {
		if (method === "Runtime.exceptionThrown") this.errors.push(params.exceptionDetails.exception.description);
		if (method === "Log.entryAdded" && params.entry.source === "security") this.errors.push(params.entry.text);
		if (method === "Network.requestWillBeSent") this.requests.push(params.request.url);
		this.pending.get(id)?.(result, error);
		this.pending.delete(id);
	}

	send(method, params = {}) {
		const id = ++this.calls;

		this.process.stdio[3].write(`${JSON.stringify({ id, method, params, sessionId: this.session })}\0`);
		return new Promise((resolve, reject) =>
			this.pending.set(id, (result, error) =>
				error ? reject(new Error(`${method}: ${error.message}`)) : resolve(result),
			),
		);
	}

	async start() {
		const { targetId } = await this.send("Target.createTarget", { url: "about:blank" });

		this.session = (await this.send("Target.attachToTarget", { targetId, flatten: true })).sessionId;
		for (const domain of ["Runtime", "Log", "Network", "Page"]) await this.send(`${domain}.enable`);
		await this.send("Emulation.setFocusEmulationEnabled", { enabled: true });
		await this.resize(1200, 900);
	}

	async stop() {
		this.session = undefined;
		this.send("Browser.close");
		if (this.process.exitCode === null) await once(this.process, "exit");
		fs.rmSync(this.home, { recursive: true, force: true, maxRetries: 10 });
	}

	/** Calls a function in the page. */
	async run(code, ...values) {
		const expression = `(${code})(...${JSON.stringify(values)})`;
		const answer = await this.send("Runtime.evaluate", { expression, awaitPromise: true, returnByValue: true });

		if (answer.exceptionDetails) throw new Error(answer.exceptionDetails.exception.description);
		return answer.result.value;
	}

	/** For what is bound to happen. The limit only keeps a failure from hanging. */
	async until(code, ...values) {
		const deadline = Date.now() + 1000 * (process.env.PATIENCE ?? 90);

		while (!(await this.run(code, ...values).catch(() => false))) {
			if (Date.now() > deadline || this.errors.length) throw new Error(`gave up waiting for ${code}: ${this.errors}`);
			await sleep(20);
		}
	}

	/** Until the page has drawn what it was last asked to. */
	settle() {
		return this.run(() => new Promise((resolve) => requestAnimationFrame(() => requestAnimationFrame(resolve))));
	}

	async loaded() {
		await this.until(
			() => location.href !== "about:blank" && document.readyState === "complete" && document.body?.ariaBusy !== "true",
		);
		await this.settle();
	}

	async open(address) {
		await this.send("Page.navigate", { url: "about:blank" });
		await this.until(() => location.href === "about:blank");
		await this.send("Page.navigate", { url: address.startsWith("/") ? `file://${address}` : address });
		await this.loaded();
	}

	/** Back or Forward. */
	async go(steps) {
		const { currentIndex, entries } = await this.send("Page.getNavigationHistory");
		const { id, url } = entries[currentIndex + steps];

		await this.send("Page.navigateToHistoryEntry", { entryId: id });
		await this.until((url) => location.href === url, url);
		await this.loaded();
		await this.settle();
	}

	async resize(width, height) {
		await this.send("Emulation.setDeviceMetricsOverride", { width, height, deviceScaleFactor: 1, mobile: false });
		await this.settle();
	}

	async useScheme(value) {
		await this.send("Emulation.setEmulatedMedia", { features: [{ name: "prefers-color-scheme", value }] });
		await this.settle();
	}

	text(selector) {
		return this.run((selector) => document.querySelector(selector).textContent, selector);
	}

	/** The place at these fractions of an element's width and height. It is scrolled into sight. */
	async placeIn(selector, across = 0.5, down = 0.5) {
		const { x, y, width, height } = await this.run((selector) => {
			const element = document.querySelector(selector);
			const { top, bottom } = element.getBoundingClientRect();

			if (
				top < 0 ||
				bottom > innerHeight ||
				!element.contains(document.elementFromPoint(element.getBoundingClientRect().x + 1, top + 1))
			)
				element.scrollIntoView({ block: "center" });
			return element.getBoundingClientRect().toJSON();
		}, selector);

		await this.settle();
		return { x: x + across * width, y: y + down * height };
	}

	async mouse(type, place, more = {}) {
		await this.send("Input.dispatchMouseEvent", { type, ...place, ...more });
		await this.settle();
	}

	point(place) {
		return this.mouse("mouseMoved", place);
	}

	/** Through each of the places. */
	async drag(places, { shift = false } = {}) {
		const held = { button: "left", clickCount: 1, modifiers: shift ? SHIFT : 0 };

		await this.mouse("mousePressed", places[0], held);
		for (const place of places.slice(1)) await this.mouse("mouseMoved", place, held);
		await this.mouse("mouseReleased", places.at(-1), held).catch(() => {}); // a link may have ended the page
	}

	async click(target) {
		await this.drag([typeof target === "string" ? await this.placeIn(target) : target]);
	}

	async press(key, { shift = false } = {}) {
		const event = { key, windowsVirtualKeyCode: KEY_CODES[key], modifiers: shift ? SHIFT : 0 };

		await this.send("Input.dispatchKeyEvent", {
			...event,
			type: "keyDown",
			text: key === "Enter" ? "\r" : key.length === 1 ? key : "",
		});
		await this.send("Input.dispatchKeyEvent", { ...event, type: "keyUp" });
		await this.settle();
	}

	/** Pastes into the search box, leaves it, and returns what is said of the matches. */
	async search(text) {
		await this.press("/");
		await this.run(() => document.activeElement.select());
		await this.send("Input.insertText", { text });
		await this.run(() => document.activeElement.blur());
		await this.settle();
		return this.text("#matched");
	}

	async screenshot(path) {
		fs.writeFileSync(path, (await this.send("Page.captureScreenshot")).data, "base64");
	}
}

/** Runs the scenario that the first argument names, with a browser and the other arguments. */
async function runScenario(scenarios) {
	const [name, ...values] = process.argv.slice(2);
	const browser = new Browser();

	try {
		await browser.start();
		await scenarios[name](browser, ...values);
		if (browser.errors.length) throw new Error(browser.errors.join("\n"));
	} catch (error) {
		console.error(error, browser.errors);
		process.exitCode = 1;
	} finally {
		await browser.stop();
	}
}

module.exports = { runScenario };
