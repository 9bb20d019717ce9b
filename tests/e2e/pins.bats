#!/usr/bin/env bats
# A recorder lives in the kernel: it outlives its daemon, and only `stop` removes it.

load ../lib/helpers.sh
load ../lib/recorders.sh

setup_file() {
	containers_begin
	private_recorders
	export OUT=$SCRATCH/out LOG=$SCRATCH/log
}

teardown_file() {
	end_recorders
	containers_end
}

# bats test_tags=core,full
@test "after kill -9 of the daemon, start takes over and no container's count is lost; stop leaves nothing" {
	local daemon map used stolen all

	image steady "$W/job-101"
	image unseen "$W/job-102"
	start_recorder kept --cgroup "$PARENT" --wait -F 499
	daemon=$(daemon_of kept)
	stolen=$(stolen_us)
	RESOURCES='"cpu": {"quota": 50000, "period": 100000}' container_start steady job-101 600000
	# Until the daemon stores them, these samples are only in its memory and in the sample counters.
	wait_for_cpu 1000 steady
	kill -KILL "$daemon"
	eventually is_gone "$daemon"
	container_run unseen job-102 4100
	container_remove unseen
	run -0 "$CTRPROF" status kept
	assert_has "$output" "dead, but the kernel still counts"

	start_recorder kept
	eventually has_used "$(mount_of cpuacct)$PARENT/$(id_of steady)" 4100000
	eventually has_recorded kept "${MAIN}outer;leaf_101[; ]" 400
	oci pause steady
	used=$(cpu_used "$PARENT/$(id_of steady)")
	stolen=$(stolen_us "$stolen")
	"$CTRPROF" folded -v --attach kept >"$OUT" 2>"$LOG"
	all=$(samples "^$(group_of steady);")
	report "$all samples of 2004 us, $(samples "^$(group_of steady);\[lost") of them without stacks, for $used us of CPU time"
	assert_sampled "$all" "$used" 499 "$stolen"
	assert_some "${MAIN}outer;leaf_101[; ]" 400
	assert_some "^$(group_of unseen);" 1842 # 4.5 standard deviations below the 2,046 of its loop alone
	assert_accounted

	daemon=$(daemon_of kept)
	map=$(bpftool map show pinned /sys/fs/bpf/ctrprof/kept/map-ring | awk -F : 'NR == 1 { print $1 }')
	bpftool map show id "$map"
	"$CTRPROF" stop kept
	is_gone "$daemon"
	[[ ! -e /sys/fs/bpf/ctrprof && ! -e /var/lib/ctrprof && ! -e /run/ctrprof ]]
	eventually is_unloaded map "$map" # so no link or program is left that uses it
}
