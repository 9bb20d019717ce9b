#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # jq's variables, and those that `run` sets
# What --off-cpu and -e do beyond tests/e2e/waits.bats: things that do not depend on the kernel.

load ../lib/helpers.sh

setup_file() {
	containers_begin
	private_recorders
	cp "$W/waits" "$SCRATCH/base/bin/"
	container_start stuck waits deadlock 0
	eventually grep -q stuck "$SCRATCH/stuck/log"
	export OUT=$SCRATCH/out LOG=$SCRATCH/log
}

teardown_file() {
	end_recorders
	containers_end
}

# There are some 3,000 a second, of which under 990 are unwound. So the estimates rest on over 7,000 waits.
# bats test_tags=full
@test "waits that are too frequent to unwind add up to what the program measured itself" {
	local long short

	raise_weight # or a few long waits for a CPU would outweigh the rest
	profile_start blinks folded --off-cpu -F 99
	read -r long short < <(container_run blinks waits blinks 15000)
	profile_stop
	reset_weight
	assert_percent $(((200 * long / (long + short) + 1) / 2)) 4 "$(samples ';long_nap;')" "$(samples '_nap;')"
	assert_percent 100 12 "$(samples '_nap;')" $((long + short))
	assert_accounted
}

@test "a wait for the disk is [io]" {
	local file=$ROOT/build/written-through

	profile_start disk folded --off-cpu
	join_cgroup "$(mount_of pids)$PARENT/disk" "$W/waits" io 100 "$file"
	profile_stop
	rm "$file"
	assert_some "${MAIN}write_through;pwrite[0-9]*;.*\[io\]$END" 1000
}

@test "threads that do not fit are counted as lost" {
	container_start crowd waits crowd 40
	eventually grep -q waiting "$SCRATCH/crowd/log"
	"$CTRPROF" folded -v --cgroup "$PARENT/$(id_of crowd)" --off-cpu -d 300ms --tune threads=8 >"$OUT" 2>"$LOG"
	container_remove crowd
	assert_logged "raise --tune threads"
	assert_percent 78 2 "$(samples '\[lost\]')" "$(samples)" # 9 fit
	assert_accounted 1
}

@test "a recorder of waits has a deadlock in every interval, and after its daemon's death" {
	local daemon

	start_recorder r --cgroup "$PARENT/$(id_of stuck)" --off-cpu
	"$CTRPROF" folded -q --attach r --drain >/dev/null
	sleep 0.5
	"$CTRPROF" folded --attach r --drain >"$OUT" 2>"$LOG"
	assert_some ';left_then_right;take_both;.*\[sleep\]' 500000
	daemon=$(daemon_of r)
	kill -KILL "$daemon"
	eventually is_gone "$daemon"
	sleep 0.5
	start_recorder r
	sleep 0.5
	"$CTRPROF" folded -v --attach r --off-cpu >"$OUT" 2>"$LOG"
	assert_some ';\[lost\]' 1000000
	assert_some ';left_then_right;take_both;.*\[sleep\]' 500000
	assert_accounted
}

@test "recorded waits read the same from pprof and from folded text, in go tool pprof, and mix with nothing else" {
	cd "$SCRATCH"
	"$CTRPROF" record -q --cgroup "$PARENT" --off-cpu -d 200ms -o waits.pb.gz
	"$CTRPROF" folded -q -i waits.pb.gz -o waits.txt
	"$CTRPROF" folded -q -i waits.txt --off-cpu | cmp - waits.txt
	"$CTRPROF" flame -q -i waits.pb.gz | grep -q '>Time off the CPU of .*'
	run -0 go_pprof -top waits.pb.gz
	[[ $output == *"Type: off-cpu"*"ms "*"100% "*"[sleep]"* ]]
	run -0 "$CTRPROF" diff waits.pb.gz waits.pb.gz
	assert_has "$output" "one thread's time"

	run -1 "$CTRPROF" folded -i waits.pb.gz -i "$ROOT/tests/formats/version-1.pb.gz"
	assert_has "$output" "cannot go together"
	run -1 "$CTRPROF" diff waits.pb.gz "$ROOT/tests/formats/version-1.pb.gz"
	run -1 "$CTRPROF" folded --off-cpu -i "$ROOT/tests/formats/version-1.pb.gz"
	assert_has "$output" "counts cpu-clock, not off-cpu"
}

@test "-e page-faults counts every fault while they are few, and estimates a burst" {
	profile_start faults folded -e page-faults
	container_run few waits faults 500
	container_run burst waits faults 200000
	profile_stop
	(($(samples ";touch_pages$END" "^$(group_of few);") / 10 == 50))
	assert_percent 100 5 "$(samples ';touch_pages' "^$(group_of burst);")" 200000
	assert_logged " page-faults in "
	assert_accounted
}

@test "an event that the machine lacks, or that does not exist, gets a clear message" {
	run "$CTRPROF" folded --cgroup "$PARENT" -e cycles -d 100ms
	if "$CTRPROF" doctor | grep -q ' events .* cycles '; then
		((status == 0))
	else
		((status == 1))
		assert_has "$output" "no hardware counter that can sample cycles"
	fi
	run -2 "$CTRPROF" folded -e cyles
	assert_has "$output" "near match: cycles"
	run -2 "$CTRPROF" folded -e cycles --off-cpu
}
