#!/usr/bin/env bats
# shellcheck disable=SC2030,SC2031 # each test may point OUT at a file of its own
# shellcheck disable=SC2016 # jq's variables
# Time off the CPU, and the reasons for it. Counts here are microseconds of wall-clock time,
# so a sleep gives a known amount of them.

load ../lib/helpers.sh

setup_file() {
	containers_begin
	cp "$W/waits" "$SCRATCH/base/bin/"
}

teardown() {
	stop_containers
}

# outlast_start SECONDS: longer in a guest, where ctrprof's own start takes half a second of the only CPU.
outlast_start() {
	sleep $((IN_GUEST ? 3 * $1 : $1))
}

LIMITED='"cpu": {"quota": 20000, "period": 100000}'

# bats test_tags=core
@test "sleeps of 30 and 10 ms split 75/25 within 3 points" {
	local long short

	profile_start sleeps folded --off-cpu
	container_run sleeps waits sleeps 40 >"$SCRATCH/slept"
	profile_stop
	read -r long short <"$SCRATCH/slept"
	# An emulated timer may add some ms to each sleep, so the workload's own clock is the truth there.
	# That clock includes the wait for a CPU after each sleep.
	assert_percent $(((200 * long / (long + short) + 1) / 2)) 2 "$(samples ';long_nap;')" "$(samples '_nap;')"
	[[ -n ${IN_GUEST:-} ]] || assert_percent 75 3 "$(samples ';long_nap;.*\[sleep\]')" "$(samples '_nap;.*\[sleep\]')"
	assert_share 99 "${MAIN}sleeps;nap_in_turn;[a-z]*_nap;usleep;.*nanosleep.*_\[k\];\[sleep\]$END" '_nap;.*\[sleep\]' 1500000
	assert_none 'bpf_|traceiter'
	assert_accounted
}

@test "a deadlock that began before ctrprof shows, with both its stacks, for the whole run" {
	container_start stuck waits deadlock 0
	eventually grep -q stuck "$SCRATCH/stuck/log"
	profile_start stuck record --off-cpu
	sleep 1
	profile_stop
	container_remove stuck
	"$CTRPROF" top -q --json -i "$OUT" >"$OUT.json"
	"$CTRPROF" folded -q -i "$OUT" >"$OUT.folded"
	OUT=$OUT.folded
	assert_some "${MAIN}deadlock;right_then_left;take_both;.*futex.*\[sleep\]$END" 1000000
	assert_some ";left_then_right;take_both;.*futex.*\[sleep\]$END" 1000000
	assert_percent 50 1 "$(samples left_then_right)" "$(samples)"
	assert_complete 100 .
	OUT=${OUT%folded}json assert_json '.[0] | .event == "off-cpu" and .cpu_percent == null and .off_cpu_seconds.sleep > 2'
}

@test "a spinner that is limited to 20% is throttled for 80% of the time, as cpu.stat and top say too" {
	local before after stolen throttled

	RESOURCES=$LIMITED container_start limited busybox taskset 1 waits spinners 1
	raise_weight
	stolen=$(stolen_us)
	profile_start limited record --off-cpu
	before=$(throttled_us "$PARENT/$(id_of limited)")
	sleep 6
	after=$(throttled_us "$PARENT/$(id_of limited)")
	profile_stop
	stolen=$(stolen_us "$stolen")
	container_remove limited
	reset_weight
	"$CTRPROF" top -q --json -i "$OUT" >"$OUT.json"
	"$CTRPROF" folded -i "$OUT" >"$OUT.folded" 2>"$LOG"
	OUT=$OUT.folded
	throttled=$(samples "${MAIN}spinners;spin;.*\[throttled\]$END")
	report "throttled for $throttled of $(run_us) us, with $stolen us stolen"
	# Stolen time does not count toward the limit, so it comes out of the throttled part.
	((throttled + stolen >= $(run_us) * 75 / 100 && throttled <= $(run_us) * 85 / 100))
	OUT=${OUT%folded}json assert_json '.[0] | .cpu_limit == 0.2 and .throttled_percent > 90 and
		(.throttled_seconds / .off_cpu_seconds.throttled - 1 | fabs) < 0.06 and
		.throttled_seconds >= $seen / 1e6 - 0.01 and .throttled_seconds < $seen / 1e6 + $wall / 1e6 - 5.8' \
		--argjson seen $((after - before)) --argjson wall "$(run_us)"
}

@test "threads that are queued when their sibling uses up the limit are throttled too" {
	RESOURCES=$LIMITED container_start siblings waits spinners 4
	raise_weight
	profile_start siblings folded --off-cpu
	sleep 2
	profile_stop
	container_remove siblings
	reset_weight
	assert_share 70 '\[throttled\]' ';spin;' 6000000
}

# assert_queued FIRST SECOND: each is half the run, or more if others on this machine want that CPU.
assert_queued() {
	report "queued for $1 and $2 of $(run_us) us"
	assert_percent 50 4 "$1" $(($1 + $2))
	if [[ -n ${IN_GUEST:-} ]]; then
		assert_percent 100 15 $(($1 + $2)) "$(run_us)"
	else
		(($1 + $2 >= $(run_us) * 9 / 10 && $1 + $2 <= $(run_us) * 3 / 2))
	fi
}

@test "two containers on one CPU each wait for half the time, with --off-cpu and in top" {
	local name waited=()

	for name in one two; do
		container_start "$name" busybox taskset 1 waits spinners 1
	done
	[[ -n ${IN_GUEST:-} ]] || raise_weight
	profile_start pair folded --off-cpu
	outlast_start 3
	profile_stop
	for name in one two; do
		waited+=("$(samples "^$(group_of "$name");.*;spinners;spin;.*\[runqueue\]$END")")
	done
	assert_queued "${waited[@]}"
	assert_none '\[throttled\]'

	profile_start pair top --json
	outlast_start 3
	profile_stop
	container_remove one
	container_remove two
	reset_weight
	mapfile -t waited < <(jq '.[].runqueue_seconds * 1e6 | round' "$OUT")
	assert_queued "${waited[@]}"
}

@test "with --wall, each thread's CPU time and waits add up to its life within 3%" {
	container_start busy waits fidgets 2
	OUT=$SCRATCH/wall.out LOG=$SCRATCH/wall.log
	"$CTRPROF" record -q --wall -d 5 --cgroup "$PARENT" -o "$SCRATCH/wall.pb.gz" 2>"$LOG"
	container_remove busy
	"$CTRPROF" top -q --json --wall --by thread -i "$SCRATCH/wall.pb.gz" >"$OUT"
	report "$(jq -c 'map(.taken / .life_seconds / 1e6)' "$OUT") of each thread's life"
	assert_json 'length == 2 and all(.[]; (.taken / .life_seconds / 1e6 - 1 | fabs) < 0.03 and .tid > 0 and .command == "waits fidgets 2")'

	"$CTRPROF" folded -v --wall -i "$SCRATCH/wall.pb.gz" >"$OUT" 2>"$LOG"
	assert_some ";fidget;.*\[cpu\]$END" 100000
	assert_some ";fidget;usleep;.*\[sleep\]$END" 100000
	assert_accounted
	# CPU time is the default, in samples.
	"$CTRPROF" folded -v -i "$SCRATCH/wall.pb.gz" >"$OUT" 2>"$LOG"
	assert_none '\[(cpu|sleep)\]'
	assert_accounted
}

@test "a long wait among thousands of short ones is never sampled away, and is one stack" {
	profile_start hiccups record --off-cpu -F 19
	container_run hiccups waits hiccups 5
	profile_stop
	mv "$OUT" "$OUT.pb.gz"
	"$CTRPROF" top -q --json --min-wait 250ms -i "$OUT.pb.gz" >"$OUT"
	assert_json 'map(.functions[] | select(.name == "rare_nap"))[0] | .waits == 5 and .longest_wait_seconds >= 0.3'
	"$CTRPROF" folded -i "$OUT.pb.gz" >"$OUT" 2>"$LOG"
	assert_some ';rare_nap;.*\[sleep\]' 1500000
	(($(grep -c ';rare_nap;.*\[sleep\]' "$OUT") == 1))
}

@test "a wait that was in progress at the start has the same stack as later ones" {
	container_start slow sh -c 'busybox sleep 600; while :; do busybox sleep 0.3; done'
	eventually pgrep --parent "$(pid_of slow)" --runstates S --full 'sleep 600'
	profile_start slow folded --off-cpu --min-wait 20ms
	sleep 1
	kill "$(pgrep --parent "$(pid_of slow)")"
	sleep 1
	profile_stop
	container_remove slow
	assert_some ';busybox;.*nanosleep.*\[sleep\]' 1500000
	(($(grep -cE ';busybox;.*nanosleep.*\[sleep\]' "$OUT") == 1)) || fail "$(show_stacks nanosleep)"
	assert_none ';(__)?schedule_'
}

# bats test_tags=core
@test "--wakers shows a waker's stack in a container outside the selection, and a timer" {
	mkfifo "$SCRATCH/base/pipe"
	container_prepare reader waits consume 0 /pipe
	container_prepare writer waits produce 20 /pipe
	mount --bind "$SCRATCH/base/pipe" "$SCRATCH/reader/rootfs/pipe"
	mount --bind "$SCRATCH/base/pipe" "$SCRATCH/writer/rootfs/pipe"
	container_launch reader
	profile_start inside folded --wakers
	local inside=$PROFILER
	profile_start outside folded --wakers --cgroup "$PARENT/$(id_of reader)"
	container_launch writer
	eventually is_gone "$(pid_of reader)"
	profile_stop
	assert_share 80 ";\[sleep\];\[woken by\];$(group_of writer);waits;_start;.*;main;produce;[_a-z]*write;.*pipe_write" ';consume;[_a-z]*read;' 400000
	assert_none "^$(group_of writer)"
	assert_none 'bpf_|traceiter|try_to_wake_up'
	assert_accounted

	PROFILER=$inside profile_stop
	OUT=$SCRATCH/inside.out assert_share 99 ";\[sleep\];\[woken by\];\[timer\]$END" ';produce;usleep;.*\[sleep\]' 500000
	oci delete --force reader
	oci delete --force writer
}

@test "--wakers shows which container had the CPU" {
	container_start first busybox taskset 1 waits spinners 1
	container_start second busybox taskset 1 waits spinners 1
	[[ -n ${IN_GUEST:-} ]] || raise_weight
	profile_start behind folded --wakers --cgroup "$PARENT/$(id_of first)"
	outlast_start 1
	profile_stop
	container_remove first
	container_remove second
	reset_weight
	assert_share 70 ";\[runqueue\];\[behind\];$(group_of second)$END" ';spin;' 300000
}
