#!/usr/bin/env bats
# A recorder lives in the kernel: it outlives its daemon, and only `stop` removes it.

load ../lib/helpers.sh

setup_file() {
	containers_begin
	private_recorders
	export OUT=$SCRATCH/out LOG=$SCRATCH/log
}

teardown_file() {
	end_recorders
	containers_end
}

is_unloaded() {
	! bpftool map show id "$1" &>/dev/null
}

@test "after kill -9 of the daemon, start takes over and no container's count is lost; stop leaves nothing" {
	local daemon map used all

	image steady "$W/job-101"
	image unseen "$W/job-102"
	start_recorder kept --cgroup "$PARENT" --wait -F 499
	daemon=$(keeper_of kept)
	RESOURCES='"cpu": {"quota": 50000, "period": 100000}' container_start steady job-101 600000
	sleep 1 # these samples are only in the daemon's memory, and the kernel's tallies
	kill -KILL "$daemon"
	eventually is_gone "$daemon"
	container_run unseen job-102 600
	container_remove unseen
	run -0 "$CTRPROF" status kept
	assert_has "$output" "dead, but the kernel still counts"

	start_recorder kept
	sleep 2
	oci pause steady
	used=$(cpu_used "$PARENT/$(id_of steady)")
	"$CTRPROF" folded -v --attach kept >"$OUT" 2>"$LOG"
	all=$(samples "^$(group_of steady);")
	report "$all samples of 2004 us, $(samples "^$(group_of steady);\[lost") of them without stacks, for $used us of CPU time"
	((all * 2004 >= used * 90 / 100 && all * 2004 <= used * 110 / 100))
	assert_some "${MAIN}outer;leaf_101[; ]" 400
	assert_some "^$(group_of unseen);" 270
	assert_accounted

	daemon=$(keeper_of kept)
	map=$(bpftool map show pinned /sys/fs/bpf/ctrprof/kept/map-ring | awk -F : 'NR == 1 { print $1 }')
	"$CTRPROF" stop kept
	is_gone "$daemon"
	[[ ! -e /sys/fs/bpf/ctrprof && ! -e /var/lib/ctrprof && ! -e /run/ctrprof ]]
	eventually is_unloaded "$map" # so no link or program is left that uses it
}
