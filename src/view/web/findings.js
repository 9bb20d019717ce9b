// What `why` found. Each finding links to its container, its time and its stack.
import { zoomToText } from "./branches.js";
import { addElement, byId } from "./dom.js";
import { countsTime } from "./format.js";
import { Sums } from "./query.js";
import { remember, snap } from "./scene.js";
import { fragmentOf, rangeToText } from "./state.js";

/** @typedef {import("./data.js").Finding} Finding */
/** @typedef {import("./data.js").Graph} Graph */
/** @typedef {import("./data.js").Report} Report */

const FEW_FINDINGS = 3;

/**
 * The graphs that may show it. A stall may be on the CPU or off it.
 * @param {Report} report
 * @param {Finding} finding
 */
function graphsFor({ graphs }, { cause }) {
	const fitting = graphs.filter(({ event }) => {
		if (cause === "oom" || cause === "memory") return event === "memory";
		if (cause === "cpu" || cause === "throttled") return event === "cpu-clock";
		return countsTime(event) || (cause === "stall" && event === "cpu-clock");
	});

	return fitting.length ? fitting : graphs.slice(0, 1);
}

/**
 * The widest frame of the finding's function.
 * @param {Report} report
 * @param {Sums} sums
 * @param {Finding} finding
 */
function findEvidence({ period }, sums, finding) {
	const { graph } = sums;
	const func = graph.functionByLabel.get(finding.function ?? "");
	const { root, end, total } = sums.update(graph.groups.get(finding.name) ?? -1, snap(graph, finding.range));
	const frames = [];
	let best = root;

	for (let node = root + 1; node < end; node++)
		if (graph.func[node] === func && total[node] > (best === root ? 0 : total[best])) best = node;
	for (let node = best; node > root; node = graph.parent[node]) frames.unshift(graph.frame[node]);
	return { graph, frames, time: frames.length && total[best] * (countsTime(graph.event) ? 1 / 1000 : period) };
}

/** @param {Report} report */
export function showFindings(report) {
	const sumsOf = new Map(report.graphs.map((graph) => [graph, remember(() => new Sums(graph))]));
	const section = byId("findings");
	const rest = byId("more-findings");

	for (const [index, finding] of report.findings.entries()) {
		const item = addElement(index < FEW_FINDINGS ? section : rest, "article");
		const { graph, frames } = graphsFor(report, finding)
			.map((candidate) => findEvidence(report, /** @type {() => Sums} */ (sumsOf.get(candidate))(), finding))
			.reduce((a, b) => (b.time > a.time ? b : a));
		const href = fragmentOf({
			kind: graph.event,
			container: finding.name,
			range: rangeToText(snap(graph, finding.range)),
			zoom: zoomToText(frames),
			function: (frames.length && finding.function) || "",
		});
		const link = addElement(item, "a", { href, textContent: finding.text });
		const list = addElement(item, "dl");

		link.onclick = () => byId("explorer").scrollIntoView();
		for (const [label, text] of [...Object.entries(finding.evidence), ["next", finding.next]]) {
			addElement(list, "dt", { textContent: label });
			addElement(list, "dd", { textContent: text });
		}
	}
	rest.hidden = report.findings.length <= FEW_FINDINGS;
	rest.children[0].textContent = `${report.findings.length - FEW_FINDINGS} more`;
	if (report.checks && !report.findings.length) addElement(section, "p", { textContent: report.checks });
	byId("gaps").textContent = report.gaps;
}
