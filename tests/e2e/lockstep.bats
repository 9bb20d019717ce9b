#!/usr/bin/env bats
# A workload that runs by the clock is sampled all over its cycle, whatever the frequency.

load ../lib/helpers.sh
load ../lib/recorders.sh

CYCLE=';main;(on_tick|background)[; ]'

setup_file() {
	containers_begin
	private_recorders
	cp "$W/tick" "$SCRATCH/base/bin/"
	export OUT=$SCRATCH/out LOG=$SCRATCH/log
}

teardown() {
	[[ ! -e $SCRATCH/tick ]] || container_remove tick
}

teardown_file() {
	end_recorders
	containers_end
}

# sample_tick HZ SAMPLES
sample_tick() {
	profile_start tick folded -F "$1"
	wait_for_cpu $(($2 * 1050 / $1)) tick
	profile_stop
}

# check_cycle HZ MICROSECONDS POINTS: the workload spends a fifth of each such cycle in on_tick.
check_cycle() {
	local needed

	needed=$(samples_needed 20 $((20 + $3)))
	container_start tick tick "$2"
	sample_tick "$1" "$needed"
	sample_until "$needed" "$CYCLE" sample_tick "$1" "$needed"
	container_remove tick
	assert_sampled_percent 20 "$3" "$(samples ';main;on_tick[; ]')" "$(samples "$CYCLE")"
}

@test "a cycle as long as the sampling period gets its true shares" {
	check_cycle 1000 1000 8
}

# bats test_tags=full
@test "so does one of half or twice that length" {
	check_cycle 1000 500 8
	check_cycle 1000 2000 8
}

# bats test_tags=full
@test "so does one that a recorder counts while its daemon is dead" {
	local daemon

	start_recorder r --cgroup "$PARENT" --wait -F 1000
	container_start tick tick 1000
	eventually has_recorded r "$CYCLE" 20 # so its unwind tables are loaded
	"$CTRPROF" folded -q --attach r --drain >/dev/null
	daemon=$(daemon_of r)
	kill -KILL "$daemon"
	eventually is_gone "$daemon"
	wait_for_cpu 1000 tick
	start_recorder r
	wait_for_cpu 300 tick # a stack is known again only once it recurs
	eventually has_recorded r "$CYCLE" 1000
	assert_sampled_percent 20 8 "$(samples ';main;on_tick[; ]')" "$(samples "$CYCLE")"
}

# bats test_tags=full
@test "so do cycles in step with 100 Hz, and with the default of 99 Hz" {
	[[ -z ${IN_GUEST:-} ]] || skip "it takes 14 s of CPU time"
	raise_weight # cycles this long could keep step with the scheduler's slices, if it shared a CPU
	check_cycle 100 10000 8
	check_cycle 99 10101 8
}
