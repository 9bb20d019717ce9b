#!/usr/bin/env bats
# The workers that parse containers' files have no privilege, and their deaths cost little.

load ../lib/helpers.sh

setup_file() {
	local name=_Z1f1AIiE digit i

	containers_begin
	# Each template's arguments are the one before it, twice: demangling it would take for ever.
	for i in {0..2}; do
		for digit in {0..9} {A..Z}; do
			name+="S_IS${i/0/}${digit}_S${i/0/}${digit}_E"
		done
	done
	objcopy --redefine-sym "leaf=$name" "$W/job-bfd" "$SCRATCH/bomb"
}

teardown() {
	[[ -z ${PIDS:-} ]] || remove_cgroup "$PIDS"
}

worker() {
	pgrep --parent "$PROFILER" --exact "ctrprof-$1"
}

@test "the workers run as nobody, under seccomp, with no capabilities and no BPF descriptors" {
	local role status

	profile_start confined folded
	for role in reader namer; do
		eventually worker $role
		eventually grep -q 'Seccomp:.2' "/proc/$(worker $role)/status"
		status=$(tr -s '\t' ' ' <"/proc/$(worker $role)/status")
		assert_has "$status" "Uid: 65534 65534 65534 65534"
		assert_has "$status" "CapPrm: 0000000000000000"
		assert_has "$status" "NoNewPrivs: 1"
		[[ $(ls -l "/proc/$(worker $role)/fd") != *@(bpf|perf)* ]]
	done
	profile_stop
}

@test "a file is not blamed for a worker that could not be started" {
	image app "$W/job-103"
	profile_start starved folded
	PIDS=$(mount_of pids)$PARENT-self
	mkdir "$PIDS"
	echo "$PROFILER" >"$PIDS/cgroup.procs"
	echo 1 >"$PIDS/pids.max"
	kill -KILL "$(worker reader)" "$(worker namer)"
	container_start app job-103 600000
	eventually grep -q 'job-103 goes unnamed: start the worker' "$LOG"
	echo max >"$PIDS/pids.max"
	eventually worker namer
	sleep 5 # a file that was given up is tried again after 3 s
	profile_stop
	container_remove app
	assert_some "${MAIN}outer;leaf_103[; ]" 200
}

@test "killing both workers in mid-run loses no name" {
	image first "$W/job-101"
	image second "$W/job-102"
	profile_start killed folded
	container_start first job-101 600000
	sleep 1
	kill -KILL "$(worker reader)" "$(worker namer)"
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

@test "a file that hangs the worker costs its own names and one warning" {
	with_bomb hang --tune parse-seconds=1
	profile_stop
	assert_only_bomb_unnamed "parsing it took more than 1 s"
}

crash_busy_namer() {
	local pid

	grep -q 'crashed the worker' "$LOG" && return
	pid=$(worker namer) && (($(ps -o times= -p "$pid") >= 1)) && kill -SEGV "$pid"
	return 1
}

@test "so does a file that crashes it" {
	with_bomb crash --tune parse-seconds=600
	eventually crash_busy_namer
	profile_stop
	assert_only_bomb_unnamed "parsing it crashed the worker"
}
