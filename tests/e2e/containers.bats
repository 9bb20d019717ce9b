#!/usr/bin/env bats
# shellcheck disable=SC2016 # jq's variables
# Containers that come and go, and how they are told apart.

load ../lib/helpers.sh

setup_file() {
	containers_begin
}

# A sample is named if no frame of it is an offset. Guests have no debug file for the stripped C
# library and its loader, so there an offset in those is the right name.
assert_named() {
	local all unnamed stripped=${IN_GUEST:+'libc\.so\.6|ld-linux-x86-64\.so\.2'}

	all=$(samples)
	((all > 0))
	sed -E "s/;($stripped)\+0x/;/g" "$OUT" >"$OUT.named"
	unnamed=$(OUT=$OUT.named samples ';\[lost\]|\+0x[0-9a-f]+[; ]')
	report "$((all - unnamed)) of $all samples named"
	((unnamed * 10 <= all)) || fail "$(OUT=$OUT.named show_stacks '\+0x')"
}

@test "a container of 200 ms that is removed with its files keeps its cgroup path and names" {
	image brief "$W/job-101"
	profile_start brief folded --by cgroup
	container_run brief job-101 200
	container_remove brief
	profile_stop
	assert_share 100 "^$PARENT/$(id_of brief);" . 150
	assert_share 90 "${MAIN}outer;leaf_101" ';job-101;.*(outer|leaf|truncated|job-101\+)' 150
	assert_named
}

# bats test_tags=core,full
@test "so do 50 containers of 20 ms with 50 different binaries" {
	local n count=50

	[[ -z ${IN_GUEST:-} || -n ${FULL:-} ]] || count=10 # each takes seconds to emulate
	profile_start fifty folded --by cgroup
	for ((n = 101; n <= 100 + count; n++)); do
		image "job$n" "$W/job-$n:/bin/job"
		container_run "job$n" job 20
		container_remove "job$n"
	done
	profile_stop
	assert_share 100 "^$PARENT/[0-9a-f]{64};" . $((16 * count))
	assert_share 90 "${MAIN}outer;leaf_1" ';job;.*(outer|leaf|truncated|job\+)' $((14 * count))
	assert_named
	# "job1" is 6a6f6231 in an id, and each digit N is 3N.
	assert_share 100 '/6a6f62313(.)3(.)0*;.*;leaf_1\1\2[; ]' ';leaf_1'
}

has_freed() {
	(($(stat -f -c %f "$SCRATCH") >= $1))
}

# bats test_tags=full
@test "removing a container frees its disk space while ctrprof runs, even for a binary too large to copy that another still runs" {
	local before

	image large "$W/job-102"
	head -c 20M /dev/zero >"$SCRATCH/padding"
	objcopy --add-section .debug_padding="$SCRATCH/padding" "$SCRATCH/large/layer/bin/job-102"
	rm "$SCRATCH/padding"
	image replica "$SCRATCH/large/layer/bin/job-102:/bin/replica"
	profile_start large folded
	container_start large job-102 600000
	wait_for_cpu 300 large
	container_start replica replica 600000
	wait_for_cpu 300 replica
	before=$(stat -f -c %f "$SCRATCH")
	container_remove large
	PATIENCE=20 eventually has_freed $((before + 5000))
	wait_for_cpu 300 replica
	profile_stop
	container_remove replica
	assert_share 99 "${MAIN}outer;leaf_102" ';leaf_102|;(job-102|replica)\+0x' 500
}

@test "--cgroup on a pod takes in a container that starts later, and a cgroup that is made again" {
	local pod=$PARENT/kubepods/burstable/pod1 mount

	image first "$W/job-103"
	image second "$W/job-104"
	image outsider "$W/job-105"
	for mount in $(cgroup_mounts); do
		mkdir -p "$mount$pod"
	done
	profile_start pod folded --cgroup "$pod"
	CGROUP=$pod/$(id_of first) container_run first job-103 200
	container_run outsider job-105 100
	for mount in $(cgroup_mounts); do
		rmdir "$mount$pod"
	done
	CGROUP=$pod/$(id_of second) container_run second job-104 200
	profile_stop
	assert_some "^$(group_of first);job-103;.*;leaf_103" 100
	assert_some "^$(group_of second);job-104;.*;leaf_104" 100
	assert_none "job-105"
}

@test "processes that differ only in one controller's cgroup are told apart" {
	local cpu pids

	cpu=$(mount_of cpu)$PARENT
	pids=$(mount_of pids)$PARENT
	profile_start apart folded
	join_cgroup "$cpu/one" "$W/job-106" 200
	join_cgroup "$cpu/two" "$W/job-107" 200
	join_cgroup "$pids/three" "$W/job-108" 200
	profile_stop
	assert_share 100 "^$PARENT/one;" leaf_106 100
	assert_share 100 "^$PARENT/two;" leaf_107 100
	assert_share 100 "^$PARENT/three;" leaf_108 100
}

@test "namespaces that live one after another are separate groups, whatever their inode numbers" {
	local n

	profile_start lifetimes folded --by ns:pid
	for n in 109 110 111; do
		join_cgroup "$(mount_of cpu)$PARENT/same" unshare --pid --fork "$W/job-$n" 150
		sleep 0.3 # for the kernel to free the number
	done
	profile_stop
	assert_share 100 '^pid:\[[0-9]+\](#[0-9]+)?;' ';leaf_1' 300
	(($(grep ';leaf_1' "$OUT" | cut -d ';' -f 1 | sort -u | wc -l) == 3))
}

@test "so are namespaces that live side by side in one cgroup, with neighbouring numbers" {
	profile_start neighbours folded --by ns:uts
	# shellcheck disable=SC2016 # the inner shell expands it
	join_cgroup "$(mount_of cpu)$PARENT/same" sh -c 'for n in 1 2 3 4 5 6 7 8; do unshare --uts "$0/job-10$n" 100 & done; wait' "$W"
	profile_stop
	(($(grep ';leaf_1' "$OUT" | cut -d ';' -f 1 | sort -u | wc -l) == 8)) || fail "$(show_stacks ';leaf_1')"
}
