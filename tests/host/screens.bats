#!/usr/bin/env bats
# top in a real terminal, and the flame graph in a real browser.

load ../lib/helpers.sh

setup_file() {
	containers_begin
	image alpha "$W/work"
	image beta "$W/job-102"
	RESOURCES='"cpu": {"quota": 60000, "period": 100000}' container_start alpha work split 6000000
	RESOURCES='"cpu": {"quota": 20000, "period": 100000}' container_start beta job-102 6000000
}

teardown() {
	terminal kill-server 2>/dev/null || true
}

terminal() {
	tmux -u -S "$SCRATCH/tmux" -f /dev/null "$@" 3>&-
}

shows() {
	terminal capture-pane -p >"$SCRATCH/screen"
	grep -qE "$1" "$SCRATCH/screen"
}

expect_screen() {
	PATIENCE=20 eventually shows "$1" || fail "$(<"$SCRATCH/screen")"
}

@test "top shows the selected container's functions, follows keys and resizing, and restores the terminal" {
	terminal new-session -d -x 80 -y 24 "stty -g >$SCRATCH/before; $CTRPROF top --cgroup $PARENT -d 500ms -F 499;
		echo status \$?; stty -g >$SCRATCH/after; sleep 600"
	expect_screen "FUNCTIONS OF $(group_of alpha)"
	expect_screen "^$(group_of alpha) +[0-9.]+ +60% .* half$"
	expect_screen '^ +[0-9.]+ +[0-9.]+  three_tenths$'
	terminal send-keys Down
	expect_screen "FUNCTIONS OF $(group_of beta)"
	expect_screen '^ +[0-9.]+ +[0-9.]+  leaf_102$'
	terminal send-keys s p
	expect_screen "by name  PAUSED"
	terminal resize-window -x 50 -y 10
	expect_screen '^Up/Down cont[^ ]*\.\..*q quit$'
	terminal send-keys q
	expect_screen 'status 0'
	eventually test -s "$SCRATCH/after"
	cmp "$SCRATCH/before" "$SCRATCH/after"
	[[ $(terminal display-message -p '#{alternate_on}#{cursor_flag}') == 01 ]]
}

@test "on a terminal, flame shows progress and writes a new file whose name it prints" {
	terminal new-session -d -x 120 -y 24 -c "$SCRATCH" "$CTRPROF flame --cgroup $PARENT -d 0; sleep 600"
	expect_screen 'sampling: [0-9]+ s, [1-9][0-9]* samples'
	kill -INT "$(pgrep --parent "$(terminal display-message -p '#{pane_pid}')")"
	expect_screen '^ctrprof-[0-9-]+\.svg$'
	grep -q '<title>half ' "$SCRATCH/$(grep -E '^ctrprof-.*svg$' "$SCRATCH/screen")"
}

# browse SVG: runs tests/lib/flame_clicks.js in it, and leaves what that saw in $OUT.
browse() {
	OUT=$SCRATCH/seen.json LOG=$SCRATCH/chromium.log
	{ head -n -1 "$1" && echo "<script><![CDATA[$(<"$ROOT/tests/lib/flame_clicks.js")]]></script></svg>"; } >"$SCRATCH/page.svg"
	# Root, which these tests are, cannot have Chromium's sandbox.
	HOME=$SCRATCH unshare --net chromium --headless --no-sandbox --disable-gpu --no-first-run --disable-background-networking \
		--disable-component-update --disable-sync --user-data-dir="$SCRATCH/chromium" --window-size=1200,800 \
		--dump-dom "file://$SCRATCH/page.svg" 2>"$LOG" 3>&- | sed -n 's/.*<desc id="seen">\(.*\)<\/desc>.*/\1/p' >"$OUT"
}

@test "the flame graph zooms on a click, goes back, and searches with the matched share" {
	"$CTRPROF" flame -q --cgroup "$PARENT" -F 999 -d 1500ms -o "$SCRATCH/graph.svg"
	browse "$SCRATCH/graph.svg"
	assert_json '.before > 20 and .before < 60 and .zoomed == 100 and .hiddenWhenZoomed > 0 and .back == .before and
		(.matched - .before | fabs) < 0.1 and .highlighted == 1 and (.details | test("^total .*, self .*: half$"))'
}

@test "a flame graph of 100,000 distinct stacks is small, says what it merged, and zooms" {
	FLAME_COPY=$SCRATCH/large.svg "$ROOT/build/tests/unit/output" &>/dev/null
	grep -q 'merged into their callers' "$SCRATCH/large.svg"
	browse "$SCRATCH/large.svg"
	report "$(jq -r '"\(.frames) frames; zooming took \(.zoomMs) ms"' "$OUT"); $(stat -c %s "$SCRATCH/large.svg") bytes"
	assert_json '.zoomed == 100 and .back == .before and .frames > 5000'
}
