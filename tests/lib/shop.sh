# shellcheck shell=bash
# What the tests of runtimes share. A program runs in a container on this machine's root.

# Of a stack: whatever the kernel was doing on top of it, and its count.
# shellcheck disable=SC2034 # read by the files that load this
LEAF="(;[^;]*_\\[k\\])*$END"
# Any native frames.
# shellcheck disable=SC2034
NATIVE='(;[^;]*([^]]|_\[i\]))*'

# start_app COMMAND...: returns once it says that it runs. APP_ROOT may give it another root.
start_app() {
	[[ ! -e $SCRATCH/app/pid ]] || container_remove app
	BASE=${APP_ROOT:-/} container_start app "$@"
	eventually grep -q running "$SCRATCH/app/log"
}

end_app() {
	[[ ! -e $SCRATCH/app ]] || container_remove app
}

# sample_app COMMAND MS [OPTION...]: for that much of its CPU time.
sample_app() {
	profile_start app "$1" "${@:3}"
	wait_for_cpu "$2" app
	profile_stop
}

# move_app NAME: with its workers, into the cgroups of a container with that name. A new cpuset would have no CPUs.
move_app() {
	local mount directory pid pids

	mapfile -t pids < <(pid_of app && pgrep --parent "$(pid_of app)")
	for mount in $(cgroup_mounts | grep -v cpuset); do
		[[ -d $mount$PARENT/$(id_of app) ]] || continue
		directory=$mount$PARENT/$(id_of "$1")
		mkdir -p "$directory"
		for pid in "${pids[@]}"; do
			echo "$pid" >"$directory/cgroup.procs"
		done
	done
}

# sample_app_warm MS: the first samples count for another container and are left out, or a share
# would measure how long it takes to read the runtime's files.
sample_app_warm() {
	move_app first
	profile_start app folded -F 2999
	[[ -z ${HAS_UNWINDER-yes} ]] || eventually grep -q 'the unwinder of .* is loaded' "$LOG"
	wait_for_cpu 500 first
	move_app app
	wait_for_cpu "$1" app
	profile_stop
	keep_only app
}

keep_only() {
	sed -i "\\|^$(group_of "$1");|!d" "$OUT"
}

# unfold [OPTION...]: turns the recording in $OUT, or the one that it came from, into text.
unfold() {
	"$CTRPROF" folded -q -i "${OUT%.folded}" -o "${OUT%.folded}.folded" "$@"
	OUT=${OUT%.folded}.folded
}

# assert_split CALLER HALF THIRD FIFTH: patterns of the samples that are shared out, and of each part.
assert_split() {
	local all

	all=$(samples "$1")
	report "a split of $(samples "$2"), $(samples "$3") and $(samples "$4") in $all samples"
	assert_sampled_percent 50 3 "$(samples "$2")" "$all"
	assert_sampled_percent 30 3 "$(samples "$3")" "$all"
	assert_sampled_percent 20 3 "$(samples "$4")" "$all"
}

# run_job_unseen COMMAND...: a first run has the runtime's files read. The second runs, and its
# container is removed, while ctrprof is stopped. Leaves only the second in $OUT.
run_job_unseen() {
	profile_start job folded
	BASE=/ container_run first "$@" >/dev/null
	BASE=/ container_run second "$@" >/dev/null
	kill -STOP "$PROFILER"
	BASE=/ container_run unseen "$@" >/dev/null
	container_remove unseen
	kill -CONT "$PROFILER"
	profile_stop
	container_remove first
	container_remove second
	keep_only unseen
}

# assert_agrees ORACLE-FILE: the ten functions that are hottest there have their total shares in $OUT too.
assert_agrees() {
	local worst

	worst=$(python3 "$ROOT/tests/oracles/shares.py" "$OUT" "$1")
	report "$(samples '\[truncated\]') of $(samples) samples truncated; the largest difference: $worst"
	assert_complete 98 .
	((${worst%%.*} < 5))
}

# load_app COMMAND...: a client of its port 8080, outside its cgroup.
load_app() {
	nsenter --net --target "$(pid_of app)" "$@" >/dev/null
}
