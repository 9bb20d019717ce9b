#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # inner shells' variables, and those that `run` sets
# What needs a whole machine: no selector, sysctls, modules and CPUs. Only ever run in a guest.

load ../lib/helpers.sh
load ../lib/recorders.sh

setup_file() {
	[[ -n ${IN_GUEST:-} ]] || fail "these tests change the machine: run them through tools/guest"
	containers_begin
	export WHOLE_GUEST=1 OUT=$SCRATCH/out LOG=$SCRATCH/log
}

teardown() {
	[[ ! -e /sys/devices/system/cpu/cpu1 ]] || echo 1 >/sys/devices/system/cpu/cpu1/online
	echo 0 >/proc/sys/kernel/kptr_restrict
}

profile_all() {
	profile_start all folded
	container_run inner job-101 2000
	"$W/job-102" 2000
	profile_stop
	umount "$SCRATCH/inner/rootfs"
	assert_accounted
}

# bats test_tags=core
@test "with no selector, containers, plain processes and kernel threads all show" {
	image inner "$W/job-101"
	profile_all
	sample_until 1 ';kthread_\[k\]' profile_all
	assert_some "^$(group_of inner);job-101;_start;.*;leaf_101[; ]" 100
	assert_some "^/;job-102;_start;.*;leaf_102[; ]" 100
	assert_share 100 '^/;[^;]*(;[^;]*_\[k\])+ [0-9]+$' ';kthread_\[k\]' 1
}

profile_softirqs() {
	profile_start idle folded
	"$W/work" datagrams 8000
	sleep 1 # both CPUs are idle
	profile_stop
}

# Receive packet steering has the other, idle CPU do the receiving half in a softirq.
@test "softirq work on an idle CPU shows apart from containers, and idle time does not" {
	echo 2 >/sys/class/net/lo/queues/rx-0/rps_cpus
	taskset -p 1 $BASHPID >/dev/null # ctrprof too, which would keep that CPU busy with symbolizing
	profile_softirqs
	# On a busy host the emulator holds a tick back until the softirq loop enables interrupts.
	MOST_RUNS=8 sample_until 10 '^\[softirq\];swapper/1;.*;(handle_softirqs|__do_softirq)_\[k\]' profile_softirqs
	echo 0 >/sys/class/net/lo/queues/rx-0/rps_cpus
	without_kernel_cuts assert_share 100 '^\[softirq\];.*(softirq|irq_exit|sysvec|interrupt)[a-z_]*_\[k\]' ';swapper/'
}

# profile_datagrams RATE [ADDRESS]
profile_datagrams() {
	"$CTRPROF" folded -F "$1" -- "$W/work" datagrams 2000 "${@:2}" >"$OUT" 2>"$LOG"
}

@test "a module's functions are named" {
	insmod /run/modules/dummy.ko numdummies=1
	/run/busybox ip address add 192.0.2.1/24 dev dummy0
	/run/busybox ip link set dummy0 up
	# The dummy device drops every packet, so nothing leaves even the guest.
	profile_datagrams 4999 192.0.2.2
	sample_until 1 ';dev_hard_start_xmit_\[k\];dummy_xmit_\[k\]' profile_datagrams 4999 192.0.2.2
	rmmod dummy
}

@test "with a CPU offline, and 255 possible, it works" {
	# Newer kernels ignore the empty sockets that this QEMU describes.
	[[ $(uname -r) != [56].* || $(</sys/devices/system/cpu/possible) == 0-254 ]]
	echo 0 >/sys/devices/system/cpu/cpu1/online
	"$CTRPROF" folded -F 999 -- "$W/job-101" 2000 >"$OUT" 2>"$LOG"
	assert_some "${MAIN}outer;leaf_101[; ]" 100
}

# bring_online: the second CPU, until the profiler whose log is $LOG has taken note.
bring_online() {
	local before

	before=$(grep -c 'CPU 1 went' "$LOG" || true)
	echo 1 >/sys/devices/system/cpu/cpu1/online
	eventually has_noted_hotplugs $((before + 1))
}

has_noted_hotplugs() {
	(($(grep -c 'CPU 1 went' "$LOG") >= $1))
}

on_second_cpu() {
	join_cgroup "$(mount_of cpu)$PARENT/second" taskset 2 "$@"
}

@test "a CPU that comes online during a run is sampled, and again after it has been offline" {
	echo 0 >/sys/devices/system/cpu/cpu1/online
	profile_start hotplug folded --cgroup "$PARENT"
	bring_online
	on_second_cpu "$W/job-101" 1000
	echo 0 >/sys/devices/system/cpu/cpu1/online
	eventually has_noted_hotplugs 2
	bring_online
	on_second_cpu "$W/job-102" 1000
	profile_stop
	assert_some "${MAIN}outer;leaf_101[; ]" 100
	assert_some "${MAIN}outer;leaf_102[; ]" 100
	assert_accounted
}

@test "so is one that came online while a recorder's daemon was dead, once another takes over" {
	local daemon

	private_recorders
	echo 0 >/sys/devices/system/cpu/cpu1/online
	start_recorder plugged --cgroup "$PARENT" --wait -F 999
	daemon=$(daemon_of plugged)
	kill -KILL "$daemon"
	eventually is_gone "$daemon"
	echo 1 >/sys/devices/system/cpu/cpu1/online
	start_recorder plugged
	on_second_cpu "$W/job-101" 1000
	has_recorded plugged "${MAIN}outer;leaf_101[; ]" 100
	end_recorders
}

# bats test_tags=core
@test "with kptr_restrict 2 kernel frames still have names" {
	echo 2 >/proc/sys/kernel/kptr_restrict
	profile_datagrams 999
	sample_until 50 "${MAIN}datagrams;.*__sys_sendto_\[k\]" profile_datagrams 999
}

# bats test_tags=core
@test "perf_event_paranoid 3 is named when CAP_PERFMON is not enough, and the fix works" {
	local lesser=(setpriv --bounding-set -sys_admin "$CTRPROF" folded -d 100ms)

	echo 3 >/proc/sys/kernel/perf_event_paranoid
	run -1 "${lesser[@]}"
	assert_has "$output" "sysctl kernel.perf_event_paranoid=2"
	echo 2 >/proc/sys/kernel/perf_event_paranoid
	run -0 "${lesser[@]}"
}

# bats test_tags=core
@test "on a systemd node, a /kubepods path finds its twin" {
	local slice=/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-podab_cd.slice

	CGROUP=$slice/cri-containerd-$(id_of twin).scope container_start twin busybox sleep 600
	run -0 "$CTRPROF" ps --cgroup "/kubepods/burstable/podab-cd/$(id_of twin)"
	assert_has "$output" "systemd's cgroup names"
	assert_has "$output" "$(group_of twin)  containerd"
	run -1 "$CTRPROF" ps --wait --cgroup "/kubepods/burstable/podab-cd/$(id_of later)"
	assert_has "$output" "--container $(group_of later) --wait"
}

# In a guest, since asking for this form can crash other perf users on the machine.
# Linux 5.10 lacks it, and must get as far by the files' first pages.
@test "MMAP2 records with build ids lead to libraries and to a program that is gone" {
	image same "$W/job-103"
	RESOURCES='"cpu": {"quota": 10000, "period": 100000}' container_start same job-103 600000
	profile_start ids folded --tune mmap-build-ids=1 --tune ring-kib=32768 --cgroup "$PARENT"
	run_unseen gone "$W/job-103" 200
	profile_stop
	container_remove same
	assert_share 90 ';gone;_start;__libc_start_main;.*;main;outer;leaf_103[; ]' ';gone;.*(leaf_103|gone\+0x)'
}

# Last, since it cannot be undone.
@test "kernel lockdown is named as the cause, also where securityfs is not mounted" {
	mount -t securityfs securityfs /sys/kernel/security
	echo confidentiality >/sys/kernel/security/lockdown
	umount /sys/kernel/security
	run -1 "$CTRPROF" doctor
	[[ $output == *"FAIL  BPF"*"fix: kernel lockdown forbids"* ]]
}
