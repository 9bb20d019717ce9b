// Until it is killed, serve calls handle, which calls render, which keeps the standard library busy.
const { writeSync } = require("node:fs");
const { parse } = require("node:querystring");
const { inspect } = require("node:util");

function render(request) {
	const orders = [];
	for (let n = 0; n < 50; n++) orders.push({ id: n, items: parse(`pen=${n}&ink=${request % 7}&book=a%20b`) });
	return inspect(JSON.parse(JSON.stringify(orders)), { depth: 4, sorted: true });
}

function handle(request) {
	globalThis.sink = render(request).length;
}

function serve() {
	for (let request = 0; ; request++) handle(request);
}

handle(0);
writeSync(1, "running\n");
serve();
