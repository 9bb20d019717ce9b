// An Express server on loopback, which ends at SIGTERM so that Node writes its own profile.
const express = require("express");

const app = express();

app.get("/items/:page", function listItems(request, response) {
	const items = Array.from({ length: 20 }, (_, n) => ({
		id: 20 * Number(request.params.page) + n,
		name: `${request.query.q} ${n}`,
	}));
	response.json(items);
});
app.listen(8080, "127.0.0.1", () => console.log("running"));
process.on("SIGTERM", () => process.exit());
