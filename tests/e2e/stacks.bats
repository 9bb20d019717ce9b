#!/usr/bin/env bats
# One profile of every shape of stack, each checked against the call chain in its source.

load ../lib/helpers.sh

setup_file() {
	containers_begin
	image shapes "$W"/stacks-{plain,fp,lld,mold} "$W/work"
	[[ $HOSTTYPE != x86_64 ]] || image shapes "$W/job-32" /lib32/libc.so.6:/lib32/libc.so.6 /lib/ld-linux.so.2:/lib/ld-linux.so.2
	profile_start shapes folded --threads
	# shellcheck disable=SC2016 # the container's shell expands it
	container_run shapes sh -ec 'stacks-plain 250 in_prologue in_plt in_vdso in_kernel depth_300 depth_800 depth_5000 realigned
		large_frame in_signal on_altstack in_thread in_clone jit_anonymous jit_memfd no_unwind_data;
		stacks-fp 250 in_qsort; [ ! -e /bin/job-32 ] || job-32 250; work headless 250; for i in $(busybox seq 60); do work forks 0; done'
	container_remove shapes
	image lazy "$W/stacks-plain"
	container_run lazy sh -c 'LD_BIND_NOT=1 stacks-plain 400 in_plt'
	image lld "$W/stacks-lld"
	container_run lld stacks-lld 400 in_plt
	image mold "$W/stacks-mold"
	container_run mold stacks-mold 400 in_plt
	profile_stop
}

# With --threads, a line starts with group, process and thread.
FROM_MAIN='^[^;]*;[^;]*;[^;]*;_start;([^;]*;)*main;'
LIBC='([^;]*;)+'

# assert_shape SHAPE CHAIN: the samples in leaf() are whole, and have that chain from main.
assert_shape() {
	assert_share "${3:-100}" "$FROM_MAIN$1;${2}burn;leaf[; ]" "^[^;]*;$1;.*;leaf[; ]" 100
}

@test "the verifier needs under half its limit of instructions" {
	[[ $(<"$LOG") =~ verifier\ went\ through\ ([0-9]+) ]]
	report "$(uname -r): ${BASH_REMATCH[1]} instructions verified"
	((BASH_REMATCH[1] > 0 && BASH_REMATCH[1] < 500000))
}

@test "a program with frame pointers is whole inside libc's qsort, which has none" {
	assert_share 100 "${FROM_MAIN}in_qsort;${LIBC}compare[; ]" ';compare[; ]' 10
	assert_none truncated ';in_qsort;'
}

@test "a sample in a prologue has its direct caller" {
	assert_share 100 "${FROM_MAIN}in_prologue;tiny[; ]" ';tiny[; ]' 50
}

@test "a sample in a PLT stub is name@plt under its direct caller, for each linker" {
	local name

	for name in shapes lld mold; do
		assert_share 100 "${FROM_MAIN}in_plt;pthread_getconcurrency@plt[; ]" "^$(group_of $name);.*;pthread_getconcurrency@plt[; ]" 2
		assert_none truncated "^$(group_of $name);in_plt;"
	done
}

@test "lazy binding, whose frame hangs from rbx, is whole" {
		local percent=100

	[[ $HOSTTYPE != aarch64 ]] || percent=98 # there glibc's unwind data is wrong at its first and last instruction
	assert_share $percent "${FROM_MAIN}in_plt;" "^$(group_of lazy);in_plt;.*;(_dl_fixup|ld-linux[^;]*\+0x)" 100
	assert_share $percent '^[^;]*;[^;]*;[^;]*;[^[]' "^$(group_of lazy);in_plt;"
}

@test "a sample in the vDSO is named and has its direct caller" {
	assert_share 100 "${FROM_MAIN}in_vdso;(cpu_ms;)?clock_gettime;((__kernel_)?clock_gettime|\[vdso\])" ';in_vdso;.*;clock_gettime;((__kernel_)?clock_gettime|\[vdso\])' 20
	assert_some ';in_vdso;clock_gettime;(__kernel_)?clock_gettime[; ]'
	assert_none truncated ';in_vdso;'
}

@test "a sample in the kernel has its user stack and then named kernel frames" {
	assert_share 100 "${FROM_MAIN}in_kernel;syscall;(entry_SYSCALL_64[a-z_]*_\[k\];do_syscall_64|el0t_64_sync_\[k\];el0t_64_sync_handler_\[k\];el0_svc)_\[k\]" ';in_kernel;syscall;.*(do_syscall_64|el0_svc)' 20
}

@test "recursion 300 and 800 deep is whole" {
	assert_shape depth_300 '(recurse;){300}'
	assert_shape depth_800 '(recurse;){800}'
}

@test "recursion 5,000 deep is marked, keeps its leaf, and has its reason counted" {
	assert_share 100 ';depth_5000;\[truncated\];(recurse;)+burn;leaf[; ]' ';depth_5000;.*;leaf[; ]' 50
	assert_logged "too deep"
}

@test "realigned and very large frames are whole" {
	assert_shape realigned
	assert_shape large_frame
}

@test "a signal handler's stack goes on into the interrupted code, from its own stack too" {
	assert_shape in_signal "${LIBC}handler;"
	assert_shape on_altstack "${LIBC}handler;"
}

@test "a thread is whole down to its entry, and --threads names it" {
	assert_share 100 ";in_thread;helper;[^[]${LIBC}thread_entry;burn;leaf[; ]" ';in_thread;.*;leaf[; ]' 100
}

@test "both sides of clone, where glibc has no unwind data, are whole" {
	assert_some ';in_clone;.*_clone3?_\[k\]' 5
	assert_none truncated ';in_clone;'
}

@test "generated code, anonymous or in a memfd, is crossed by its frame pointer" {
	assert_shape jit_anonymous 'call_generated;\[jit\]_\[j\];'
	assert_shape jit_memfd 'call_generated;\[jit\]_\[j\];'
}

@test "code with no unwind data and a misleading bp cuts the stack and invents no frame" {
	assert_share 100 ';no_unwind_data;\[truncated\];misleading;burn;leaf[; ]' ';no_unwind_data;.*;leaf[; ]' 100
	assert_logged "no unwind data or frame pointer"
}

# bats test_tags=x86
@test "a 32-bit process has a named leaf" {
	assert_share 80 ';job-32;\[truncated\];leaf[; ]' ';job-32;\[truncated\]' 100
	assert_none '\[unknown\]' ';job-32;'
}

@test "a process whose main thread has ended is named" {
	assert_share 100 ";[^[]${LIBC}survivor;before[; ]" ';work;.*;before[; ]' 100
}

@test "an exiting or exec'ing task has only kernel frames, and is whole" {
	assert_share 100 '^[^;]*;[^;]*;[^;]*(;[^;]*_\[k\])+ [0-9]+$' ';(exit_mmap|load_elf_binary)_\[k\]' 1
}
