# shellcheck shell=bash
# For the tests of pages, which use a real browser.

# browse FILE SCENARIO ARGUMENT...: runs a scenario of tests/browser/FILE.js.
browse() {
	CTRPROF=$CTRPROF SCRATCH=$SCRATCH node "$ROOT/tests/browser/$1.js" "${@:2}" 3>&-
}

# 2,000 samples as folded text. Their callers are shared, so a graph has all its frames until it is inverted.
web_stacks() {
	awk 'BEGIN {
		for (depth = 0; depth < 12; depth++) callers = callers ";dispatch" depth " (server.py)_[j]"
		for (i = 0; i < 1994; i++)
			print "web;python" (i % 50 ? "" : ";[truncated]") callers ";" (i % 9 < 4 ? "checksum (web.py)" : "query (db.py)") "_[j];" \
				(i % 7 ? "work" i : sprintf("libsqlite3.so.0.8.6+0x%x", i)), 1
		print "<b>\"&\047#;python;</script><img src=x onerror=alert(1)> 6"
	}'
}
