#!/usr/bin/env bats
# The flame graph, in a real browser.

load ../lib/helpers.sh
load ../lib/terminal.sh

setup_file() {
	containers_begin
	image alpha "$W/work"
	image beta "$W/job-102"
	RESOURCES='"cpu": {"quota": 60000, "period": 100000}' container_start alpha work split 6000000
	RESOURCES='"cpu": {"quota": 20000, "period": 100000}' container_start beta job-102 6000000
	raise_weight
}

teardown() {
	terminal_end
}

@test "on a terminal, flame shows progress and writes a new file whose name it prints" {
	terminal new-session -d -x 120 -y 24 -c "$SCRATCH" "$CTRPROF flame --cgroup $PARENT -d 0; sleep 600"
	expect_screen 'sampling: [0-9]+ s, [1-9][0-9]{2,} samples'
	kill -INT "$(terminal_child)"
	expect_screen '^ctrprof-[0-9-]+\.svg$'
	grep -q '<title>half ' "$SCRATCH/$(grep -E '^ctrprof-.*svg$' "$SCRATCH/screen")"
}

# browse SVG [FLAG...]: runs tests/lib/flame_clicks.js in it, and leaves what that saw in $OUT.
browse() {
	export OUT=$SCRATCH/seen.json LOG=$SCRATCH/chromium.log
	{ head -n -1 "$1" && echo "<script><![CDATA[$(<"$ROOT/tests/lib/flame_clicks.js")]]></script></svg>"; } >"$SCRATCH/page.svg"
	browser --window-size=1200,800 "${@:2}" --dump-dom "file://$SCRATCH/page.svg" | sed -n 's/.*<desc id="seen">\(.*\)<\/desc>.*/\1/p' >"$OUT"
}

@test "the flame graph zooms on a click, goes back, searches with the matched share, inverts, and follows the theme" {
	"$CTRPROF" flame -q --cgroup "$PARENT" -F 999 -d 1500ms -o "$SCRATCH/graph.svg"
	browse "$SCRATCH/graph.svg"
	assert_json '.before > 20 and .before < 60 and .zoomed == 100 and .hiddenWhenZoomed > 0 and .back == .before and
		(.matched - .before | fabs) < 0.1 and .highlighted == 1 and (.details | test("^total .*, self .*: half$")) and
		(.tooltip | test("^half .[0-9]+ samples, total .*%, self .*%.$")) and .widthOfWindow > 0.97'
	assert_json '.inverted.top == .rootTop + 17 and .inverted.caller == "split" and (.inverted.percent - .self | fabs) < 0.1 and
		.flippedRootTop > .rootTop and .paper == "rgb(255, 255, 255)"'
	browse "$SCRATCH/graph.svg" --blink-settings=preferredColorScheme=0
	assert_json '.paper != "rgb(255, 255, 255)"'
	run -1 grep -E '(href|src)=|url\(|@import' "$SCRATCH/graph.svg"
}

# bats test_tags=full
@test "a flame graph of 100,000 distinct stacks is small, says what it merged, and zooms" {
	FLAME_COPY=$SCRATCH/large.svg "$ROOT/build/tests/unit/output" &>/dev/null
	grep -q 'merged into their callers' "$SCRATCH/large.svg"
	browse "$SCRATCH/large.svg"
	report "$(jq -r '"\(.frames) frames; zooming took \(.zoomMs) ms"' "$OUT"); $(stat -c %s "$SCRATCH/large.svg") bytes"
	assert_json '.zoomed == 100 and .back == .before and .frames > 5000 and .invertedFrames > 2000'
}

@test "with no script, the flame graph still has its header, legend, frames and tooltips" {
	"$CTRPROF" flame -q --cgroup "$PARENT" -d 500ms | sed '/^<script>/,/]]><\/script>/d' >"$SCRATCH/plain.svg"
	run -0 xmllint --xpath '//*[local-name() = "text" or local-name() = "title"]/text()' "$SCRATCH/plain.svg"
	[[ $output == "CPU time of cgroup $PARENT"*" at 99 Hz "*"% lost "*"% truncated"*native*inlined*kernel*interpreted*"half ("*"self "* ]]
}
