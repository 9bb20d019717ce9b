// Names come from containers, so text only ever enters a page through textContent.

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/**
 * Appends a new HTML element. This works in an SVG document too.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Element} parent
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 */
export function addElement(parent, tag, properties = {}) {
	const element = document.createElementNS("http://www.w3.org/1999/xhtml", tag);

	parent.append(Object.assign(element, properties));
	return /** @type {HTMLElementTagNameMap[Tag]} */ (element);
}

/**
 * For a reply that `serve` has kept. A saved copy has another address, and gets no links.
 * @param {Element} parent
 * @param {string} file
 */
export function addServerLinks(parent, file) {
	if (!location.pathname.endsWith("/kept")) return;
	addElement(parent, "a", { href: "./", textContent: "All containers" });
	addElement(parent, "a", { href: location.search, download: file, textContent: "Save" });
}

/** @param {KeyboardEvent} event */
export const isPlainKey = (event) => !event.ctrlKey && !event.metaKey && !event.altKey;
