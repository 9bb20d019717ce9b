#!/usr/bin/env bats
# shellcheck disable=SC2154 # `run` sets $output
# The suite's own assertions, on profiles that are made up. Each must fail when it should.

load ../lib/helpers.sh

setup() {
	export SCRATCH=$BATS_TEST_TMPDIR OUT=$BATS_TEST_TMPDIR/out LOG=$BATS_TEST_TMPDIR/log
	touch "$OUT" "$LOG"
}

teardown_file() {
	: # there are no containers
}

given() {
	printf '%s\n' "$@" >"$OUT"
}

@test "assert_none fails on a match, an empty scope, a bad pattern and a missing file" {
	run -1 assert_none leaf
	given 'c;app;_start;main;leaf 50'
	assert_none other
	assert_none other ';app;'
	run -1 assert_none leaf
	run -1 assert_none other ';absent;'
	run -1 assert_none '(other'
	rm "$OUT"
	run -1 assert_none other
}

@test "assert_complete takes threads' entries, and kernel-only stacks of tasks that have no user stack" {
	local stack

	for stack in '_start;main' _start 'clone3;start_thread;work' 'runtime.goexit;main.main' \
		'ret_from_fork_[k];kthread_[k]' 'do_syscall_64_[k];do_exit_[k];exit_mmap_[k]'; do
		given "c;app;$stack 50"
		assert_complete 100 .
	done
}

@test "assert_complete fails on a truncated stack, marked or not" {
	local stack

	run -1 assert_complete 100 .
	for stack in '[truncated];_start;main' 'outer;leaf' 'main;leaf' 'start_thread;work' '_started;leaf' 'leaf;_start' \
		'[jit]_[j];leaf' 'unknown+0x1040;leaf' 'entry_SYSCALL_64_[k];ksys_write_[k]' 'leaf;do_exit_[k]'; do
		given 'c;app;_start;main 49' "c;app;$stack 1"
		assert_complete 98 .
		run -1 assert_complete 99 .
	done
	given 'c;app;_start;main 49' 'c;[lost] 1'
	run -1 assert_complete 99 .
	given 'c;app;main;leaf 50'
	ENTRY=main assert_complete 100 .
}

@test "without_kernel_cuts leaves out only marked stacks of one kernel frame, and only under 1%" {
	local cut='c;app;[truncated];uncharge_batch_[k]' stack

	given 'c;app;_start;main 100' "$cut 1"
	run -1 assert_complete 100 .
	without_kernel_cuts assert_complete 100 .
	given 'c;app;_start;main 99' "$cut 1"
	run -1 without_kernel_cuts assert_complete 100 .
	assert_has "$output" "too many kernel stacks"
	for stack in 'uncharge_batch_[k]' '[truncated];leaf' '[truncated];leaf;handle_mm_fault_[k]' \
		'[truncated];ksys_write_[k];vfs_write_[k]'; do
		given 'c;app;_start;main 1000' "c;app;$stack 1"
		run -1 without_kernel_cuts assert_complete 100 .
	done
}

# offset_of SYMBOL: in job-bfd, whose addresses are its file offsets.
offset_of() {
	nm "$W/job-bfd" | awk -v name="$1" '$3 == name { sub(/^0+/, "", $1); print "0x" $1 }'
}

@test "in a stripped file, assert_complete takes only the offset of an entry" {
	given "c;app;job-bfd+$(offset_of _start);leaf 50"
	BINARIES=$W assert_complete 100 .
	given "c;app;job-bfd+$(offset_of outer);leaf 50"
	BINARIES=$W run -1 assert_complete 100 .
	given "c;app;libc.so.6+0x$(nm -D /lib/x86_64-linux-gnu/libc.so.6 | awk '$3 ~ /^qsort@/ { print $1 }');leaf 50"
	run -1 assert_complete 100 .
}

@test "assert_share fails on a low share and on too few samples" {
	given 'c;app;right 98' 'c;app;wrong 2'
	assert_share 98 right .
	run -1 assert_share 98.1 right .
	run -1 assert_share 98 right . 101
}

# The exact binomial chance of straying 3 points from 50% in 6,778 samples is under 1 in 1,000,000.
@test "assert_sampled_percent fails on a wrong share, and on too few samples for its tolerance" {
	(($(samples_needed 50 47) == 6778 && $(samples_needed 50 53) == 6778))
	assert_sampled_percent 50 3 4200 8000 3>/dev/null
	run -1 assert_sampled_percent 50 3 4300 8000 3>/dev/null
	run -1 assert_sampled_percent 50 3 2500 5000
	assert_has "$output" "too few"
}

@test "assert_sampled allows more samples for stolen time, and never fewer" {
	assert_sampled 8400 8100000 1000 0 3>/dev/null
	run -1 assert_sampled 8600 8100000 1000 0 3>/dev/null
	assert_sampled 8600 8100000 1000 200000 3>/dev/null
	run -1 assert_sampled 8800 8100000 1000 200000 3>/dev/null
	run -1 assert_sampled 7600 8100000 1000 2000000 3>/dev/null
}

@test "assert_accounted checks each of taken, reported and lost against the output" {
	local wrong

	given 'c;app;_start;main 90' 'c;[lost] 10'
	echo 'taken 100 = reported 90 + lost 10' >"$LOG"
	assert_accounted 10
	run -1 assert_accounted 11
	for wrong in '101 = reported 90 + lost 10' '100 = reported 100 + lost 0' '100 = reported 90 + lost 100'; do
		echo "taken $wrong" >"$LOG"
		run -1 assert_accounted
	done
}

@test "assert_json fails on an empty file, on no result, and on any false result" {
	run -1 assert_json '.[0].ok'
	given '[{"ok": false}, {"ok": true}]'
	assert_json '.[1].ok'
	run -1 assert_json '.[].ok'
	run -1 assert_json '.[] | select(.absent) | .ok'
}

@test "is_unloaded takes no other error for the kernel's answer" {
	is_unloaded map 2000000000
	run -1 is_unloaded mop 2000000000
	run -1 is_unloaded map none
}

seven_more() {
	given 'c;app;rare 7'
}

@test "sample_until adds runs until there are enough, and fails at its bound" {
	seven_more
	sample_until 20 rare seven_more
	(($(samples rare) == 21))
	MOST_RUNS=3 run -1 sample_until 1 absent seven_more
	assert_has "$output" "after 3 more runs"
}

@test "what until_test_ends started dies with its shell" {
	local pid

	pid=$(
		until_test_ends sleep 600 >/dev/null &
		eventually grep -qx sleep "/proc/$!/comm"
		echo $!
	)
	eventually is_gone "$pid"
}
