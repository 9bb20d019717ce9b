#!/usr/bin/env bats
# shellcheck disable=SC2016 # the containers' shells expand these
# Generated code: perf maps and jitdump files, also those of Node and of a JVM whose frames are not walked.

load ../lib/helpers.sh
load ../lib/shop.sh

JAVA=(/usr/lib/jvm/java-17-openjdk-amd64/bin/java -Xshare:auto -XX:+UseSerialGC -XX:CompileCommand=quiet
	'-XX:CompileCommand=dontinline,Chains::*' -cp "$W")
NODE=(/usr/bin/node --max-inlined-bytecode-size=0)
BY_MAP=(--tune native-only=1 --jvm-attach)

setup_file() {
	containers_begin
	cp "$W/jit" "$SCRATCH/base/bin/"
}

teardown() {
	[[ -z ${HAS_RECORDERS:-} ]] || end_recorders
	end_app
}

@test "a perf map and a jitdump are read as they grow, under the container's own pid, and the newest name wins" {
	local mode

	profile_start grow folded
	container_start map jit map 200
	container_run dump jit dump 200
	eventually is_gone "$(pid_of map)"
	container_remove map
	container_remove dump
	profile_stop
	for mode in map dump; do
		assert_share 99 "$MAIN$mode;run;first:<name> 1_\[j\];in_c[; ]" "^$(group_of $mode);.*\[j\];in_c[; ]" 150
		assert_share 99 "$MAIN$mode;run;second name_\[j\];in_c_again;in_c" "^$(group_of $mode);.*;in_c_again" 150
	done
}

@test "a perf map that is a FIFO, a link out of the root, or older than the process, names nothing" {
	local name

	echo "0 7fffffffffff outside" >"$SCRATCH/outside.map"
	image old "$SCRATCH/outside.map:/tmp/perf-1.map"
	touch -d '1 hour ago' "$SCRATCH/old/layer/tmp/perf-1.map"
	profile_start odd folded
	container_start fifo sh -c 'busybox mkfifo /tmp/perf-1.map; exec jit silent 50'
	container_start link sh -c "busybox ln -s ../../../..$SCRATCH/outside.map /tmp/perf-1.map; exec jit silent 50"
	container_run old jit silent 50
	eventually is_gone "$(pid_of fifo)"
	eventually is_gone "$(pid_of link)"
	profile_stop
	for name in fifo link old; do
		assert_some "^$(group_of $name);.*;run;\[jit\]_\[j\];in_c" 40
	done
	assert_none outside
}

JS='[^;]*chains\.js\)_\[j\]'

# bats test_tags=full
@test "Node with --perf-basic-prof: 95% of chains are right, through C++, in a recording and in waits" {
	start_app "${NODE[@]}" --perf-basic-prof --interpreted-frames-native-stack "$ROOT/tests/workloads/scripts/chains.js" 600
	sample_app record 1500 "${BY_MAP[@]}"
	unfold
	report "$(samples ";outer $JS;.*;middle $JS;leaf ") of $(samples) samples have the chain"
	assert_share 95 ";node::Start;.*;outer $JS;.*::ContextifyScript::RunInContext;.*;middle $JS;leaf $JS" . "$(samples_needed 98 95)"
	assert_complete 95 .
	sample_app folded 800 --off-cpu "${BY_MAP[@]}"
	sample_until 50000 'FutexEmulation.*\[sleep\]' sample_app folded 800 --off-cpu "${BY_MAP[@]}"
	assert_share 95 ";node::Start;.*;outer $JS;nap $JS;.*\[sleep\]" 'FutexEmulation.*\[sleep\]' 50000
}

# bats test_tags=full
@test "that flag alone names the functions that Node has compiled" {
	start_app "${NODE[@]}" --perf-basic-prof "$ROOT/tests/workloads/scripts/chains.js" 600
	sample_app folded 1000 "${BY_MAP[@]}"
	assert_share 90 ";node::Start;.*;leaf $JS" . "$(samples_needed 96 90)"
}

# bats test_tags=full
@test "for Node without the flag, the summary names the container and the flag" {
	start_app "${NODE[@]}" "$ROOT/tests/workloads/scripts/chains.js" 600
	sample_app folded 500 "${BY_MAP[@]}"
	assert_some '\[jit\]_\[j\]' 100
	grep -q "$(group_of app): .*start Node with --perf-basic-prof" "$LOG"
}

left_in_tmp() {
	find "$SCRATCH/app/upper/tmp" -maxdepth 1 \( -name '.attach*' -o -name 'perf-*' \)
}

# bats test_tags=full
@test "a JVM of another user is asked for its map: 95% of chains are right, in a recording and in waits" {
	start_app setpriv --reuid 1234 --regid 1234 --clear-groups "${JAVA[@]}" -XX:+PreserveFramePointer Chains 600
	sample_app record 1500 "${BY_MAP[@]}"
	unfold
	report "$(samples ';Chains.outer.*;Chains.middle.*;Chains.leaf') of $(samples) samples have the chain"
	assert_share 95 ';JavaCalls::call_helper;.*;Chains.outer_\[j\];Chains.middle_\[j\];Chains.leaf_\[j\]' . "$(samples_needed 98 95)"
	assert_complete 95 .
	sample_app folded 800 --off-cpu "${BY_MAP[@]}"
	sample_until 50000 'JVM_Sleep.*\[sleep\]' sample_app folded 800 --off-cpu "${BY_MAP[@]}"
	assert_share 95 ';Chains.outer_\[j\];Chains.nap_\[j\];.*;JVM_Sleep;.*\[sleep\]' 'JVM_Sleep.*\[sleep\]' 50000
	[[ -z $(left_in_tmp) && $(<"$SCRATCH/app/log") == running ]]
}

read_attach_helper() {
	local pid

	pid=$(pgrep --parent "$PROFILER" --exact ctrprof-attach) && [[ -e $SCRATCH/app/upper/tmp/.attach_pid1 ]] &&
		STATUS=$(tr -s '\t' ' ' <"/proc/$pid/status")
}

@test "the helper that asks root's JVM has no capabilities" {
	start_app "${JAVA[@]}" -XX:+PreserveFramePointer Chains 600
	oci pause app
	profile_start root folded "${BY_MAP[@]}"
	kill -STOP "$PROFILER"
	oci resume app
	wait_for_cpu 100 app
	oci pause app # so that the helper waits for it
	kill -CONT "$PROFILER"
	eventually read_attach_helper
	oci resume app
	wait_for_cpu 300 app
	profile_stop
	assert_has "$STATUS" "Uid: 0 0 0 0"
	assert_has "$STATUS" "CapPrm: 0000000000000000"
	assert_some ';Chains\.[a-z]+_\[j\]'
}

was_asked() {
	[[ -e $SCRATCH/app/upper/tmp/.java_pid1 ]]
}

# bats test_tags=full
@test "a JVM is not asked with --no-jvm-attach, nor by a recorder or a server without --jvm-attach, and a missing flag is named" {
	start_app "${JAVA[@]}" Chains 600
	sample_app folded 700 "${BY_MAP[@]}" --no-jvm-attach
	assert_logged "$(group_of app): pass --jvm-attach"
	assert_logged "$(group_of app): start its JVM with -XX:+PreserveFramePointer"
	assert_share 100 '^[^;]*;java;\[truncated\];\[jit\]_\[j\]' '\[j\]'

	private_recorders
	HAS_RECORDERS=1
	start_recorder r --cgroup "$PARENT" -F 99 --tune native-only=1
	wait_for_cpu 1000 app
	"$CTRPROF" folded -q --attach r >"$OUT"
	run -1 was_asked
	until_test_ends "$CTRPROF" serve --cgroup "$PARENT" --tune native-only=1 --listen "$SCRATCH/http.sock" 2>"$LOG" &
	eventually curl --silent --fail --unix-socket "$SCRATCH/http.sock" --output "$OUT" "http://socket/folded?seconds=1"
	kill -TERM $!
	wait $!
	assert_some ';java;'
	run -1 was_asked
	start_recorder s --cgroup "$PARENT" -F 99 --tune native-only=1 --jvm-attach
	eventually was_asked
}

@test "a JVM that has attaching disabled, and a program that only calls itself java, get no signal" {
	image fake "$W/jit:/bin/java" "$W/library.so:/lib/libjvm.so"
	start_app env JAVA_TOOL_OPTIONS=-XX:+DisableAttachMechanism "${JAVA[@]}" -XX:+PreserveFramePointer Chains 600
	profile_start quiet folded "${BY_MAP[@]}"
	container_run fake sh -c 'LD_PRELOAD=/lib/libjvm.so java silent 200; exit $?'
	profile_stop
	assert_logged "it runs with -XX:+DisableAttachMechanism"
	run -1 grep 'Full thread dump' "$SCRATCH/app/log"
	run -1 was_asked
}
