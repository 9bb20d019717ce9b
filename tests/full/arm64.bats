#!/usr/bin/env bats
# What only the arm64 guest can show. It runs tests/e2e's stacks, files, DWARF and waits too.

load ../lib/helpers.sh
load ../lib/python.sh

setup_file() {
	[[ $HOSTTYPE == aarch64 ]] || fail "run this through tools/guest arm64"
	containers_begin
}

@test "return addresses that are signed, in plain frames and across a signal" {
	grep -qw paca /proc/cpuinfo
	objdump -d "$W/stacks-signed" | grep -q paciasp
	image signed "$W/stacks-signed"
	profile_run signed stacks-signed 300 depth_300 in_signal in_plt
	sample_until 2 'pthread_getconcurrency@plt' profile_run signed stacks-signed 1000 in_plt
	assert_share 100 "${MAIN}depth_300;(recurse;){300}burn;leaf" ';depth_300;.*;leaf[; ]' 100
	assert_share 100 "${MAIN}in_signal;.*;handler;burn;leaf" ';in_signal;.*;leaf[; ]' 100
	assert_share 100 "${MAIN}in_plt;pthread_getconcurrency@plt" 'pthread_getconcurrency@plt' 2
}

@test "a stripped Go program, with its leaves and its switches of stack" {
	image gopher "$W/gopher"
	profile_run gopher sh -c 'GOGC=1 gopher 2000'
	sample_until 50 ';main\.mix_' profile_run gopher sh -c 'GOGC=1 gopher 2000'
	sample_until 5 ';runtime\.systemstack;.*runtime\.gcDrain' profile_run gopher sh -c 'GOGC=1 gopher 2000'
	assert_complete 99 ';gopher;' 1000
	assert_some ';runtime\.goexit;runtime\.main;main\.main;main\.middle;main\.leaf;main\.mix_\[i\]' 50
	assert_share 95 ';runtime\.goexit;.*;runtime\.systemstack;' ';runtime\.systemstack;.*runtime\.gcDrain' 5
}

@test "a Go program's inlined calls have their lines" {
	check_go_lines "$W/gopher"
}

@test "a file with no section headers has its PLT stubs named" {
	image headerless "$W/stacks-headerless"
	profile_run headerless stacks-headerless 300 in_plt
	sample_until 2 'pthread_getconcurrency@plt' profile_run headerless stacks-headerless 1000 in_plt
	assert_share 100 "${MAIN}[^;]*;pthread_getconcurrency@plt" 'pthread_getconcurrency@plt' 2
}

@test "busybox, which has no unwind data, is followed by its instructions" {
	profile_start busybox folded
	container_run busybox busybox awk 'BEGIN { for (i = 0; i < 30000; i++) n += length(i "x") }'
	profile_stop
	report "$(samples '\[truncated\]' ';busybox;') of $(samples ';busybox;') samples truncated"
	assert_complete 95 ';busybox;' 100
}

@test "a hardware counter: cycles are counted under the right stack" {
	image cycles "$W/job-101"
	profile_start cycles folded -e cycles -F 499
	container_run cycles job-101 500
	profile_stop
	assert_share 80 "${MAIN}outer;leaf_101" . 10000000
	assert_accounted
}

@test "Python's frames" {
	python_run python /usr/bin/python3.11 in_libc 1
	assert_share 95 ";$(frames '<module>' in_libc until_done copy)" ';(copy|until_done) |_PyEval_EvalFrameDefault;[^;]*;libc' 300
}
