// Shortening frames' names, and searching them.

/**
 * @typedef {object} Name
 * @property {string} name
 * @property {string[]} parts its namespace, its class and its own name; the first two may be empty
 * @property {string} library or ""
 * @property {string} suffix that folded text gives it, such as "_[k]"
 */

/**
 * @param {string[]} fields as name_parts_add_fields() writes them
 * @returns {Name}
 */
export const nameOf = ([library, suffix, ...parts]) => ({ name: parts.join(""), parts, library, suffix });

/**
 * How many parts a label must lose on its left to fit. The function's own name always stays.
 * @param {Name} name
 * @param {number} columns
 */
export function partsToCut({ name, parts }, columns) {
	if (name.length <= columns) return 0;
	return name.length - parts[0].length <= columns ? 1 : 2;
}

/** What a name seldom has and a regular expression mostly does. Brackets alone are not enough. */
const PATTERN_SIGNS = /^\^|\$$|[|\\]|[.\])][*+?{]|\w\?/;

/**
 * @param {string} text
 * @param {string} flags
 */
function patternOf(text, flags) {
	try {
		const pattern = PATTERN_SIGNS.test(text) ? new RegExp(text, flags) : null;

		return pattern?.test("") ? null : pattern;
	} catch {
		return null;
	}
}

/**
 * Text is looked for as it stands, so that any name can be pasted. It also finds all functions of a
 * library whose name starts with it. Only text that finds nothing may be a regular expression.
 * @param {string} typed
 * @param {Name[]} names all that there are
 * @returns {{matches: (name: Name) => boolean, note: string}}
 */
export function makeSearch(typed, names) {
	const text = typed.trim();
	const hasSuffix = text.includes("_[");
	const ignoresCase = text === text.toLowerCase();
	const fold = (/** @type {string} */ name) => (ignoresCase ? name.toLowerCase() : name);
	const libraries = [...new Set(names.map(({ library }) => library))].filter((library) =>
		[text, `lib${text}`].some((start) => fold(library).startsWith(start)),
	);
	const matches = (/** @type {Name} */ { name, library, suffix }) =>
		fold(hasSuffix ? name + suffix : name).includes(text) || libraries.includes(library);

	if (!text) return { matches: () => false, note: "" };
	if (libraries.length)
		return {
			matches,
			note: `with all of ${libraries.length > 2 ? `${libraries.length} files` : libraries.join(", ")}`,
		};

	const pattern = names.some(matches) ? null : patternOf(text, ignoresCase ? "i" : "");

	return pattern
		? { matches: ({ name }) => pattern.test(name), note: "as a regular expression" }
		: { matches, note: "" };
}
