// page.js time FILE: how long a report takes to open and to follow a drag, as lines of a name and a figure.
"use strict";
const { runScenario } = require("../../tests/browser/chromium.js");

const MOVES = 20;

/** The median time from the pointer's move until the page has been painted. */
async function timeDrag(browser, from, to) {
	const places = [];

	for (let move = 0; move <= MOVES; move++)
		places.push(await browser.placeIn("#timelines canvas", from + ((to - from) * move) / MOVES));
	await browser.drag(places);
	return (await browser.run(() => delays.splice(0))).sort((a, b) => a - b)[MOVES / 2];
}

runScenario({
	async time(browser, page) {
		await browser.open(page);
		console.log("open-s", (await browser.run(() => performance.now())) / 1000);
		await browser.run(() => {
			globalThis.delays = [];
			addEventListener("pointermove", ({ timeStamp }) =>
				requestAnimationFrame(() => setTimeout(() => delays.push(performance.now() - timeStamp))),
			);
		});
		console.log("drag-ms", await timeDrag(browser, 0.02, 0.98));
		await browser.press("c");
		console.log("compared-ms", await timeDrag(browser, 0.5, 0.98));
		await browser.press("c");
		await browser.press("i");
		console.log("inverted-ms", await timeDrag(browser, 0.02, 0.98));
	},
});
