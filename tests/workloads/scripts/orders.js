// An HTTP service. While /tmp/fault exists, it spends 200 ms of every 1.5 s in one function.
// When each such burst began is appended to /tmp/stalls.
const fs = require("node:fs");
const http = require("node:http");

function render() {
	return JSON.stringify(Array.from({ length: 300 }, (_, n) => ({ n, text: n.toString(36) })));
}

function rebuildIndex() {
	const start = Date.now();
	let sum = 0;

	fs.appendFileSync("/tmp/stalls", `${start / 1000}\n`);
	while (Date.now() < start + 200) for (let n = 0; n < 50000; n++) sum += Math.sqrt(n);
	return sum;
}

setInterval(() => fs.existsSync("/tmp/fault") && rebuildIndex(), 1500);
http.createServer((_request, response) => fs.stat("/tmp", () => response.end(render()))).listen(8080, "127.0.0.1");
