#!/usr/bin/env bats
# Code with no unwind data, generated and moved code, fibers and probes, against their sources' call chains.

load ../lib/helpers.sh

setup_file() {
	containers_begin
	image unusual "$W/unusual"
	profile_start unusual folded
	# shellcheck disable=SC2016 # the container's shell expands it
	container_run unusual sh -ec 'for mode in beside_frame in_misleading in_by_table in_opaque in_jumped_into in_from_scratch
		on_other_stack in_context in_null_ended jit_frameless jit_endless jit_replaced moved_text; do unusual $mode 200; done'
	join_cgroup "$(mount_of cpu)$PARENT/probed" "$W/unusual" return_probes 200
	profile_stop
}

JIT='\[jit\]_\[j\];'

# assert_stack MODE FRAMES [LEAF]: every sample in the leaf has just those frames above it.
assert_stack() {
	assert_share 100 "^[^;]*;$1;$2${3:-burn;leaf}[; ]" "^[^;]*;$1;(.*;)?${3:-leaf}[; ]" 100
}

FROM_MAIN='_start;([^;]*;)*main;'

@test "a routine that keeps no frame has its direct caller, beside one that keeps a frame" {
	assert_stack beside_frame "${FROM_MAIN}beside_frame;transform;" frameless
}

@test "a misleading frame pointer is not followed" {
	assert_stack in_misleading "${FROM_MAIN}in_misleading;run;misleading;"
}

@test "a case of a jump table has its function's frame" {
	assert_stack in_by_table "${FROM_MAIN}in_by_table;run;its_case;"
}

@test "where the instructions give no rule, the stack is truncated" {
	assert_stack in_opaque '\[truncated\];opaque;'
	assert_logged "no unwind data"
}

@test "an inferred step that lands after no call adds no frame" {
	assert_stack in_jumped_into '\[truncated\];inner;'
}

# bats test_tags=x86
@test "a frame may hang from a scratch register across a call" {
	assert_stack in_from_scratch "${FROM_MAIN}in_from_scratch;from_scratch;" helper
}

@test "unwind data may lead to another stack, and call that a signal frame" {
	assert_stack on_other_stack "${FROM_MAIN}on_other_stack;switches_stack;"
}

@test "a fiber is complete from its entry, by makecontext or with a return address of zero" {
	assert_stack in_context '(__start_?context|libc\.so\.6\+0x[0-9a-f]+);fiber_entry;burn_and_exit;'
	assert_stack in_null_ended 'fiber_entry;burn_and_exit;'
}

@test "generated code that keeps no frame has every caller" {
	assert_stack jit_frameless "${FROM_MAIN}jit_frameless;generate;$JIT$JIT$JIT"
}

@test "generated code that never returns is followed from its prologue" {
	assert_stack jit_endless "${FROM_MAIN}jit_endless;generate;${JIT}burn_and_exit;"
}

@test "generated code that replaces other code does not get its rules" {
	assert_stack jit_replaced "${FROM_MAIN}jit_replaced;generate;$JIT"
}

@test "a program's code that was moved to anonymous memory is complete and named" {
	assert_stack moved_text "${FROM_MAIN}moved_text;"
}

@test "another tool's return probes are crossed" {
	assert_stack return_probes "${FROM_MAIN}return_probes;probed_outer;probed_inner;"
}
