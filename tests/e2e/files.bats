#!/usr/bin/env bats
# The names are those of the code that ran, whatever happens to its file.

load ../lib/helpers.sh

setup_file() {
	containers_begin
}

# assert_job WITHIN LEAF: samples in the program's own code have its one true stack.
# A name with a dot is a library's: the loader and the C library also run before and after main.
assert_job() {
	assert_share 98 ";main;outer;($2|cpu_ms)[; ]" "$1(.*(outer|leaf|truncated)|(.*;)?[^;.]*\+0x[0-9a-f]+$END)" 50
	assert_complete 98 "$1.*;$2[; ]" 50
}

@test "one path with different binaries in two containers and on the host gets three sets of names" {
	cp "$W/job-103" "$SCRATCH/app"
	image one "$W/job-101:$SCRATCH/app"
	image two "$W/job-102:$SCRATCH/app"
	profile_start path folded
	container_run one "$SCRATCH/app" 150
	container_run two "$SCRATCH/app" 150
	join_cgroup "$(mount_of cpu)$PARENT/host" "$SCRATCH/app" 150
	profile_stop
	assert_job "^$(group_of one);app;" leaf_101
	assert_job "^$(group_of two);app;" leaf_102
	assert_job "^$PARENT/host;app;" leaf_103
}

all_fates_run() {
	(($(pgrep --count --parent "$(pid_of fates)" 'deleted|replaced|touched|chmodded|noid|later') == 6))
}

@test "a binary that is deleted, replaced, touched or chmodded keeps its names, before the profile or during it" {
	local bin=$SCRATCH/fates/rootfs/bin

	image fates "$W/job-101:/bin/deleted" "$W/job-102:/bin/replaced" "$W/job-103:/bin/touched" \
		"$W/job-104:/bin/chmodded" "$W/job-noid:/bin/noid" "$W/job-105:/bin/later" "$W/job-106:/bin/other"
	# shellcheck disable=SC2016 # the container's shell expands it
	container_start fates sh -c 'for p in deleted replaced touched chmodded noid later; do $p 600000 & done; wait'
	eventually all_fates_run
	rm "$bin/deleted"
	mv "$bin/other" "$bin/replaced"
	touch "$bin/touched"
	chmod 700 "$bin/chmodded" "$bin/noid"
	profile_start fates folded
	wait_for_cpu 750 fates
	touch "$SCRATCH/fates/layer/bin/later" # the very inode that is mapped
	rm "$bin/later"
	wait_for_cpu 750 fates
	profile_stop
	container_remove fates
	assert_job ';deleted;' leaf_101
	assert_job ';replaced;' leaf_102
	assert_job ';touched;' leaf_103
	assert_job ';chmodded;' leaf_104
	assert_job ';noid;' leaf_noid
	assert_job ';later;' leaf_105
}

@test "a file that is rewritten in place between two runs has each run's names" {
	image rewrite "$W/job-107" "$W/job-108"
	profile_start rewrite folded
	container_run rewrite sh -c 'busybox cp /bin/job-107 /app; busybox ln /app /first; busybox ln /app /second;
		/first 300; busybox cat /bin/job-108 >/app; /second 300'
	profile_stop
	assert_job ';first;' leaf_107
	assert_job ';second;' leaf_108
}

# bats test_tags=full
@test "a file that is gone is named by its build id, from another container or from --debug-dir" {
	mkdir "$SCRATCH/debug"
	objcopy --only-keep-debug "$W/job-lld" "$SCRATCH/debug/gone.debug"
	image twin "$W/job-111:/bin/twin"
	profile_start gone folded --debug-dir "$SCRATCH/debug" --tune ring-kib=32768
	run_unseen first "$W/job-111" 100
	run_unseen second "$W/job-lld" 100
	container_run twin twin 100
	profile_stop
	assert_some "^$(group_of first);gone;.*;leaf_111[; ]" 50
	assert_some "^$(group_of second);gone;.*;leaf[; ]" 50
	assert_none 'gone\+0x'
}

@test "a file with no section headers has its exported names" {
	image headerless "$W/inlined-headerless:/bin/app"
	profile_run headerless app 100
	assert_some "${MAIN}ingest;store[; ]" 50
}
