// chains.js SECONDS: a known call chain, which passes through C++ and at last sleeps.
"use strict";
const fs = require("node:fs");
const vm = require("node:vm");

let sink = 0;
const cell = new Int32Array(new SharedArrayBuffer(4));

function leaf(rounds) {
	for (let i = 0; i < rounds; i++) sink = (sink * 31 + i) | 0;
}

function middle() {
	leaf(300000);
}

function nap() {
	Atomics.wait(cell, 0, 0, 5);
}

globalThis.middle = middle;
const script = new vm.Script("middle()", { filename: "inner.js" });

function outer() {
	for (let i = 0; i < 20; i++) script.runInThisContext();
	nap();
}

fs.writeSync(1, "running\n");
for (const end = Date.now() + 1000 * process.argv[2]; Date.now() < end; ) outer();
