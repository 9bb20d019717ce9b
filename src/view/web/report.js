// The report page: a state gives a scene, and each part of the page draws that.
import { darkScheme } from "./canvas.js";
import { loadReport } from "./data.js";
import { addServerLinks, byId } from "./dom.js";
import { showFindings } from "./findings.js";
import { Flame } from "./flame.js";
import { HeatMap } from "./heat_map.js";
import { buildScene } from "./scene.js";
import { BLANK_STATE, Store } from "./state.js";
import { Tables } from "./table.js";
import { Timelines } from "./timelines.js";
import { Toolbar } from "./toolbar.js";

/** @param {import("./data.js").Report} report */
function start(report) {
	let scene = buildScene(report, BLANK_STATE);
	const store = new Store((state) => {
		scene = buildScene(report, state);
		for (const part of parts) part.render(scene);
		document.body.ariaBusy = "false";
	});
	const page = { store, scene: () => scene };
	const parts = [new Toolbar(page, report), new Timelines(page), new HeatMap(page), new Flame(page), new Tables(page)];

	byId("subject").textContent = `Profile of ${report.subject}`;
	byId("loading").remove();
	byId("explorer").hidden = false;
	addServerLinks(byId("links"), "report.html");
	showFindings(report);
	addEventListener("resize", () => store.preview({}));
	darkScheme.addEventListener("change", () => store.preview({}));
	store.read();
}

loadReport().then(start, (error) => {
	byId("loading").textContent =
		`This report cannot be read. It may be cut short, or the browser may be too old: ${error}`;
});
