#!/usr/bin/env bats
# The interpreter unwinder is loaded during a run, and reached by a tail call, on every kernel.

load ../lib/helpers.sh
load ../lib/python.sh

setup_file() {
	containers_begin
}

assert_unwinder_verified() {
	assert_logged "$UNWINDER_LOADED"
	[[ $(uname -r) != 5.10.* ]] || return 0 # it does not say how many instructions that took
	[[ $(<"$LOG") =~ $UNWINDER_LOADED:[^0-9]*([0-9]+) ]] || fail "$(<"$LOG")" || return
	report "$(uname -r): ${BASH_REMATCH[1]} instructions verified"
	((BASH_REMATCH[1] > 0 && BASH_REMATCH[1] < 500000))
}

# brief FUNCTION: runs it in a container, and sets CHAIN to the pattern of its stack.
brief() {
	BASE=/ container_run "$1" /usr/bin/python3.11 -I -S "${SCRIPT%/*}/brief.py" "$1"
	CHAIN="$FROM_ENTRY<module> \\(brief\\.py\\)_\\[j\\];$1 \\(brief\\.py\\)"
}

# bats test_tags=core
@test "no unwinder is loaded until a Python runs, whose frames then show" {
	image native "$W/job-101"
	profile_start late folded
	container_run native job-101 600
	run -1 grep 'the unwinder of' "$LOG"
	brief spin
	profile_stop
	assert_some "${MAIN}outer;leaf_101[; ]" 100
	assert_share 99 "$CHAIN" ';spin \(' 300
	assert_share 100 "$CHAIN.*;squeeze " ';squeeze .*;deflate|^[^;]*;[^;]*;<module>.*;squeeze ' 20
	assert_unwinder_verified
}

@test "it unwinds waits too" {
	profile_start naps folded --off-cpu
	brief naps
	profile_stop
	assert_some "$CHAIN.*\\[sleep\\]" 750000
	assert_unwinder_verified
}
