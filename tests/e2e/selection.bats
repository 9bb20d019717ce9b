#!/usr/bin/env bats
# shellcheck disable=SC2016 # jq's variables
# ps, and choosing among containers that already run.

load ../lib/helpers.sh

setup_file() {
	containers_begin
	image alpha "$W/job-101"
	image beta "$W/job-102"
	RESOURCES='"cpu": {"quota": 30000, "period": 100000}' container_start alpha job-101 600000
	RESOURCES='"cpu": {"quota": 30000, "period": 100000}' container_start beta job-102 600000
	container_start idle busybox sleep 6000
	raise_weight
	export OUT=$SCRATCH/out LOG=$SCRATCH/log
}

# take COMMAND [OPTION...]: a short run, within the test's cgroup. Without --wait, a selector must match at once.
take() {
	: >"$LOG"
	until_test_ends "$CTRPROF" "$1" -v --cgroup "$PARENT" -F 499 -d 0 "${@:2}" >"$OUT" 2>"$LOG" &
	export PROFILER=$!
	eventually has_started
	wait_for_cpu 120 alpha beta
	profile_stop
}

assert_only() {
	assert_share 100 "^$(group_of "$1");" .
}

# namespaces_of NAME: as /proc shows them, in the form of ctrprof's JSON.
namespaces_of() {
	local type namespaces=""

	for type in cgroup ipc mnt net pid time user uts; do
		namespaces+="${namespaces:+,}$(stat -L -c "\"$type\": {\"dev\": %d, \"ino\": %i}" "/proc/$(pid_of "$1")/ns/$type")"
	done
	echo "{$namespaces}"
}

@test "ps lists idle containers too, with their cgroup ids and all eight namespaces" {
	"$CTRPROF" ps --cgroup "$PARENT" --json >"$OUT" 2>"$LOG"
	assert_json '[.[].name] == [$alpha[:12], $beta, $idle] and (.[0] | .id == $alpha and .cgroup == $parent + "/" + $alpha and
		.namespaces == $ns and .pod == null and (.cgroup_id | IN($ids[])))' \
		--arg alpha "$(id_of alpha)" --arg beta "$(group_of beta)" --arg idle "$(group_of idle)" --arg parent "$PARENT" \
		--argjson ns "$(namespaces_of alpha)" \
		--slurpfile ids <(for mount in $(cgroup_mounts); do stat -c %i "$mount$PARENT/$(id_of alpha)"; done)

	run -0 "$CTRPROF" ps --cgroup "$PARENT"
	[[ ${lines[0]} == NAME*CGROUP && ${lines[3]} == "$(group_of idle) "*"$PARENT/$(id_of idle)" ]]
}

# bats test_tags=core
@test "the sampler reads the same eight namespaces as /proc shows, and top lists the idle container last" {
	take top --json
	assert_json '(.[] | select(.id == $id) | .namespaces == $ns and .samples > 20 and .functions[0].name == "leaf_101" and
		(.functions[] | select(.name == "main") | .self_percent == 0 and .total_percent > 90)) and
		length == 3 and .[2].samples == 0' --arg id "$(id_of alpha)" --argjson ns "$(namespaces_of alpha)"
}

@test "top prints one table when its output is no terminal" {
	take top --sort name -n 2
	mapfile -t table <"$OUT"
	((${#table[@]} == 3))
	[[ ${table[0]} == CONTAINER*CPU%* && ${table[1]} == "$(group_of alpha) "*" 30% "*leaf_101 && ${table[2]} == *leaf_102 ]]
}

@test "--container takes the start of an id" {
	take folded --container "$(group_of beta | head -c 6)"
	assert_only beta
}

@test "--ns takes a namespace by device and inode" {
	take folded --ns "net:$(stat -L -c %d:%i "/proc/$(pid_of alpha)/ns/net")"
	assert_only alpha
}

@test "repeating --pid widens, and --exclude narrows" {
	take folded --pid "$(pid_of alpha)" --pid "$(pid_of beta)" --exclude "$(group_of alpha | head -c 4)*"
	assert_only beta
}
