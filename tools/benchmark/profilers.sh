# shellcheck shell=bash
# Each profiler samples the cgroup $TARGET, or else its process $PID, at $HZ for $LENGTH, under the meter, and leaves text in $SCRATCH/stacks.

# shellcheck disable=SC2034 # read by the workloads
PEERS=(none floor ctrprof perf-fp perf-dwarf bpftrace)

meter() {
	python3.11 "$ROOT/tools/benchmark/meter.py" "$SCRATCH/figures" "$LENGTH" "$@" >"$SCRATCH/stacks" 2>"$SCRATCH/log" ||
		die "$1 failed: $(tail -n 5 "$SCRATCH/log")"
}

# with_perf OPTION...: its stacks are of no use until `perf script` has named them.
with_perf() {
	# shellcheck disable=SC2016 # the inner shell expands these
	HOME=$SCRATCH meter sh -ec 'perf record -q -o "$0" "$@"; perf script --no-inline -F comm,ip,sym -i "$0"; rm "$0"' "$SCRATCH/perf.data" \
		-e cpu-clock -F "$HZ" "$@" -a -G "${TARGET#/}" -- sleep "$LENGTH"
}

with_bpftrace() {
	local test

	test=$(find "$(awk '$3 == "cgroup2" { print $2; exit }' /proc/self/mounts)$TARGET" -type d -printf ' || cgroup == %i')
	meter bpftrace -q -e "profile:hz:$HZ /${test:4}/ { @[ustack, kstack] = count(); } interval:s:$LENGTH { exit(); }"
}

# with_recording BUILD [OPTION...]
with_recording() {
	meter "$1" record -q -F "$HZ" -d "$LENGTH" --cgroup "$TARGET" -o "$SCRATCH/recording" "${@:2}"
	echo "file-KB $(($(stat -c %s "$SCRATCH/recording") / 1000))" >>"$SCRATCH/figures"
}

# It runs inside the JVM, so the meter sees none of its cost.
with_async_profiler() {
	cp -n "$ASYNC_PROFILER" "/proc/$PID/root/tmp/agent.so"
	jattach "$PID" load /tmp/agent.so true "start,event=cpu,interval=$((1000000000 / HZ))" >/dev/null
	sleep "$LENGTH"
	jattach "$PID" load /tmp/agent.so true stop,collapsed,file=/tmp/stacks >/dev/null
	mv "/proc/$PID/root/tmp/stacks" "$SCRATCH/stacks"
	: >"$SCRATCH/figures"
}

# with_spy NAME OPTION...: the last option takes the file for folded text.
with_spy() {
	meter "$ROOT/build/full/$1/bin/$1" record --pid "$PID" --rate "$HZ" --duration "$LENGTH" "${@:2}" "$SCRATCH/spied"
	mv "$SCRATCH/spied" "$SCRATCH/stacks"
}

# The benchmark's recorders are none of the machine's. Downloads may need the real /run, so unmount these afterwards.
hide_recorders() {
	mount -t tmpfs run /run
	mount -t bpf bpf /sys/fs/bpf
}

with_recorder() {
	hide_recorders
	meter timeout --preserve-status "$LENGTH" "$CTRPROF" start bench --foreground -F "$HZ" --dir "$SCRATCH/stores" --cgroup "$TARGET"
	"$CTRPROF" status bench --json --dir "$SCRATCH/stores" | jq -r '.[0] | "samples \(.samples)", "lost \(.lost)"' >>"$SCRATCH/figures"
	"$CTRPROF" stop -q bench --dir "$SCRATCH/stores"
	umount /run /sys/fs/bpf
}

# profile_with PROFILER WORKLOAD
profile_with() {
	case $1 in
	none) meter sleep "$LENGTH" ;;
	floor) meter "$ROOT/build/floor" "$HZ" "$LENGTH" ;;
	ctrprof) meter "$CTRPROF" folded -q -F "$HZ" -d "$LENGTH" --cgroup "$TARGET" ;;
	record) with_recording "$CTRPROF" ;;
	baseline) with_recording "$BASELINE" ;;
	wall) with_recording "$CTRPROF" --wall --wakers ;;
	off-cpu) meter "$CTRPROF" folded -q --off-cpu -d "$LENGTH" --cgroup "$TARGET" ;;
	perf-fp) with_perf -g ;;
	perf-dwarf) with_perf --call-graph dwarf ;;
	bpftrace) with_bpftrace ;;
	recorder) with_recorder ;;
	async-profiler) with_async_profiler ;;
	py-spy) with_spy py-spy --format raw --output ;;
	rbspy) with_spy rbspy --silent --format collapsed --raw-file "$SCRATCH/raw.gz" --file ;;
	esac
	python3.11 -B "$ROOT/tools/benchmark/quality.py" "$1" "$SCRATCH/stacks" "$2" >>"$SCRATCH/figures"
}

# note WORKLOAD PROFILER: adds the last figures to the results.
note() {
	sed "s/^/$1 $2 /" "$SCRATCH/figures" >>"$RESULTS"
}

# compare WORKLOAD PROFILER...: the function work_WORKLOAD, if there is one, runs meanwhile and prints a figure.
compare() {
	local round profiler

	for ((round = 0; round < ROUNDS; round++)); do
		for profiler in "${@:2}"; do
			: >"$SCRATCH/work"
			! declare -F "work_$1" >/dev/null || "work_$1" >"$SCRATCH/work" &
			profile_with "$profiler" "$1"
			wait $!
			cat "$SCRATCH/work" >>"$SCRATCH/figures"
			note "$1" "$profiler"
		done
	done
}
