#!/usr/bin/env bats
# The flame graph, in a real browser.

load ../lib/helpers.sh
load ../lib/pages.sh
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

# draw: a graph of the folded text on stdin, as $SCRATCH/graph.svg.
draw() {
	cat >"$SCRATCH/graph.txt"
	"$CTRPROF" flame -q -i "$SCRATCH/graph.txt" -o "$SCRATCH/graph.svg"
}

@test "the flame graph zooms on a click, goes back, searches with the matched share, inverts, and follows the theme" {
	"$CTRPROF" flame -q --cgroup "$PARENT" -F 999 -d 1500ms -o "$SCRATCH/graph.svg"
	browse svg basics "$SCRATCH/graph.svg"
}

@test "a pasted name matches as it stands, with the same share after Invert" {
	web_stacks | draw
	browse svg search "$SCRATCH/graph.svg" "$SCRATCH/graph.txt"
}

@test "a library's name matches its named functions too" {
	"$CTRPROF" record -q -F 499 -o "$SCRATCH/digest.pb.gz" -- openssl speed -seconds 1 -bytes 16 -evp sha256 &>/dev/null
	"$CTRPROF" flame -q -i "$SCRATCH/digest.pb.gz" -o "$SCRATCH/graph.svg"
	browse svg library "$SCRATCH/graph.svg" "$SCRATCH/digest.pb.gz"
}

@test "a long name shows its end, and the share and the way back stay in sight, deep down and in a narrow window" {
	draw <<-EOF
		shop;app;main;shop::checkout::detail::PriceTable<std::map<long, shop::Item>, std::less<long> >::recompute 10
		shop;app;main$(printf ';level%d' {1..150}) 30
		shop;app;main;rest 60
	EOF
	browse svg layout "$SCRATCH/graph.svg"
}

@test "every label has a contrast of 4.5 to 1, also on faded callers" {
	draw <<<'shop;app;[truncated];main;inner_[i];run_[j];read_[k];[sleep];[woken by];db;postgres;write 1000'
	browse svg contrast "$SCRATCH/graph.svg"
}

@test "in a difference, a helper that doubled under 30 callers stands out, with the amount, also inverted" {
	local side

	for side in 1 2; do
		{
			printf "shop;app;main;caller%d;helper ${side}0\n" {1..30}
			printf 'shop;app;main;caller%d 100\n' {1..97}
		} >"$SCRATCH/side$side"
	done
	"$CTRPROF" diff -q "$SCRATCH"/side[12] -o "$SCRATCH/graph.svg"
	browse svg difference "$SCRATCH/graph.svg"
}

# bats test_tags=full
@test "a flame graph of 100,000 distinct stacks is small, says what it merged, and zooms" {
	FLAME_COPY=$SCRATCH/large.svg "$ROOT/build/tests/unit/output" &>/dev/null
	grep -q 'merged into their callers' "$SCRATCH/large.svg"
	browse svg large "$SCRATCH/large.svg"
}

@test "with no script, the flame graph still has its header, legend, frames and tooltips" {
	"$CTRPROF" flame -q --cgroup "$PARENT" -d 500ms | sed '/^<script>/,/]]><\/script>/d' >"$SCRATCH/plain.svg"
	run -0 xmllint --xpath '//*[local-name() = "text" or local-name() = "title"]/text()' "$SCRATCH/plain.svg"
	[[ $output == "CPU time of cgroup $PARENT"*" at 99 Hz "*"% lost "*"% truncated"*native*inlined*kernel*interpreted*"half ("*"self "* ]]
}
