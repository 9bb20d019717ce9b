#!/usr/bin/env bats
# A build from a git clone, with the newer compiler for both halves.

load ../lib/helpers.sh

setup_file() {
	containers_begin
}

@test "a clone builds with clang-19, installs, and does its main job once the clone is gone" {
	git -c "safe.directory=*" clone --quiet "$ROOT" "$SCRATCH/clone"
	make -s -C "$SCRATCH/clone" -j"$(nproc)" CC=clang-19 CLANG=clang-19 WERROR=1 PREFIX="$SCRATCH/prefix" install
	rm -r "$SCRATCH/clone"
	cd /
	CTRPROF=$SCRATCH/prefix/bin/ctrprof
	image job "$W/job-101"
	profile_start job folded
	container_run job job-101 200
	BASE=/ container_run python /usr/bin/python3.11 "$ROOT/tests/workloads/scripts/chains.py" in_libc 0.3
	profile_stop
	assert_some "${MAIN}outer;leaf_101" 150
	assert_some ';until_done \(chains.py\)' 200
	"$CTRPROF" folded --off-cpu -- "$W/waits" sleeps 5 >"$OUT" 2>"$LOG"
	assert_some "${MAIN}sleeps;.*\[sleep\]" 150000
}
