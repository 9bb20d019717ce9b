// Zoom, search and the other views. Names come from containers, so they are only ever used as text.
"use strict";
(() => {
	const NARROWEST_LABEL = 24; // pixels
	const ROW = 17;
	const XHTML = "http://www.w3.org/1999/xhtml";
	const help = "Click a frame to zoom, and its callers or Esc to go back. Press / to search and i to invert.";
	const byId = (id) => document.getElementById(id);
	const page = document.documentElement,
		container = byId("frames"),
		details = byId("details");

	if (!container.firstElementChild) return;

	const top = Number(container.firstElementChild.getAttribute("y"));
	const [unit, invertedNote, ...invertedLines] = byId("inverted")?.textContent.split("\n") ?? [];
	const frameOf = new Map();

	function create(parent, tag, attributes, space = container.namespaceURI) {
		const element = document.createElementNS(space, tag);

		for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
		parent?.append(element);
		return element;
	}

	// A view's frames are in order of their start, callers first.
	function makeView(frames, note) {
		for (const frame of frames) frameOf.set(frame.element, Object.assign(frame, { end: frame.start + frame.total }));
		return { frames, note, root: frames[0], deepest: frames.reduce((most, { depth }) => Math.max(most, depth), 0) };
	}

	const upright = makeView(
		[...container.children].map((element) => {
			const [start, total, self] = element.dataset.n.split(" ").map(Number);
			const name = element.firstChild.textContent.replace(/ \([^(]*\)$/, "");

			return { element, name, start, total, self, depth: (element.getAttribute("y") - top) / ROW };
		}),
		byId("merged").textContent,
	);

	const share = (count) => `${((100 * count) / upright.root.total).toFixed(2)}%`;
	const size = (bytes, [smallest, ...larger] = ["B", "KiB", "MiB", "GiB", "TiB"]) =>
		bytes < 999.5 || !larger.length ? `${Number(bytes.toPrecision(3))} ${smallest}` : size(bytes / 1024, larger);
	const time = (us) => (us < 1e6 ? `${Number((us / 1e3).toPrecision(3))} ms` : `${(us / 1e6).toFixed(2)} s`);
	const amount = (count) =>
		unit === "memory" ? size(count) : ["off-cpu", "wall"].includes(unit) ? time(count) : `${count} ${unit}`;

	function buildInverted() {
		return makeView(
			invertedLines.map((line) => {
				const [, depth, start, total, classes, name] = /^(\d+) (\d+) (\d+) (\S+ \S+) (.*)$/s.exec(line);
				const element = create(null, "svg", { class: classes, height: ROW - 1 });

				create(element, "title", {}).textContent = `${name} (${amount(total)}, ${share(total)})`;
				create(element, "rect", { width: "100%", height: ROW - 1 });
				create(element, "text", { x: 3, y: 12 }).textContent = name;
				return { element, name, start: Number(start), total: Number(total), depth: Number(depth) };
			}),
			invertedNote,
		);
	}

	const panel = create(page, "foreignObject", { y: 75, width: 620, height: 28 });
	const controls = create(panel, "div", { id: "controls" }, XHTML);
	const search = create(controls, "input", { id: "search", placeholder: "Search (regular expression)" }, XHTML);
	const button = (id, label, title) =>
		Object.assign(create(controls, "button", { id, title }, XHTML), { textContent: label });
	const invert = button("invert", "Invert", "Put each function first, and its callers under it");
	const flip = button("flip", "Flip", "Put the root at the bottom");
	const reset = button("reset", "Reset zoom", "Show all");
	const matched = create(controls, "span", { id: "matched" }, XHTML);
	let view = upright,
		inverted,
		focus,
		flipped = false;

	function zoom(target) {
		const pixels = page.getBoundingClientRect().width;

		focus = target;
		reset.disabled = focus === view.root;
		for (const frame of view.frames) {
			const start = Math.max(frame.start, focus.start);
			const width = (Math.min(frame.end, focus.end) - start) / focus.total;
			const { classList } = frame.element;

			classList.toggle("hidden", width <= 0);
			if (width <= 0) continue;
			classList.toggle("caller", frame.depth < focus.depth);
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

	// A match inside another is skipped. In a large graph, those in merged frames cannot count.
	function highlight() {
		const matches = search.value ? matcher(search.value) : () => false;
		let count = 0,
			covered = 0;

		for (const frame of view.frames) {
			const hit = frame !== view.root && matches(frame.name);

			frame.element.classList.toggle("match", hit);
			if (hit && frame.start >= covered) {
				count += frame.total;
				covered = frame.end;
			}
		}
		matched.textContent = search.value ? `Matched: ${share(count)}${view.note ? " or more" : ""}` : "";
	}

	function show(next, target = next.root) {
		if (next !== view) container.replaceChildren(...next.frames.map(({ element }) => element));
		view = next;
		for (const { element, depth } of view.frames)
			element.setAttribute("y", top + ROW * (flipped ? view.deepest - depth : depth));
		page.setAttribute("height", top + ROW * (view.deepest + 2));
		byId("merged").textContent = view.note;
		invert.setAttribute("aria-pressed", view !== upright);
		flip.setAttribute("aria-pressed", flipped);
		zoom(target);
		highlight();
	}

	function describe(frame) {
		if (!unit) return frame.element.firstChild.textContent;

		const self = view === upright ? `, self ${share(frame.self)} (${amount(frame.self)})` : "";

		return `total ${share(frame.total)} (${amount(frame.total)})${self}: ${frame.name}`;
	}

	const frameAt = (event) => frameOf.get(event.target.closest("svg"));

	container.addEventListener("click", (event) => zoom(frameAt(event) ?? focus));
	container.addEventListener("mouseover", (event) => {
		if (frameAt(event)) details.textContent = describe(frameAt(event));
	});
	container.addEventListener("mouseleave", () => (details.textContent = help));
	search.addEventListener("input", highlight);
	reset.addEventListener("click", () => zoom(view.root));
	invert.addEventListener("click", () => {
		inverted ??= buildInverted();
		show(view === upright ? inverted : upright);
	});
	flip.addEventListener("click", () => {
		flipped = !flipped;
		show(view, focus);
	});
	window.addEventListener("resize", () => zoom(focus));
	window.addEventListener("keydown", (event) => {
		if (document.activeElement === search) {
			if (event.key !== "Escape") return;
			search.value = "";
			search.blur();
			highlight();
		} else if (event.key === "Escape") {
			zoom(view.root);
		} else if (event.key === "i" && !event.ctrlKey && !event.metaKey) {
			invert.click();
		} else if (event.key === "/") {
			event.preventDefault();
			search.focus();
		}
	});

	invert.disabled = !unit;
	details.textContent = help;
	show(upright);
})();
