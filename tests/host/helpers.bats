#!/usr/bin/env bats
# The helpers that open and parse containers' files have no more privilege than they need, and their deaths cost little.

load ../lib/helpers.sh

setup_file() {
	containers_begin
	objcopy --redefine-sym "leaf=$(demangling_bomb)" "$W/job-bfd" "$SCRATCH/bomb"
}

teardown() {
	[[ -z ${PIDS:-} ]] || remove_cgroup "$PIDS"
}

# helpers KIND: their pids.
helpers() {
	pgrep --parent "$PROFILER" --exact "ctrprof-$1"
}

# read_helper KIND: once it has confined itself, after which it lets go of the log.
read_helper() {
	local pid

	pid=$(helpers "$1" | head -n 1) && DESCRIPTORS=$(ls -l "/proc/$pid/fd") &&
		[[ $DESCRIPTORS == *socket* && $DESCRIPTORS != *"$LOG"* ]] || return
	STATUS=$(tr -s '\t' ' ' <"/proc/$pid/status")
}

@test "a parser runs as nobody under seccomp, an opener keeps three capabilities, and neither has BPF or the output" {
	profile_start confined folded
	eventually read_helper parser
	assert_has "$STATUS" "Uid: 65534 65534 65534 65534"
	assert_has "$STATUS" "CapPrm: 0000000000000000"
	assert_has "$STATUS" "NoNewPrivs: 1"
	assert_has "$STATUS" "Seccomp: 2"
	[[ $DESCRIPTORS != *@(bpf|perf|"$OUT")* ]]
	eventually read_helper opener
	assert_has "$STATUS" "CapPrm: 0000010000080004" # CHECKPOINT_RESTORE, SYS_PTRACE and DAC_READ_SEARCH
	assert_has "$STATUS" "NoNewPrivs: 1"
	[[ $DESCRIPTORS != *@(bpf|perf|"$OUT")* ]]
	profile_stop
}

kill_helpers() {
	local pids

	mapfile -t pids < <(pgrep --parent "$PROFILER")
	kill -KILL "${pids[@]}"
}

has_no_helpers() {
	! pgrep --parent "$PROFILER"
}

# bats test_tags=full
@test "a file is not blamed for a helper that could not be started" {
	image app "$W/job-103"
	profile_start starved folded
	PIDS=$(mount_of pids)$PARENT-self
	mkdir "$PIDS"
	echo "$PROFILER" >"$PIDS/cgroup.procs"
	echo 1 >"$PIDS/pids.max"
	kill_helpers
	eventually has_no_helpers
	container_start app job-103 600000
	eventually grep -q 'job-103 goes unnamed: start a helper' "$LOG"
	echo max >"$PIDS/pids.max"
	wait_for_cpu 5000 app # outlasts the pause after a failure
	profile_stop
	container_remove app
	assert_some "${MAIN}outer;leaf_103[; ]" 200
}

@test "killing the helpers in mid-run loses no name" {
	image first "$W/job-101"
	image second "$W/job-102"
	profile_start killed folded
	container_start first job-101 600000
	wait_for_cpu 600 first
	kill_helpers
	container_run second job-102 500
	profile_stop
	container_remove first
	assert_share 99 "${MAIN}outer;leaf_101[; ]" ';leaf_101|job-101\+0x' 500
	assert_share 99 "${MAIN}outer;leaf_102[; ]" ';leaf_102|job-102\+0x' 300
	assert_accounted
}

# with_bomb NAME [OPTION...]: starts a profile of the bomb beside a sound program.
with_bomb() {
	image "$1" "$SCRATCH/bomb" "$W/job-103"
	profile_start "$1" folded "${@:2}"
	container_run "$1" sh -c 'bomb 300; job-103 700; bomb 300'
}

assert_only_bomb_unnamed() {
	assert_some ';bomb;.*bomb\+0x' 500
	assert_share 99 "${MAIN}outer;leaf_103[; ]" ';leaf_103|job-103\+0x' 500
	(($(grep -c warning "$LOG") == 1))
	assert_logged "/bin/bomb goes unnamed: $1"
	assert_none '\[lost\]'
	assert_accounted
}

@test "a file that hangs the helper costs its own names and one warning" {
	with_bomb hang --tune parse-seconds=1
	profile_stop
	assert_only_bomb_unnamed "parsing it took more than 1 s"
}

crash_busy_parser() {
	local pid

	grep -q 'crashed the helper' "$LOG" && return
	for pid in $(helpers parser); do
		! process_has_used "$pid" 1000 || kill -SEGV "$pid"
	done
	return 1
}

@test "so does a file that crashes it" {
	with_bomb crash --tune parse-seconds=600
	eventually crash_busy_parser
	profile_stop
	assert_only_bomb_unnamed "parsing it crashed the helper"
}
