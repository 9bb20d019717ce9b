// shop.js MODE SECONDS: known call chains. Each mode is a function below.
const { Worker, isMainThread } = require("node:worker_threads");
const vm = require("node:vm");

const [mode, seconds] = process.argv.slice(2);
const end = Date.now() + 1000 * Number(seconds);
let sink = 0;

function goesOn() {
	return Date.now() < end;
}

function running() {
	require("node:fs").writeSync(1, "running\n");
}

function spin(rounds) {
	let sum = sink;
	for (let i = 0; i < rounds; i++) sum = (sum * 31 + i) & 0xffffff; // the hot loop
	sink = sum;
}

// ---- A 50/30/20 split, in functions that are small enough to be inlined ----

// Rounds differ in length, or they could fall into step with a fast sampling timer.
let tenth = 0;

function half() {
	spin(5 * tenth); // half's call
}

function third() {
	spin(3 * tenth);
}

function fifth() {
	spin(2 * tenth);
}

function order() {
	tenth = 5000 + ((tenth * 75) % 10007);
	half(); // order's call
	third();
	fifth();
}

function split() {
	for (let round = 0; goesOn(); round++) {
		if (round === 1) running();
		order();
	}
}

// ---- Names, recursion, built-in functions, regular expressions, Wasm and C++ ----

// So many rounds that the callers' own time is next to nothing.
const LONG = 3600000;

class Cart {
	größe_𝒙() {
		spin(LONG);
	}
}

const shelf = {};
shelf.inferred = () => new Cart().größe_𝒙();

function recurse(depth) {
	if (depth > 0) recurse(depth - 1);
	else spin(LONG);
}

function throughBuiltin() {
	[2, 1].sort(function compare() {
		spin(LONG);
		return 0;
	});
}

const text = "ab".repeat(20000);

function match() {
	sink += /^(?:a|b)*c$/.test(text);
}

// (func (export "count") (param i32) (loop (br_if 0 (local.tee 0 (i32.sub (local.get 0) (i32.const 1))))))
const wasm = "0061736d0100000001050160017f000302010007090105636f756e7400000a10010e000340200041016b22000d000b0b";
let count;

function inWasm() {
	count ??= new WebAssembly.Instance(new WebAssembly.Module(Buffer.from(wasm, "hex"))).exports.count;
	count(LONG / 2);
}

globalThis.fromScript = () => spin(LONG);
const script = new vm.Script("fromScript()", { filename: "inner.js" });

function throughScript() {
	script.runInThisContext();
}

// V8 keeps a function's name after those of its captured variables, unless they are this many.
const variables = Array.from({ length: 80 }, (_, n) => `v${n}`);
const crowded = vm.runInThisContext(
	`(function crowded(spin) { let ${variables}; spin(${LONG}); return () => [${variables}]; })`,
	{ filename: "crowded.js" },
);

function chains() {
	for (let round = 0; goesOn(); round++) {
		if (round === 1) running();
		shelf.inferred();
		recurse(149);
		throughBuiltin();
		match();
		throughScript();
		crowded(spin);
		if (globalThis.WebAssembly) inWasm();
	}
}

function deep() {
	running();
	while (goesOn()) recurse(25);
}

// ---- Calls that take longer than their functions, so that samples land in every instruction ----

function tax(base) {
	return base >>> 3;
}

const items = [0, 1, 2, 3, 4, 5].map((n) => ({
	[`only${n}`]: n,
	price: vm.runInThisContext(`(tax) => function price(base) { return base + ${n} + tax(base); }`, {
		filename: "items.js",
	})(tax),
}));

function total() {
	for (let i = 0; i < 3000; i++) sink = items[i % items.length].price(sink) & 0xffff;
}

function calls() {
	running();
	while (goesOn()) total();
}

// ---- A worker, an async function, an add-on and a wait ----

async function fetchPrice() {
	await null;
	spin(1000000);
}

async function serve() {
	running();
	while (goesOn()) await fetchPrice();
}

function worker() {
	if (isMainThread) new Worker(__filename, { argv: [mode, seconds] });
	else serve();
}

function fromC() {
	spin(400000);
}

function addon() {
	const { throughC } = require(process.env.ADDON);
	running();
	while (goesOn()) throughC(fromC);
}

function nap() {
	Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1000 * Number(seconds));
}

function wait() {
	running();
	nap();
}

// ---- Code that is compiled, moved and discarded, so that addresses are reused ----

function even(tenant) {
	tenant(spin);
}

function odd(tenant) {
	tenant(spin);
}

function churn() {
	running();
	for (let round = 0; goesOn(); round++) {
		const digit = round % 8;
		const source = `(function run${digit}(spin) { // ${round}
			const kept = [];
			const step${digit} = () => { kept.push([kept.length]); spin(300); };
			for (let i = 0; i < 20000; i++) step${digit}();
		})`;
		(round % 2 ? odd : even)(vm.runInThisContext(source, { filename: `tenant${digit}.js` }));
		globalThis.gc?.();
	}
}

({ split, chains, deep, calls, worker, addon, wait, churn })[mode]();
