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

EPERM=1 EACCES=13 EINVAL=22 ENOSYS=38 BPF_MAP_CREATE=0 BPF_PROG_LOAD=5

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

@test "a kernel is judged by what it can do, and not by its version number" {
	run -0 setarch --uname-2.6 "$CTRPROF" doctor
	assert_has "$output" "Linux 2.6."
	# As on a kernel that does not know the maps' types and flags.
	run -1 "$W/deny" bpf $EINVAL $BPF_MAP_CREATE "$CTRPROF" doctor
	[[ $output == *"FAIL  BPF"*"fix: this kernel is too old"*"5.10 or later"* ]]
}

@test "doctor names the substitutes in use, and a misspelt one is an error" {
	CTRPROF_WITHOUT=atomics run -0 "$CTRPROF" doctor
	[[ $output == *"substitutes are used"*atomics* ]]
	CTRPROF_WITHOUT=atomic run -1 under env
	assert_logged "no feature named atomic"
}

@test "a seccomp filter that denies either system call is named as the cause" {
	local call

	for call in bpf perf_event_open; do
		run -1 under "$W/deny" $call $EPERM any
		assert_logged "a seccomp profile forbids $call()"
	done
	run -1 "$W/deny" perf_event_open $ENOSYS any "$CTRPROF" doctor
	[[ $output == *"FAIL  perf events"*"fix: a seccomp profile forbids perf_event_open(): grant CAP_SYS_ADMIN"* ]]
}

# SELinux refuses a load, and lets other calls through. The filter stands in for it.
@test "a denial under an SELinux label names the label and the fix" {
	mkdir "$SCRATCH/attr"
	echo system_u:system_r:container_t:s0:c1,c2 >"$SCRATCH/attr/current"
	run -1 under after "mount --bind $SCRATCH/attr /proc/\$\$/attr" "$W/deny" bpf $EACCES $BPF_PROG_LOAD
	assert_logged "SELinux may forbid bpf() to system_u:system_r:container_t:s0:c1,c2: in a pod, set seLinuxOptions.type to spc_t"
}

@test "a low limit on locked memory is lifted, or named where it matters" {
	local lesser=(prlimit --memlock=65536 setpriv --bounding-set -sys_resource)

	if [[ $(uname -r) == 5.10.* ]]; then
		run -1 under "${lesser[@]}"
		assert_logged "which is 64 KiB: grant CAP_SYS_RESOURCE"
		lesser=(prlimit --memlock=65536)
	fi
	sample_under "${lesser[@]}"
	assert_working
}

@test "doctor warns of each capability that only helpers and short containers need" {
	local name

	run -0 setpriv --bounding-set -setuid,-setgid,-kill,-sys_nice "$CTRPROF" doctor
	for name in SETUID SETGID KILL SYS_NICE; do
		assert_has "$output" "warn  capability     CAP_$name is missing"
	done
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

@test "just after the machine has booted, the first samples are complete too" {
	local uptime

	uptime=$(awk '/^now at/ { printf "%d", $3 / 1e9; exit }' /proc/timer_list)
	unshare --time --fork --monotonic $((1 - uptime)) "$CTRPROF" folded -v -F 999 -- "$W/job-101" 300 >"$OUT" 2>"$LOG"
	assert_share 100 "${MAIN}outer;leaf_101[; ]" ';leaf_101[; ]|job-101\+0x' 200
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
