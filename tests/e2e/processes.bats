#!/usr/bin/env bats
# Processes that are short, many, or change their code.

load ../lib/helpers.sh

setup_file() {
	containers_begin
}

@test "jobs of 20 ms, one after another, are complete and named from a cold start" {
	image loop "$W/job-101"
	profile_start loop folded
	# shellcheck disable=SC2016 # the container's shell expands it
	container_run loop sh -c 'for i in $(busybox seq 60); do job-101 20; done'
	profile_stop
	report "$(samples truncated ';job-101;') of $(samples ';job-101;') samples truncated"
	assert_complete 98 ';job-101;' 1000
	assert_share 98 "${MAIN}outer;leaf_101[; ]" ';leaf_101[; ]|job-101\+0x' 900
}

@test "a storm of forks is complete and named, and shares one table" {
	local forks=3000

	[[ -z ${IN_GUEST:-} ]] || forks=300
	image storm "$W/work"
	profile_run storm work forks "$forks"
	sample_until 500 ';work;' profile_run storm work forks "$forks"
	sample_until 100 ';in_child' profile_run storm work forks "$forks"
	assert_complete 98 ';work;' 500
	assert_share 100 "${MAIN}forks;in_child[; ]" ';in_child' 100
	assert_none '\[lost\]'
	[[ $(<"$LOG") =~ ([0-9]+)\ chunks\ of\ rows\ loaded,\ 0\ evicted ]]
	((BASH_REMATCH[1] < 60))
}

@test "code from dlopen or exec in mid-run is named" {
	image change "$W/work" "$W/job-102" "$W/library.so:/lib/library.so"
	profile_start change folded
	container_run change sh -c 'work load 200 /lib/library.so; work replace 200 /bin/job-102 200'
	profile_stop
	assert_some "${MAIN}load;library_entry;library_hidden[; ]" 150
	assert_some ";work;.*;main;replace;before[; ]" 150
	assert_some ";job-102;.*;main;outer;leaf_102[; ]" 150
	assert_none 'job-102\+|;job-102;.*before'
}

# bats test_tags=full
@test "identical files in different images share a table, and a full pool evicts without truncating stacks" {
	local n

	for n in 1 2 3; do
		image "copy$n" "$W/stacks-plain" /lib/x86_64-linux-gnu/libc.so.6:/lib/x86_64-linux-gnu/libc.so.6
		container_start "copy$n" stacks-plain 600000 in_qsort
	done
	profile_start shared folded
	wait_for_cpu 100 copy{1,2,3}
	profile_stop
	[[ $(<"$LOG") =~ ([0-9]+)\ files\ of\ ([0-9]+)\ contents ]]
	((BASH_REMATCH[1] - BASH_REMATCH[2] >= 4))

	profile_start evicted folded -F 99 --tune pool-kib=48 --tune ring-kib=32768
	wait_for_cpu 700
	image roamer "$W/stacks-plain"
	container_run roamer stacks-plain 300 in_vdso in_kernel # in other chunks of the C library
	container_remove roamer
	wait_for_cpu 700
	profile_stop
	for n in 1 2 3; do
		container_remove "copy$n"
	done
	[[ $(<"$LOG") =~ loaded,\ [1-9][0-9]*\ evicted ]] || fail "$(<"$LOG")"
	report "$(grep -o "[0-9]* chunks.*" "$LOG")"
	assert_share 100 "${MAIN}in_qsort[; ]" ';in_qsort;' 50
}

@test "a BPF program that is loaded during the run is named" {
	profile_start bpf folded
	join_cgroup "$(mount_of cpu)$PARENT/bpf" "$W/work" bpf 400
	profile_stop
	assert_some ';in_bpf;.*;bpf_prog_[0-9a-f]+_count_down_\[k\]' 100
}
