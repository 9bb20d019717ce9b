#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # inner shells' variables, and those that `run` sets
# Machines and privileges that are not ideal. Changes are made in private namespaces.

load ../lib/helpers.sh

setup_file() {
	containers_begin
	image busy "$W/work"
	RESOURCES='"cpu": {"quota": 40000, "period": 100000}' container_start busy work datagrams 6000000
	cp "$CTRPROF" "$SCRATCH/ctrprof" # where any user can run it
	export OUT=$SCRATCH/out LOG=$SCRATCH/log
}

teardown() {
	local own

	own=$(mount_of cpu)$PARENT-self
	[[ ! -d $own ]] || remove_cgroup "$own"
}

# under WRAPPER...: a short profile of the busy container, run through that.
under() {
	"$@" "$SCRATCH/ctrprof" folded --cgroup "$PARENT" -F 499 -d 700ms >"$OUT" 2>"$LOG"
}

# after SCRIPT COMMAND...: runs the command in a mount namespace that the script has changed.
after() {
	unshare --mount sh -ec "$1"'; exec "$@"' - "${@:2}"
}

# sample_under WRAPPER...: as many of those as it takes to have samples to judge.
sample_under() {
	under "$@"
	sample_until 50 "^$(group_of busy);" under "$@"
}

assert_working() {
	assert_share 90 "^$(group_of busy);work;_start;.*;main;datagrams[; ]" .
}

@test "doctor finds nothing wrong here" {
	run -0 "$CTRPROF" doctor
	[[ $output != *FAIL* && $output == *"the sampler loads"*"its unwinder loads"* ]]
}

@test "doctor says when the kernel is too old" {
	run -1 setarch --uname-2.6 "$CTRPROF" doctor
	[[ $output == *"FAIL  kernel"*"is too old"*"6.1 or later"* ]]
}

@test "with no privilege, ctrprof and its doctor name the capabilities and the fix" {
	run -1 setpriv --reuid 65534 --clear-groups --regid 65534 "$SCRATCH/ctrprof" top --cgroup "$PARENT"
	[[ $output == *CAP_BPF*CAP_PERFMON*sudo* && $output != *libbpf* ]]
	run -1 setpriv --reuid 65534 --clear-groups --regid 65534 "$SCRATCH/ctrprof" doctor
	[[ $output == *"FAIL  capability"*"CAP_BPF is missing"*"fix: "* ]]
}

@test "one essential capability that is missing is the one named" {
	run -1 under setpriv --bounding-set -sys_admin,-perfmon
	[[ $(<"$LOG") == *CAP_PERFMON* && $(<"$LOG") != *CAP_BPF* ]]
}

@test "without CAP_DAC_READ_SEARCH it warns and works" {
	sample_under setpriv --bounding-set -dac_read_search
	assert_logged "without CAP_DAC_READ_SEARCH"
	assert_working
}

@test "with no BTF it names the kernel option" {
	run -1 under after 'mount -t tmpfs none /sys/kernel/btf'
	assert_logged CONFIG_DEBUG_INFO_BTF
}

@test "with kallsyms all zeros, and no tracefs or bpffs, it loses nothing" {
	local script="mount --bind $SCRATCH/zeros /proc/kallsyms
		for d in /sys/kernel/tracing /sys/kernel/debug /sys/fs/bpf; do [ ! -d \$d ] || mount -t tmpfs none \$d; done"

	head -n 2000 /proc/kallsyms | sed 's/^[0-9a-f]*/0000000000000000/' >"$SCRATCH/zeros"
	sample_under after "$script"
	sample_until 20 ';__sys_sendto_\[k\]' under after "$script"
	assert_working
}

@test "in its own PID namespace it counts, says which host namespace it needs, and names its own children" {
	sample_under unshare --pid --fork --mount-proc
	assert_some "^$(group_of busy);work;" 20
	assert_logged "needs the host's PID namespace"

	unshare --pid --fork --mount-proc "$CTRPROF" folded -F 999 -- "$W/job-101" 200 >"$OUT" 2>"$LOG"
	assert_some "${MAIN}outer;leaf_101[; ]" 150
}

@test "in its own cgroup namespace it finds the host's cgroups by itself, and otherwise says what it needs" {
	local mount type own

	mount=$(mount_of cpu)
	sample_under join_cgroup "$mount$PARENT-self" unshare --cgroup
	assert_working

	type=$(if [[ -e $mount/cgroup.controllers ]]; then echo cgroup2; else echo cgroup -o "$(findmnt -no FS-OPTIONS "$mount")"; fi)
	own="umount -R /sys/fs/cgroup; mount -t $type none /sys/fs/cgroup"'; exec "$@"'
	if [[ -d /proc/1/root/sys ]]; then # a sandbox may keep even root out of its first process
		sample_under join_cgroup "$mount$PARENT-self" unshare --cgroup --mount sh -ec "$own" -
		assert_working
	fi

	run -1 under join_cgroup "$mount$PARENT/inside" unshare --cgroup --pid --fork --mount-proc sh -ec "$own" -
	assert_logged "needs the host's cgroup namespace"
}
