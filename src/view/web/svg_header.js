// Replaces the SVG's header with HTML, which wraps in a narrow window. The controls stay in sight.
import { addElement, addServerLinks, byId } from "./dom.js";
import { addShape } from "./svg_frames.js";

/** @param {Element} parent */
function copyHeader(parent) {
	const header = byId("header");
	const [heading, facts] = ["heading", "facts"].map((id) => byId(id).textContent);
	const keys = [...header.querySelectorAll("circle")];

	header.remove();
	addServerLinks(addElement(parent, "nav"), "flame.svg");
	addElement(parent, "h1", { textContent: heading });
	addElement(parent, "div", { className: "note", textContent: facts });

	const legend = addElement(parent, "div", { className: "note legend" });

	for (const key of keys)
		addElement(legend, "span", {
			className: key.getAttribute("class") ?? "",
			textContent: key.nextElementSibling?.textContent,
		});
}

export function buildHeader() {
	const [head, panel] = ["head", "panel"].map((id) =>
		addElement(addShape(document.documentElement, "foreignObject", { width: "100%" }), "div", { id }),
	);

	copyHeader(head);

	const controls = addElement(panel, "div", { id: "controls" });
	const button = (/** @type {string[]} */ ...[id, textContent, title]) =>
		addElement(controls, "button", { id, textContent, title });

	return {
		merged: addElement(head, "div", { id: "merged", className: "note" }),
		search: addElement(controls, "input", { id: "search", placeholder: "Search (/)", ariaLabel: "Search" }),
		invert: button("invert", "Invert", "Put each function first, and its callers under it"),
		flip: button("flip", "Flip", "Put the root at the bottom"),
		reset: button("reset", "Reset zoom", "Show all"),
		matched: addElement(controls, "span", { id: "matched" }),
		details: addElement(panel, "div", { id: "details" }),

		/** Sizes and places both parts, and returns their height. */
		place() {
			head.parentElement?.setAttribute("height", String(head.offsetHeight));
			panel.parentElement?.setAttribute("height", String(panel.offsetHeight));
			panel.parentElement?.setAttribute("y", String(Math.max(head.offsetHeight, scrollY)));
			return head.offsetHeight + panel.offsetHeight;
		},
	};
}
