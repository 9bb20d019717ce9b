#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # inner shells' variables, and those that `run` sets
# `-- COMMAND`.

load ../lib/helpers.sh

setup_file() {
	containers_begin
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
	[[ $(<"$LOG") =~ [0-9]+\ samples\ in\ .*\ 0\ lost\;\ .*%\ of\ stacks\ complete,\ .*%\ of\ frames\ named ]]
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

	until_test_ends "$CTRPROF" flame -o "$SCRATCH/term.svg" -- sh -c 'echo $$ >"$0"; exec "$1" 60000' "$SCRATCH/up" "$W/job-101" 2>"$LOG" &
	eventually test -s "$SCRATCH/up"
	eventually process_has_used "$(<"$SCRATCH/up")" 300
	kill -TERM $!
	wait $! || status=$?
	((status == 143))
	grep -q '<title>leaf_101 ' "$SCRATCH/term.svg"
}
