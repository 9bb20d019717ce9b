// Appended to a flame graph that has a frame named "half": uses it as a person would.
"use strict";
(() => {
	const frames = [...document.querySelectorAll("#frames > svg")];
	const half = frames.find((frame) => frame.firstChild.textContent.startsWith("half ("));
	const pixels = (frame) => frame.querySelector("rect").getBoundingClientRect().width;
	const percent = () => Math.round((10000 * pixels(half)) / pixels(frames[0])) / 100;
	const search = document.getElementById("search");
	const seen = { frames: frames.length, before: percent() };

	function point(type, frame) {
		const box = frame.querySelector("rect").getBoundingClientRect();

		document.elementFromPoint(box.x + box.width / 2, box.y + 8).dispatchEvent(new MouseEvent(type, { bubbles: true }));
	}

	point("mouseover", half);
	seen.details = document.getElementById("details").textContent;

	const start = performance.now();

	point("click", half);
	seen.zoomed = percent();
	seen.zoomMs = Math.round(performance.now() - start);
	seen.hiddenWhenZoomed = frames.filter((frame) => !pixels(frame)).length;
	document.getElementById("reset").click();
	seen.back = percent();

	search.value = "^ha.f$";
	search.dispatchEvent(new Event("input"));
	seen.highlighted = document.querySelectorAll(".match").length;
	seen.matched = parseFloat(document.getElementById("matched").textContent.replace("Matched: ", ""));

	const nameOf = (frame) => frame.querySelector("text").textContent;
	const topOf = (frame) => Number(frame.getAttribute("y"));

	seen.tooltip = half.firstChild.textContent;
	seen.self = parseFloat(/self ([0-9.]+)/.exec(seen.tooltip)[1]);
	seen.widthOfWindow = pixels(frames[0]) / innerWidth;
	seen.paper = getComputedStyle(document.documentElement).backgroundColor;
	seen.rootTop = topOf(frames[0]);

	document.getElementById("invert").click();

	const inverted = [...document.querySelectorAll("#frames > svg")];
	const at = inverted.findIndex((frame) => nameOf(frame) === "half" && topOf(frame) === seen.rootTop + 17);

	seen.invertedFrames = inverted.length;
	seen.inverted = at > 0 && {
		top: topOf(inverted[at]),
		caller: nameOf(inverted[at + 1]),
		percent: (100 * pixels(inverted[at])) / pixels(inverted[0]),
	};
	document.getElementById("invert").click();
	document.getElementById("flip").click();
	seen.flippedRootTop = topOf(frames[0]);

	const result = document.documentElement.appendChild(document.createElementNS(half.namespaceURI, "desc"));

	result.id = "seen";
	result.textContent = JSON.stringify(seen);
})();
