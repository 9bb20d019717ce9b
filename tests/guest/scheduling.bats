#!/usr/bin/env bats
# Time in the run queue, for tasks of each scheduling class. Only ever run in a guest.

load ../lib/helpers.sh

setup_file() {
	[[ -n ${IN_GUEST:-} ]] || fail "these tests change the machine: run them through tools/guest"
	containers_begin
}

teardown() {
	[[ ! -d $(mount_of cpu)$PARENT ]] || remove_cgroup "$(mount_of cpu)$PARENT"
}

# spin NAME [WRAPPER...]: a process that is always ready to run, in a cgroup of that name.
spin() {
	join_cgroup "$(mount_of cpu)$PARENT/$1" "${@:2}" "$W/waits" spinners 1 >/dev/null 3>&- &
	disown
	eventually grep -qs . "$(mount_of cpu)$PARENT/$1/cgroup.procs"
}

# The test and ctrprof keep to the first CPU, so the spinners have the second to themselves.
take_top() {
	taskset -p 1 $BASHPID >/dev/null
	profile_start "$1" top --json -F 499
	wait_for_cpu 3000
	profile_stop
}

# Of two spinners on one CPU, each waits for as long as the other runs.
assert_each_waits_for_the_other() {
	report "$(jq -c 'map([.taken, .runqueue_seconds])' "$OUT")"
	assert_json 'length == 2 and all(.taken > 300) and
		(.[0].runqueue_seconds * 499 / .[1].taken - 1 | fabs) < 0.1 and
		(.[1].runqueue_seconds * 499 / .[0].taken - 1 | fabs) < 0.1'
}

@test "real-time tasks' time in the run queue is counted, at any priority" {
	spin one taskset 2 chrt --rr 50
	spin two taskset 2 chrt --rr 50
	take_top real-time
	assert_each_waits_for_the_other
}

@test "a deadline task's is unknown, and not 0, also in a recording" {
	spin fair
	spin deadline chrt --deadline --sched-runtime 2000000 --sched-period 10000000 --reset-on-fork 0
	profile_start deadline record -F 499
	wait_for_cpu 1500
	profile_stop
	"$CTRPROF" top -q --json -i "$OUT" >"$OUT.json"
	OUT=$OUT.json assert_json 'sort_by(.name) | map(.runqueue_seconds | type) == ["null", "number"]'
}

# bats test_tags=since-6_12
@test "sched_ext tasks' is counted" {
	bpftool struct_ops register "$W/scheduler.bpf.o"
	[[ $(</sys/kernel/sched_ext/state) == enabled ]]
	spin one taskset 2
	spin two taskset 2
	take_top ext
	[[ $(</sys/kernel/sched_ext/state) == enabled ]]
	bpftool struct_ops unregister name scheduler
	assert_each_waits_for_the_other
}
