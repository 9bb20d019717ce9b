#!/usr/bin/env bats
# shellcheck disable=SC2016 # jq's variables
# Memory, where it takes a whole machine: compaction, khugepaged, swap, and running out. Only ever run in a guest.

load ../lib/helpers.sh
load ../lib/memory.sh

setup_file() {
	[[ -n ${IN_GUEST:-} ]] || fail "these tests change the machine: run them through tools/guest"
	containers_begin
	cp "$W/leak" "$SCRATCH/base/bin/"
	insmod /run/modules/brd.ko rd_nr=1 rd_size=131072
	busybox mkswap /dev/ram0
}

teardown() {
	stop_containers
	busybox swapoff /dev/ram0 2>/dev/null || true
}

# has_risen COUNTER FROM BY
has_risen() {
	(($(vmstat_of "$1") >= $2 + $3))
}

@test "pages that compaction moves stay with the stack that first touched them" {
	local moved

	# Or the kernel may move them before they are counted, or keep the holes in a CPU's own list.
	echo 0 >/proc/sys/vm/compaction_proactiveness
	echo 10000 | tee /proc/sys/vm/percpu_pagelist_*fraction >/dev/null
	profile_start moved folded --memory
	container_start moved leak holes=96
	await moved
	moved=$(vmstat_of pgmigrate_success)
	echo 1 >/proc/sys/vm/compact_memory
	report "$(($(vmstat_of pgmigrate_success) - moved)) pages moved"
	has_risen pgmigrate_success "$moved" 3000 # over a tenth of its 24,576, or losing them all would pass
	profile_stop
	assert_holds 96 ";fill_holes;\[anon\]$END"
}

@test "pages that were moved and then freed are no longer held" {
	profile_start freed folded --memory
	container_start freed leak holes=96 gate unmap shared=32
	await freed waiting
	echo 1 >/proc/sys/vm/compact_memory
	open_gate freed
	await freed
	profile_stop
	assert_holds 32 ';fill_shared;' 15
	(($(samples fill_holes) < 2 * MIB)) || fail "$(show_stacks .)"
}

@test "pages that khugepaged joins stay with the stack that first touched them" {
	local joined

	echo 10 >/sys/kernel/mm/transparent_hugepage/khugepaged/scan_sleep_millisecs
	joined=$(vmstat_of thp_collapse_alloc)
	profile_start joined folded --memory
	container_start joined leak anon=96 join
	await joined
	eventually has_risen thp_collapse_alloc "$joined" 40
	profile_stop
	assert_holds 96 ";fill_anon;\[anon\]$END"
}

@test "what is swapped out is no longer held, and is its reader's once it is back" {
	busybox swapon /dev/ram0
	profile_start swapped folded --memory
	container_start swapped leak anon=128 pageout=80 retouch=32
	await swapped
	profile_stop
	assert_holds 48 ";fill_anon;\[anon\]$END" 15
	assert_holds 32 ";retouch;\[anon\]$END" 15
	assert_near "$(charge_of swapped)" 2 "$(samples)" total
}

@test "a kill at no limit is put down to the machine" {
	profile_start greedy why --json --memory -e cpu-clock -F 19
	container_start greedy leak gate huge=2000 huge=2000
	await greedy waiting
	echo 1000 >"/proc/$(pid_of greedy)/oom_score_adj"
	open_gate greedy
	await_death greedy
	profile_stop
	assert_json '.[0] | .cause == "oom" and (.evidence | (.limit | contains("the machine ran out")) and (.["touched in"] | startswith("fill_huge")))'
}
