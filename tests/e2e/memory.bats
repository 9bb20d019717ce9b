#!/usr/bin/env bats
# shellcheck disable=SC2030,SC2031 # each test has its own OPTIONS and OUT
# shellcheck disable=SC2016 # jq's variables
# Memory that is still held, by stack; containers' use and limits; and OOM kills. Counts here are bytes.

load ../lib/helpers.sh
load ../lib/memory.sh

setup_file() {
	containers_begin
	cp "$W/leak" "$SCRATCH/base/bin/"
}

teardown() {
	stop_containers
}

# profile_held NAME STEP...: a folded profile of what the workload holds after those steps.
profile_held() {
	profile_start "$1" folded --memory "${OPTIONS[@]}"
	container_start "$1" leak "${@:2}"
	await "$1"
	profile_stop
}

@test "two leaks of 3 to 1 read within 10%, a scratch buffer near 0, and the total as the cgroup's" {
	local tries migrated

	# A page that compaction moves is not seen to be freed, so this wants a run with none. tests/guest has those.
	for tries in {1..10}; do
		((tries == 1)) || container_remove mix
		migrated=$(vmstat_of pgmigrate_success)
		profile_held mix mix=160
		(($(vmstat_of pgmigrate_success) != migrated)) || break
	done
	assert_holds 120 "${MAIN}mix;leak_large;\[anon\]$END"
	assert_holds 40 "${MAIN}mix;leak_small;\[anon\]$END"
	(($(samples use_scratch) < 2 * MIB)) || fail "the scratch buffer holds $(samples use_scratch)"
	assert_near "$(charge_of mix)" 2 "$(samples)" total
	assert_none 'bpf_|traceiter'
}

@test "each kind of memory is under its own mark: copied on write, shared, tmpfs and the kernel's" {
	profile_held kinds anon=64 cow=48 shared=48 write=48 pipes=48
	assert_holds 64 ";fill_anon;\[anon\]$END"
	assert_holds 48 ";copy_on_write;\[anon\]$END"
	assert_holds 48 ";fill_shared;\[shmem\]$END"
	assert_holds 48 ";write_log;.*\[shmem\]$END"
	assert_holds 48 ";fill_pipes;.*pipe_write_\[k\];(.*;)?\[kernel\]$END" 15
	assert_near "$(charge_of kinds)" 2 "$(samples)" total
}

@test "huge pages count whole, and in part once they are split and partly freed" {
	profile_start huge folded --memory
	container_start huge leak huge=128 gate halve
	await huge waiting
	grep -E '^AnonHugePages: +[1-9]' "/proc/$(pid_of huge)/smaps_rollup" || fail "it got no huge pages"
	open_gate huge
	await huge
	profile_stop
	assert_holds 64 ";fill_huge;\[anon\]$END"
}

@test "what another task frees is no longer held, and what was there before sampling is [before]" {
	container_start early "${ON_ONE_CPU[@]}" leak anon=40 gate write=48 shared=32
	await early waiting
	profile_start early folded --memory
	open_gate early
	await early
	rm "$SCRATCH/early/rootfs/tmp/log"
	profile_stop
	assert_holds 40 "^$(group_of early);\[before\]$END"
	assert_holds 32 ';fill_shared;' 15
	assert_none write_log
}

@test "a full map samples more thinly, and still adds up" {
	OPTIONS=(--tune pages=1024)
	profile_held thin anon=256 shared=256
	assert_holds 256 ';fill_anon;' 15
	assert_holds 256 ';fill_shared;' 15
}

@test "a command keeps what it held as it exited" {
	OUT=$SCRATCH/command.out LOG=$SCRATCH/command.log
	"$CTRPROF" folded --memory -o "$OUT" -- "${ON_ONE_CPU[@]}" "$W/leak" shared=32 unmap anon=128 exit 2>"$LOG"
	assert_holds 128 ";fill_anon;\[anon\]$END" 15
	assert_none fill_shared
}

@test "top and ps have the cgroup's use, its split, and the pod's tighter limit" {
	local pod=$PARENT/pod check='.[0] | .memory_limit == 200 * 1048576 and .oom_kills == 0 and
		(.memory_bytes / 1048576 | . > 64 and . < 72) and (.memory_split | map_values(. / 1048576 | round) |
		.anon >= 39 and .anon <= 43 and .shmem >= 23 and .shmem <= 25 and .file < 2 and .kernel < 4)'

	CGROUP=$pod/$(id_of used) limited 500 used leak anon=40 write=24
	await used
	echo $((200 * MIB)) | tee "$(mount_of memory)$pod"/memory.{max,limit_in_bytes} &>/dev/null || true
	OUT=$SCRATCH/used.out LOG=$SCRATCH/used.log
	"$CTRPROF" top --json -d 100ms --cgroup "$pod" >"$OUT" 2>"$LOG"
	assert_json "$check"
	"$CTRPROF" ps --json --cgroup "$pod" >"$OUT" 2>"$LOG"
	assert_json "$check"
	"$CTRPROF" ps --cgroup "$pod" | grep -E ' (6[4-9]|7[01])M +200M +0 '
}

# record_kill NAME LIMIT-MIB COMMAND...: leaves a recording of the container's whole life in $RECORDING.
record_kill() {
	profile_start "$1" record -F 99 "${OPTIONS[@]}"
	limited "$2" "$1" "${@:3}"
	await_death "$1"
	container_remove "$1"
	profile_stop
	RECORDING=$OUT OUT=$OUT.view
}

# bats test_tags=core
@test "after a C leak is killed, why names the function, and the stacks are those of the kill" {
	OPTIONS=(--wall --memory)
	record_kill leaky 96 leak anon=16 grow=200
	"$CTRPROF" why --json -i "$RECORDING" >"$OUT"
	assert_blames leaky 96 keep_request
	assert_json '.[0].evidence | (.victim | test("^leak, pid [1-9]")) and (.limit | startswith("96.0 MiB, set on " + $parent))' --arg parent "$PARENT"
	"$CTRPROF" folded --memory -i "$RECORDING" >"$OUT" 2>"$LOG"
	assert_holds 78 ';grow;keep_request;'
	assert_holds 96 . 2
	assert_logged 'is shown as it was when it was killed for memory'
	"$CTRPROF" top -q --json -i "$RECORDING" >"$OUT"
	assert_json '.[0] | .event == "cpu-clock" and .oom_kills == 1 and .memory_limit == 96 * 1048576'
}

@test "after a file written to tmpfs gets a container killed, why names the function" {
	OPTIONS=(--memory)
	record_kill logger 64 leak write=200
	"$CTRPROF" why --json -i "$RECORDING" >"$OUT"
	assert_blames logger 64 write_log
	assert_json '.[0].evidence.held | test("(5[6-9]|6[0-4])\\.. MiB shared or tmpfs")'
}

@test "without --memory a kill keeps all but its stacks, even if the container is gone before ctrprof looks" {
	profile_start plain why --json -F 19 -e cpu-clock
	kill -STOP "$PROFILER"
	limited 64 plain leak shared=16 anon=200
	await_death plain
	container_remove plain
	kill -CONT "$PROFILER"
	profile_stop
	assert_json '.[0] | .cause == "oom" and .stack == [] and (.next | contains("--memory")) and
		(.evidence | (.victim | startswith("leak, ")) and (.held | test("^6[34]\\.. MiB: 4[4-8]\\.. MiB anonymous, 1[5-8]\\.. MiB shared")))'
}

@test "a container that is killed with a signal was not killed for memory" {
	profile_start signalled top --json
	limited 64 signalled leak anon=32
	await signalled
	oci kill signalled KILL
	await_death signalled
	profile_stop
	assert_json 'length == 1 and .[0].oom_kills == 0'
}

# hoarder NAME EXTENSION PROGRAM: the program's files are first read from outside. A container that is
# charged for its own code may go on reclaiming and rereading that for minutes before it is killed.
hoarder() {
	LD_TRACE_LOADED_OBJECTS=1 "/usr/bin/$3" | grep -o '/[^ ]*' | xargs cat "/usr/bin/$3" >/dev/null
	image "$1" "$ROOT/tests/workloads/scripts/hoard.$2:/hoard.$2" /dev/null:/usr/lib/debug
}

@test "after a growing Python list is killed, why names the function" {
	OPTIONS=(--memory)
	hoarder snake py python3.11
	BASE=/ record_kill snake 128 python3.11 /hoard.py
	"$CTRPROF" why --json -i "$RECORDING" >"$OUT"
	assert_blames snake 128 remember_order
}

@test "after a Node Buffer leak is killed, why names the function" {
	OPTIONS=(--memory)
	hoarder buffers js node
	BASE=/ record_kill buffers 192 node /hoard.js
	"$CTRPROF" why --json -i "$RECORDING" >"$OUT"
	assert_blames buffers 192 'keepUpload '
}
