#!/usr/bin/env bats
# shellcheck disable=SC2154 # `run` sets $stderr
# How selectors are read, and what they say when they match nothing.

load ../lib/helpers.sh

setup_file() {
	containers_begin
	container_start alpha busybox sleep 6000
	container_start beta busybox sleep 6000
}

@test "--cgroup takes a path with its mount point before it, or /... after it" {
	local path

	for path in "$(mount_of cpu)$PARENT/$(id_of beta)/" "$PARENT/$(id_of beta)/..."; do
		run -0 "$CTRPROF" ps --cgroup "$path"
		((${#lines[@]} == 2))
		[[ ${lines[1]} == "$(group_of beta) "* ]]
	done
}

@test "a selector that matches nothing is an error with near matches" {
	run -1 "$CTRPROF" folded --cgroup "${PARENT}x"
	assert_has "$output" "near match: $PARENT"
	assert_has "$output" "--wait"
	run -1 "$CTRPROF" folded --cgroup "$PARENT" --container 616c7068ff
	assert_has "$output" "near match: $(group_of alpha)"
	run -1 "$CTRPROF" folded --cgroup "$PARENT" --ns pid:7
	assert_has "$output" "no process is in the namespace"
	run -1 "$CTRPROF" folded --cgroup "$PARENT" --pid 4194305
	assert_has "$output" "no process matches"
	run -1 "$CTRPROF" folded --cgroup "$PARENT" --pid "$(pid_of alpha)" --container "$(group_of beta)"
	assert_has "$output" "nothing matches all of them"
}

@test "an empty cgroup is a match, and a run with no samples says so" {
	mkdir "$(mount_of cpu)$PARENT/empty"
	run -0 --separate-stderr "$CTRPROF" folded --cgroup "$PARENT/empty" -d 100ms
	[[ -z $output ]]
	assert_has "$stderr" "no samples"
}
