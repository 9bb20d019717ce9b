#!/usr/bin/env bats
# shellcheck disable=SC2016 # jq's variables
# Samples agree with what ran, and every one is accounted for.

load ../lib/helpers.sh

setup_file() {
	containers_begin
}

# bats test_tags=core
@test "a 50/30/20 split is right within 3 points, and samples agree with the cgroup's CPU time within 5%" {
	local all used stolen share

	image split "$W/work"
	container_start split sh -c 'busybox mkfifo /go; read x </go; work split 4000; echo done; read x </go'
	eventually test -p "$SCRATCH/split/rootfs/go"
	profile_start split folded -F 1999
	used=$(cpu_used "$PARENT") stolen=$(stolen_us)
	echo >"$SCRATCH/split/rootfs/go"
	eventually grep -q "done" "$SCRATCH/split/log"
	used=$(($(cpu_used "$PARENT") - used)) stolen=$(stolen_us "$stolen")
	profile_stop
	container_remove split

	all=$(samples "^$(group_of split);")
	for share in half:50 three_tenths:30 fifth:20; do
		assert_sampled_percent "${share#*:}" 3 "$(samples "${MAIN}split;${share%:*}[; ]")" "$all"
	done
	report "$all samples of 500 us for $used us of CPU time, with $stolen us stolen"
	((all * 500 >= used * 95 / 100 && all * 500 <= (used + stolen) * 105 / 100))
}

# bats test_tags=full
@test "with thousands of distinct stacks, reported + lost = taken" {
	local rate=9999

	[[ -z ${IN_GUEST:-} ]] || rate=1999 # an emulated sample takes too long for more
	image many "$W/work"
	profile_start many folded -F "$rate"
	# Other work comes first: at this rate, a slow disk's first reads outlast the room for copied stacks.
	container_run many sh -c 'work split 1000; work distinct 3000'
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
	assert_accounted 100
	assert_logged "samples were lost because"
}

@test "waits that do not fit are counted as lost too, and reported + lost is still all of their time" {
	local long short

	profile_start naps folded --off-cpu --tune counts=1 --tune threads=1
	kill -STOP "$PROFILER" # so nothing drains the map, which has room for two kinds of wait
	join_cgroup "$(mount_of cpu)$PARENT/naps" "$W/waits" sleeps 20 >"$SCRATCH/slept"
	kill -CONT "$PROFILER"
	profile_stop
	read -r long short <"$SCRATCH/slept"
	report "$(grep -o 'taken .*' "$LOG")"
	assert_accounted 1
	assert_some "^$PARENT/naps;\[lost\]$END"
	assert_some "^$PARENT/naps;(sh|waits);" # whichever waits came first are reported
	assert_some "^$PARENT/naps;" $(((long + short) * 95 / 100))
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
	raise_weight
	profile_start limited top --json
	wait_for_cpu 600 limited
	profile_stop
	container_remove limited
	reset_weight
	assert_json 'length == 1 and (.[0] | .cpu_limit == 0.2 and .throttled_percent > 50 and .throttled_seconds > 0 and
		.cpu_percent > 10 and .cpu_percent < 30 and .samples + .lost == .taken and .functions[0].name == "leaf")'
}
