#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # inner shells' variables, and those that `run` sets
# `-- COMMAND`, and the manners of every run.

load ../lib/helpers.sh

setup_file() {
	containers_begin
	mkdir "$(mount_of cpu)$PARENT"
	export OUT=$SCRATCH/out LOG=$SCRATCH/log
}

@test "a command and its children are profiled, its status is kept, and its cgroup is removed" {
	local status=0 cgroup mount

	"$CTRPROF" folded -F 999 -- sh -c 'echo chatter; "$0" 200; sleep 600 >&- 2>&- & echo $! >"$1"; exit 7' \
		"$W/job-101" "$SCRATCH/orphan" >"$OUT" 2>"$LOG" 3>&- || status=$?
	kill "$(<"$SCRATCH/orphan")" # it was left to run
	((status == 7))
	assert_some "${MAIN}outer;leaf_101[; ]" 150
	assert_none chatter
	assert_logged chatter
	[[ $(<"$LOG") =~ [0-9]+\ samples\ in\ .*\ 0\ lost\;\ .*%\ of\ stacks\ whole,\ .*%\ of\ frames\ named ]]
	LC_ALL=C sort -c "$OUT"
	cgroup=$(head -n 1 "$OUT" | cut -d ';' -f 1)
	for mount in $(cgroup_mounts); do
		[[ $cgroup == /*ctrprof-* && ! -e $mount$cgroup ]]
	done
}

@test "a command that cannot run exits 127, and one that only asks a daemon is pointed out" {
	run -127 "$CTRPROF" folded -- "$SCRATCH/docker" run
	assert_has "$output" "cannot run $SCRATCH/docker"
	assert_has "$output" "--container NAME --wait"
}

@test "SIGTERM is passed on to a command, whose profile is still written" {
	local status=0

	"$CTRPROF" flame -o "$SCRATCH/term.svg" -- sh -c 'touch "$0"; exec "$1" 600000' "$SCRATCH/up" "$W/job-101" 2>"$LOG" 3>&- &
	eventually test -e "$SCRATCH/up"
	sleep 1
	kill -TERM $!
	wait $! || status=$?
	((status == 143))
	grep -q '<title>leaf_101 ' "$SCRATCH/term.svg"
}

@test "a bad -o fails before sampling, and a killed run leaves the old file and nothing else" {
	run -1 "$CTRPROF" folded --cgroup "$PARENT" -d 0 -o "$SCRATCH/nowhere/out"
	assert_has "$output" "cannot write to $SCRATCH/nowhere/out: No such file"
	run -1 "$CTRPROF" folded --cgroup "$PARENT" -d 0 -o "$SCRATCH"

	mkdir "$SCRATCH/kept"
	echo old >"$SCRATCH/kept/out"
	profile_start killed folded -o "$SCRATCH/kept/out"
	kill -KILL "$PROFILER"
	wait "$PROFILER" || true
	[[ $(<"$SCRATCH/kept/out") == old && $(ls -A "$SCRATCH/kept") == out ]]
}

@test "a full disk is an error, a closed pipe is not, and -q is silent" {
	run -1 "$CTRPROF" flame --cgroup "$PARENT" -d 10ms -o /dev/full
	assert_has "$output" "No space left"
	run -0 bash -o pipefail -c '"$0" flame -q --cgroup "$1" -d 10ms | true' "$CTRPROF" "$PARENT"
	[[ -z $output ]]
}

@test "wrong usage exits 2 and says what is right" {
	run -2 "$CTRPROF" flam
	assert_has "$output" "near match: flame"
	run -2 "$CTRPROF" folded --cgrop /x
	assert_has "$output" "near match: --cgroup"
	run -2 "$CTRPROF" folded -d soon
	assert_has "$output" "500ms"
	run -2 "$CTRPROF" folded --pid 1 -- true
	run -0 "$CTRPROF" top --help
	assert_has "$output" "Examples:"
	run -0 "$CTRPROF" --version
	[[ $output =~ ^ctrprof\ [0-9.]+$ ]]
}
