// Zoom and search. Names come from containers, so they are only ever used as text.
"use strict";
(() => {
	const NARROWEST_LABEL = 24; // pixels
	const details = document.getElementById("details");
	const container = document.getElementById("frames");
	const frames = new Map();

	for (const element of container.children) {
		const [start, total, self] = element.dataset.n.split(" ").map(Number);
		const name = element.firstChild.textContent.replace(/ \([^(]*\)$/, "");
		const y = Number(element.getAttribute("y"));

		frames.set(element, { element, name, start, total, self, y, end: start + total });
	}
	if (!frames.size)
		return;

	const root = frames.get(container.firstElementChild);
	const share = (count) => `${((100 * count) / root.total).toFixed(2)}%`;
	const help = "Click a frame to zoom, and its callers or Esc to go back. Press / to search.";
	let focus = root;

	function create(parent, tag, attributes) {
		const space = tag === "foreignObject" ? container.namespaceURI : "http://www.w3.org/1999/xhtml";
		const element = parent.appendChild(document.createElementNS(space, tag));

		for (const [key, value] of Object.entries(attributes))
			element.setAttribute(key, value);
		return element;
	}

	const panel = create(document.documentElement, "foreignObject", { y: 52, width: "100%", height: 28 });
	const controls = create(panel, "div", { id: "controls" });
	const matched = create(controls, "span", { id: "matched" });
	const search = create(controls, "input", { id: "search", placeholder: "Search (regular expression)" });
	const reset = create(controls, "button", { id: "reset" });

	function zoom(target) {
		const pixels = document.documentElement.getBoundingClientRect().width;

		focus = target;
		reset.disabled = focus === root;
		for (const frame of frames.values()) {
			const start = Math.max(frame.start, focus.start);
			const width = (Math.min(frame.end, focus.end) - start) / focus.total;
			const { classList } = frame.element;

			classList.toggle("hidden", width <= 0);
			if (width <= 0)
				continue;
			classList.toggle("caller", frame.y < focus.y);
			classList.toggle("narrow", width * pixels < NARROWEST_LABEL);
			frame.element.setAttribute("x", `${(100 * (start - focus.start)) / focus.total}%`);
			frame.element.setAttribute("width", `${100 * width}%`);
		}
	}

	// What is no regular expression, such as "operator(", is searched for as it stands.
	function matcher(text) {
		try {
			const pattern = new RegExp(text, text === text.toLowerCase() ? "i" : "");

			return (name) => pattern.test(name);
		} catch {
			return (name) => name.includes(text);
		}
	}

	// Frames come in order of their start, callers first, so a match inside another is skipped.
	function highlight() {
		const matches = search.value ? matcher(search.value) : () => false;
		let count = 0, covered = 0;

		for (const frame of frames.values()) {
			const hit = frame !== root && matches(frame.name);

			frame.element.classList.toggle("match", hit);
			if (hit && frame.start >= covered) {
				count += frame.total;
				covered = frame.end;
			}
		}
		matched.textContent = search.value ? `Matched: ${share(count)}` : "";
	}

	container.addEventListener("click", (event) => zoom(frames.get(event.target.closest("svg")) ?? focus));
	container.addEventListener("mouseover", (event) => {
		const frame = frames.get(event.target.closest("svg"));

		if (frame && container.classList.contains("difference"))
			details.textContent = frame.element.firstChild.textContent;
		else if (frame)
			details.textContent = `total ${share(frame.total)} (${frame.total}), self ${share(frame.self)} (${frame.self}): ${frame.name}`;
	});
	container.addEventListener("mouseleave", () => (details.textContent = help));
	search.addEventListener("input", highlight);
	reset.addEventListener("click", () => zoom(root));
	window.addEventListener("resize", () => zoom(focus));
	window.addEventListener("keydown", (event) => {
		if (event.key === "Escape" && document.activeElement === search) {
			search.value = "";
			search.blur();
			highlight();
		} else if (event.key === "Escape") {
			zoom(root);
		} else if (event.key === "/" && document.activeElement !== search) {
			event.preventDefault();
			search.focus();
		}
	});

	reset.textContent = "Reset zoom";
	details.textContent = help;
	zoom(root);
})();
