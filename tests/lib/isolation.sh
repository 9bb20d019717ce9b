# shellcheck shell=bash
# Awkward containers and mishaps, and the well-behaved neighbour that must not notice them.

# shellcheck disable=SC2034 # read by the tests
HALF_A_CPU='"cpu": {"quota": 50000, "period": 100000}'

remove_containers() {
	local bundle

	stop_containers
	for bundle in "$SCRATCH"/*/config.json; do
		[[ -e $bundle ]] || continue
		bundle=${bundle%/*}
		umount --recursive --lazy "$bundle/rootfs"
		rm -r "$bundle"
	done
}

# Programs that ctrprof has not seen, each of which needs its file read at once.
run_neighbour() {
	image neighbour "$W"/job-12[0-4]
	# shellcheck disable=SC2016 # the container's shell expands it
	container_run neighbour sh -c 'for p in /bin/job-12*; do $p 120; done'
	container_remove neighbour
}

assert_neighbour_unharmed() {
	assert_complete 99 "^$(group_of neighbour);job-12[0-4];" 500
	assert_share 99 "${MAIN}outer;" "^$(group_of neighbour);job-12[0-4];.*(outer|leaf|job-12.\+0x|truncated)" 500
	assert_none '\[lost\]' "^$(group_of neighbour);"
}

seconds_since() {
	awk -v start="$1" -v now="$EPOCHREALTIME" 'BEGIN { printf "%.1f", now - start }'
}

# timed_stop [SIGNAL]: as profile_stop, but a run that never ends fails the test. The time is only reported.
timed_stop() {
	local start=$EPOCHREALTIME

	kill "-${1:-INT}" "$PROFILER"
	eventually is_gone "$PROFILER"
	report "ctrprof ended $(seconds_since "$start") s after the signal"
	wait "$PROFILER" || fail "ctrprof failed:" "$(<"$LOG")"
}

# limit_profiler BYTES: from now on in this test, ctrprof runs in a cgroup with that much memory.
limit_profiler() {
	OWN_CGROUP=$(mount_of memory)$PARENT-self
	mkdir "$OWN_CGROUP"
	echo "$1" >"$(compgen -G "$OWN_CGROUP/memory.limit_in_bytes" || echo "$OWN_CGROUP/memory.max")"
	# shellcheck disable=SC2016 # the script expands these
	printf '#!/bin/sh\necho $$ >"%s/cgroup.procs" && exec "%s" "$@"\n' "$OWN_CGROUP" "$CTRPROF" >"$SCRATCH/limited"
	chmod +x "$SCRATCH/limited"
	CTRPROF=$SCRATCH/limited
}

assert_no_oom_kill() {
	grep -sx 'oom_kill 0' "$OWN_CGROUP/memory.oom_control" || grep -x 'oom_kill 0' "$OWN_CGROUP/memory.events"
}

# fatten DEBUG-FILE MIB: its DWARF then takes that much more memory once it is unpacked.
fatten() {
	objcopy --dump-section .debug_str="$SCRATCH/strings" "$1"
	truncate -s "+$2M" "$SCRATCH/strings"
	objcopy --update-section .debug_str="$SCRATCH/strings" "$1"
	objcopy --compress-debug-sections=zlib "$1"
	rm "$SCRATCH/strings"
}

# The container `fused` runs job-101 from a FUSE mount, and job-102 from its own layer.
start_on_fuse() {
	export OUT=$SCRATCH/out LOG=$SCRATCH/log
	image fused "$W/job-102"
	mkdir "$SCRATCH/fused/layer/fuse"
	RESOURCES=$HALF_A_CPU container_prepare fused sh -c '/fuse/job 600000 & job-102 600000'
	until_test_ends "$W/stalling_fs" "$W/job-101" "$SCRATCH/stall" "$SCRATCH/fused/rootfs/fuse" &
	eventually test -e "$SCRATCH/fused/rootfs/fuse/job"
	container_launch fused
	wait_for_cpu 100 fused
}

# is_recorded_right RECORDER CONTAINER PROCESS LEAF: in the container's next 200 ms, 99% of stacks are.
is_recorded_right() {
	export OUT=$SCRATCH/out LOG=$SCRATCH/log
	"$CTRPROF" folded -q --drain --attach "$1" >/dev/null
	wait_for_cpu 200 "$2"
	"$CTRPROF" folded -v --drain --attach "$1" >"$OUT" 2>"$LOG"
	assert_share 99 "${MAIN}outer;" "^$(group_of "$2");$3.*(outer|$4|\+0x[0-9a-f]+$END|truncated)" 50
}

# signal_helpers SIGNAL PID SECONDS: sends it to each child of that ctrprof as soon as it is there.
signal_helpers() {
	local end=$((${EPOCHREALTIME/./} + $3 * 1000000)) children hit=0

	while ((${EPOCHREALTIME/./} < end)); do
		read -ra children <"/proc/$2/task/$2/children" || true
		((${#children[@]} == 0)) || ! kill "-$1" "${children[@]}" 2>/dev/null || hit=1
	done
	((hit))
}

# watch_opens DIRECTORY: notes each file in it that is opened from now on.
watch_opens() {
	touch "$1/control"
	until_test_ends inotifywait --monitor --quiet --event open --format %f "$1" >"$SCRATCH/opens" &
	eventually sees_control "$1"
}

sees_control() {
	: <"$1/control"
	grep -q control "$SCRATCH/opens"
}

# Events come in order, so all earlier ones are in once the last control is.
assert_no_opens() {
	: >"$1/last"
	eventually grep -q last "$SCRATCH/opens"
	! grep -vE 'control$|last$' "$SCRATCH/opens" || fail "those files on the host were opened"
}
