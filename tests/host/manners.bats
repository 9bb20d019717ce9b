#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # inner shells' variables, and those that `run` sets
# Files, pipes, usage errors and other profilers.

load ../lib/helpers.sh

setup_file() {
	containers_begin
	mkdir "$(mount_of cpu)$PARENT"
	export OUT=$SCRATCH/out LOG=$SCRATCH/log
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

@test "a file that is a mount point is refused before sampling" {
	touch "$SCRATCH/source" "$SCRATCH/mounted"
	mount --bind "$SCRATCH/source" "$SCRATCH/mounted"
	run -1 "$CTRPROF" folded --cgroup "$PARENT" -d 0 -o "$SCRATCH/mounted"
	assert_has "$output" "mount its directory"
}

@test "doctor points out sandboxed pods, by the names of their processes" {
	join_cgroup "$(mount_of cpu)$PARENT/sandbox" bash -c 'exec -a runsc-sandbox sleep 600' 3>&- &
	eventually pgrep --full '^runsc-sandbox 600'
	run -0 "$CTRPROF" doctor
	assert_has "$output" "1 gVisor and 0 Kata pods"
}
