#!/usr/bin/env bats
# The report page, in a real browser.

load ../lib/helpers.sh
load ../lib/pages.sh

# job NAME PROGRAM: runs it for a while, and prints a range of time that lies within that.
job() {
	local start

	image "$1" "$W/$2"
	container_start "$1" "$2" 6000000
	start=$EPOCHREALTIME
	wait_for_cpu 600 "$1"
	echo "$start $EPOCHREALTIME"
	container_remove "$1"
}

setup_file() {
	containers_begin
	export RECORDING=$SCRATCH/recording.pb.gz PAGE=$SCRATCH/report.html FIRST SECOND
	cp "$W"/{work,waits,leak} "$SCRATCH/base/bin/"
	container_start stuck waits deadlock 0
	eventually grep -q stuck "$SCRATCH/stuck/log"
	profile_start all record --wall --wakers --memory
	# By itself, work holds so few pages that none may be sampled.
	RESOURCES='"cpu": {"quota": 40000, "period": 100000}' container_start alpha sh -c 'leak anon=4 & exec work split 6000000'
	eventually grep -q ready "$SCRATCH/alpha/log"
	FIRST=$(job first job-102)
	sleep 0.2
	SECOND=$(job second job-103)
	profile_stop
	container_remove alpha
	container_remove stuck
	mv "$OUT" "$RECORDING"
	"$CTRPROF" report -q -i "$RECORDING" -o "$PAGE"
}

@test "every share on the page is folded's, for each kind, range and container" {
	browse report shares "$PAGE" "$RECORDING" "$(group_of alpha)"
}

@test "a drag selects its time, two ranges compare as in diff, and the heat map shows when a match ran" {
	browse report ranges "$PAGE" "$RECORDING" "$FIRST" "$SECOND"
}

@test "a finding leads to its stack, and Back, Forward and a link restore each view" {
	browse report history "$PAGE"
}

@test "the page works by keyboard, in a narrow window and in the dark" {
	browse report keys "$PAGE"
}

@test "names stay text, and pasted ones match as they stand" {
	web_stacks >"$SCRATCH/web.txt"
	"$CTRPROF" report -q -i "$SCRATCH/web.txt" -o "$SCRATCH/web.html"
	browse report names "$SCRATCH/web.html" "$SCRATCH/web.txt"
}

@test "with too many stacks the page says what it leaves out, and frames and self shares stay exact" {
	"$ROOT/build/make_store" "$SCRATCH/stores" 100 1200 100
	"$CTRPROF" report -q --attach busy --dir "$SCRATCH/stores" -o "$SCRATCH/busy.html"
	browse report rare "$SCRATCH/busy.html" --attach busy --dir "$SCRATCH/stores"
}

@test "a live report has all three kinds, and one of nothing is still a page" {
	run -0 "$CTRPROF" report -o "$SCRATCH/live.html" -- "$W/job-102" 200
	assert_has "$output" "of threads' time"
	browse report kinds "$SCRATCH/live.html" 'CPU time,Time off the CPU,Memory'
	"$CTRPROF" report -q -i /dev/null -o "$SCRATCH/empty.html"
	browse report kinds "$SCRATCH/empty.html" 'CPU time'
}
