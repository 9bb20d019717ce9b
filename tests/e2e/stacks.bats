#!/usr/bin/env bats
# One profile of every shape of stack, each checked against the call chain in its source.

# bats file_tags=core

load ../lib/helpers.sh

setup_file() {
	containers_begin
	image shapes "$W"/stacks-{plain,fp,lld,mold} "$W/work"
	[[ $HOSTTYPE != x86_64 ]] || image shapes "$W/job-32" /lib32/libc.so.6:/lib32/libc.so.6 /lib/ld-linux.so.2:/lib/ld-linux.so.2
	image lazy "$W/stacks-plain"
	image lld "$W/stacks-lld"
	image mold "$W/stacks-mold"
	profile_start shapes folded --threads
	run_in shapes "stacks-plain 250 in_prologue in_plt in_vdso in_kernel depth_300 depth_800 depth_5000 realigned
		large_frame in_signal on_altstack in_thread in_clone jit_anonymous jit_memfd;
		stacks-fp 250 in_qsort; [ ! -e /bin/job-32 ] || job-32 250; work headless 250; $EXECS"
	run_in lazy 'LD_BIND_NOT=1 stacks-plain 400 in_plt'
	run_in lld 'stacks-lld 400 in_plt'
	run_in mold 'stacks-mold 400 in_plt'
	profile_stop
}

# shellcheck disable=SC2016 # the container's shell expands it
EXECS='for i in $(busybox seq 60); do work forks 0; done'

# run_in CONTAINER SCRIPT
run_in() {
	container_run "$1" sh -ec "$2"
	umount "$SCRATCH/$1/rootfs"
}

# again CONTAINER SCRIPT: another profile, for sample_until.
again() {
	profile_start again folded --threads
	run_in "$@"
	profile_stop
}

# With --threads, a line starts with group, process and thread.
LINE_START='^[^;]*;[^;]*;[^;]*;'
FROM_MAIN="${LINE_START}_start;([^;]*;)*main;"
LIBC='([^;]*;)+'

# assert_shape SHAPE CHAIN: the samples in leaf() are complete, and have that chain from main.
assert_shape() {
	assert_share "${3:-100}" "$FROM_MAIN$1;${2}burn;leaf[; ]" "^[^;]*;$1;.*;leaf[; ]" 100
}

# bats test_tags=since-5_16
@test "the verifier needs under half its limit of instructions" {
	[[ $(<"$LOG") =~ verifier\ went\ through\ ([0-9]+) ]]
	report "$(uname -r): ${BASH_REMATCH[1]} instructions verified"
	((BASH_REMATCH[1] > 0 && BASH_REMATCH[1] < 500000))
}

@test "a program with frame pointers is complete inside libc's qsort, which has none" {
	sample_until 10 ';compare[; ]' again shapes 'stacks-fp 1000 in_qsort'
	assert_share 100 "${FROM_MAIN}in_qsort;${LIBC}compare[; ]" ';compare[; ]' 10
	without_kernel_cuts assert_complete 100 ';in_qsort;'
}

@test "a sample in a prologue has its direct caller" {
	sample_until 50 ';tiny[; ]' again shapes 'stacks-plain 1000 in_prologue'
	assert_share 100 "${FROM_MAIN}in_prologue;tiny[; ]" ';tiny[; ]' 50
}

@test "a sample in a PLT stub is name@plt under its direct caller, for each linker" {
	local name stub

	for name in shapes lld mold; do
		stub="^$(group_of $name);.*;pthread_getconcurrency@plt[; ]"
		sample_until 2 "$stub" again $name "stacks-${name/shapes/plain} 1000 in_plt"
		assert_share 100 "${FROM_MAIN}in_plt;pthread_getconcurrency@plt[; ]" "$stub" 2
		without_kernel_cuts assert_complete 100 "^$(group_of $name);in_plt;"
	done
}

@test "lazy binding, whose frame hangs from rbx, is complete" {
	local percent=100 binding

	[[ $HOSTTYPE != aarch64 ]] || percent=98 # there glibc's unwind data is wrong at its first and last instruction
	binding="^$(group_of lazy);in_plt;.*;(_dl_fixup|ld-linux[^;]*\+0x)"
	sample_until 100 "$binding" again lazy 'LD_BIND_NOT=1 stacks-plain 1000 in_plt'
	assert_share $percent "${FROM_MAIN}in_plt;" "$binding" 100
	without_kernel_cuts assert_complete $percent "^$(group_of lazy);in_plt;"
}

@test "a sample in the vDSO is named and has its direct caller" {
	sample_until 20 ';in_vdso;.*;clock_gettime;((__kernel_)?clock_gettime|\[vdso\])' again shapes 'stacks-plain 1000 in_vdso'
	sample_until 1 ';in_vdso;clock_gettime;(__kernel_)?clock_gettime[; ]' again shapes 'stacks-plain 1000 in_vdso'
	assert_share 100 "${FROM_MAIN}in_vdso;(cpu_ms;)?clock_gettime;((__kernel_)?clock_gettime|\[vdso\])" ';in_vdso;.*;clock_gettime;((__kernel_)?clock_gettime|\[vdso\])' 20
	without_kernel_cuts assert_complete 100 ';in_vdso;'
}

@test "a sample in the kernel has its user stack and then named kernel frames" {
	sample_until 20 ';in_kernel;syscall;.*(do_syscall_64|el0_svc)' again shapes 'stacks-plain 1000 in_kernel'
	assert_share 100 "${FROM_MAIN}in_kernel;syscall;(entry_SYSCALL_64[a-z_]*_\[k\];do_syscall_64|el0t_64_sync_\[k\];el0t_64_sync_handler_\[k\];el0_svc)_\[k\]" ';in_kernel;syscall;.*(do_syscall_64|el0_svc)' 20
}

@test "recursion 300 and 800 deep is complete" {
	assert_shape depth_300 '(recurse;){300}'
	sample_until 100 '^[^;]*;depth_800;.*;leaf[; ]' again shapes 'stacks-plain 250 depth_800'
	assert_shape depth_800 '(recurse;){800}'
}

@test "recursion 5,000 deep is marked, keeps its leaf, and has its reason counted" {
	assert_share 100 ';depth_5000;\[truncated\];(recurse;)+burn;leaf[; ]' ';depth_5000;.*;leaf[; ]' 50
	assert_logged "too deep"
}

@test "realigned and very large frames are complete" {
	assert_shape realigned
	assert_shape large_frame
}

@test "a signal handler's stack goes on into the interrupted code, from its own stack too" {
	assert_shape in_signal "${LIBC}handler;"
	assert_shape on_altstack "${LIBC}handler;"
}

@test "a thread is complete down to its entry, and --threads names it" {
	assert_share 100 ";in_thread;helper;[^[]${LIBC}thread_entry;burn;leaf[; ]" ';in_thread;.*;leaf[; ]' 100
	without_kernel_cuts assert_complete 100 ';in_thread;helper;'
}

@test "both sides of clone, where glibc has no unwind data, are complete" {
	sample_until 5 ';in_clone;.*_clone3?_\[k\]' again shapes 'stacks-plain 500 in_clone'
	without_kernel_cuts assert_complete 100 ';in_clone;'
}

@test "generated code, anonymous or in a memfd, is crossed" {
	assert_shape jit_anonymous 'call_generated;\[jit\]_\[j\];'
	assert_shape jit_memfd 'call_generated;\[jit\]_\[j\];'
}

# bats test_tags=x86
@test "a 32-bit process is complete" {
	assert_share 100 "${FROM_MAIN}outer;leaf[; ]" ';job-32;.*;leaf[; ]' 100
	assert_none '\[unknown\]' ';job-32;'
}

@test "a process whose main thread has ended is named" {
	assert_share 100 ";[^[]${LIBC}survivor;before[; ]" ';work;.*;before[; ]' 100
	assert_complete 100 ';work;.*;before[; ]'
}

@test "an exiting or exec'ing task has only kernel frames, and is complete" {
	sample_until 3 ';(exit_mmap|load_elf_binary)_\[k\]' again shapes "$EXECS; $EXECS"
	assert_share 100 '^[^;]*;[^;]*;[^;]*(;[^;]*_\[k\])+ [0-9]+$' ';(exit_mmap|load_elf_binary)_\[k\]' 1
}
