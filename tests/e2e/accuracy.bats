#!/usr/bin/env bats
# shellcheck disable=SC2016 # jq's variables
# Samples agree with what ran, and every one is accounted for.

load ../lib/helpers.sh

setup_file() {
	containers_begin
}

@test "a 50/30/20 split is right within 3 points, and samples agree with the cgroup's CPU time within 5%" {
	local all used share

	image split "$W/work"
	container_start split sh -c 'busybox mkfifo /go; read x </go; work split 5000; echo done; read x </go'
	eventually test -p "$SCRATCH/split/rootfs/go"
	profile_start split folded
	used=$(cpu_used "$PARENT")
	echo >"$SCRATCH/split/rootfs/go"
	eventually grep -q "done" "$SCRATCH/split/log"
	used=$(($(cpu_used "$PARENT") - used))
	profile_stop
	container_remove split

	all=$(samples "^$(group_of split);")
	for share in half:50 three_tenths:30 fifth:20; do
		assert_percent "${share#*:}" 3 "$(samples "${MAIN}split;${share%:*}[; ]")" "$all"
	done
	report "$all samples of 1001 us for $used us of CPU time"
	((all * 1001 >= used * 95 / 100 && all * 1001 <= used * 105 / 100))
}

@test "with thousands of distinct stacks, reported + lost = taken" {
	local rate=9999

	[[ -z ${IN_GUEST:-} ]] || rate=1999 # an emulated sample takes too long for more
	image many "$W/work"
	profile_start many folded -F "$rate"
	container_run many work distinct 3000
	profile_stop
	report "$(wc -l <"$OUT") distinct stacks"
	(($(wc -l <"$OUT") >= rate * 2))
	assert_accounted
	assert_share 99 "${MAIN}distinct;" ';work;.*;(north|east|south|west)'
}

@test "what does not fit in tiny maps is counted as lost, for its container" {
	image tiny "$W/work"
	profile_start tiny folded --tune counts=32 --tune ring-kib=16
	container_run tiny work distinct 1000
	profile_stop
	assert_some "^$(group_of tiny);\[lost\]$END" 100
	assert_some "${MAIN}distinct;"
	assert_accounted
	assert_logged "samples were lost because"
}

@test "while ctrprof is stopped the kernel counts on, and afterwards it recovers" {
	image nap "$W/work"
	image later "$W/job-101"
	profile_start nap folded --tune ring-kib=128 --tune sideband-kib=8
	kill -STOP "$PROFILER"
	container_run nap sh -c 'work forks 150; work distinct 700'
	kill -CONT "$PROFILER"
	container_run later job-101 2000
	profile_stop
	assert_some "^$(group_of nap);" 600
	assert_share 90 "${MAIN}outer;leaf_101" ';job-101;.*(outer|leaf|truncated)'
	assert_logged "sideband records were lost"
	assert_accounted
}

@test "top reports a CPU limit and the throttling under it" {
	image limited "$W/job-bfd"
	RESOURCES='"cpu": {"quota": 20000, "period": 100000}' container_start limited job-bfd 600000
	profile_start limited top --json
	sleep 4
	profile_stop
	container_remove limited
	assert_json 'length == 1 and (.[0] | .cpu_limit == 0.2 and .throttled_percent > 50 and .throttled_seconds > 0 and
		.cpu_percent > 10 and .cpu_percent < 30 and .samples + .lost == .taken and .functions[0].name == "leaf")'
}
