#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # jq's and inner shells' variables, and those that `run` sets
# Reading, draining, bounding and guarding recorders.

load ../lib/helpers.sh
load ../lib/recorders.sh
load ../lib/terminal.sh

# 4.5 standard deviations below the 999 samples of one second of CPU time. See assert_sampled.
FEWEST_IN_A_SECOND=856

setup_file() {
	containers_begin
	private_recorders
	image busy "$W/job-101"
	RESOURCES='"cpu": {"quota": 50000, "period": 100000}' container_start busy job-101 6000000
	cp "$CTRPROF" "$SCRATCH/ctrprof" # where any user can run it
	export OUT=$SCRATCH/out LOG=$SCRATCH/log
}

teardown() {
	oci resume busy 2>/dev/null || true
	[[ ! -e /run/ctrprof/r ]] || "$CTRPROF" stop -q r
}

teardown_file() {
	end_recorders
	containers_end
}

record() {
	start_recorder r --cgroup "$PARENT" "$@"
}

# attach [OPTION...]: prints the number of samples.
attach() {
	"$CTRPROF" folded --attach r "$@" >"$OUT" 2>"$LOG" || fail "$(<"$LOG")" || return
	samples
}

status_of() {
	"$CTRPROF" status r --json | jq -r ".[0].$1"
}

@test "it runs at 19 Hz, status shows it, and a second start or other options are refused" {
	record
	eventually has_recorded r leaf_101 1
	"$CTRPROF" flame --attach r -o "$SCRATCH/r.svg"
	grep -q ' at 19 Hz ' "$SCRATCH/r.svg"
	run -0 "$CTRPROF" status
	[[ $output == r*"--cgroup=$PARENT"*"running, pid"*"age "*"KiB in "*" 0 lost" ]]
	run -1 record
	assert_has "$output" "already running"

	local daemon

	daemon=$(daemon_of r)
	kill -TERM "$daemon"
	eventually is_gone "$daemon"
	run -1 record -F 99
	assert_has "$output" "other options"
	run -0 attach
	assert_logged "does not answer"
	run -1 "$CTRPROF" stop s
	assert_has "$output" "near match: r"
}

@test "a start that fails leaves nothing, and pins of another build are refused with the fix" {
	run -1 start_recorder r --cgroup "$PARENT/absent"
	[[ $output == *"no cgroup matches"* && ! -e /var/lib/ctrprof && ! -e /sys/fs/bpf/ctrprof ]]

	local daemon

	record
	daemon=$(daemon_of r)
	kill -KILL "$daemon"
	eventually is_gone "$daemon"
	mv /sys/fs/bpf/ctrprof/r/build-* /sys/fs/bpf/ctrprof/r/build-0
	run -1 start_recorder r
	[[ $output == *"another build"*"ctrprof stop r"* ]]
}

@test "readers get samples up to the moment they ask, many at once, and change nothing" {
	local n before

	record -F 999
	image brief "$W/job-102"
	container_run brief job-102 1000
	container_remove brief
	attach
	assert_some "^$(group_of brief);job-102;.*;leaf_102[; ]" "$FEWEST_IN_A_SECOND"

	oci pause busy
	before=$(attach)
	for n in 1 2 3 4 5 6; do
		"$CTRPROF" folded -q --attach r >"$SCRATCH/reader$n" 3>&- &
	done
	"$CTRPROF" top --attach r --json --container "$(group_of brief)" >"$SCRATCH/top.json"
	wait
	for n in 1 2 3 4 5 6; do
		cmp "$OUT" "$SCRATCH/reader$n"
	done
	(($(attach) == before))
	jq -e 'length == 1 and .[0].functions[0].name == "leaf_102"' "$SCRATCH/top.json"
}

# bats test_tags=full
@test "--since and --until select by time, also for a container that is gone" {
	local between

	record -F 999
	image early "$W/job-102"
	image late "$W/job-103"
	container_run early job-102 1000
	container_remove early
	attach
	sleep 0.2
	between=$(date +%FT%T.%N%:z)
	attach
	container_run late job-103 1000
	attach --until "$between" --since 10m --container "$(group_of early)"
	assert_share 100 "^$(group_of early);" . "$FEWEST_IN_A_SECOND"
	attach --until "$between"
	assert_none leaf_103
	attach --since "$between"
	assert_none leaf_102
	assert_some leaf_103 "$FEWEST_IN_A_SECOND"
}

@test "each sample goes to exactly one drainer, and only once its output is safe" {
	local n all

	record -F 999
	for n in 1 2 3; do
		eventually has_recorded r . $((n * 150))
	done
	oci pause busy
	all=$(attach)
	run -1 "$CTRPROF" folded --attach r --drain -o /dev/full
	run -1 bash -c 'exec > >(true) && wait $! && exec "$0" folded --attach r --drain' "$CTRPROF" # a closed pipe
	assert_has "$output" "nothing is drained"
	(($(attach) == all))

	for n in 1 2 3 4; do
		"$CTRPROF" record -q --attach r --drain -o "$SCRATCH/drain$n" 3>&- &
	done
	wait
	"$CTRPROF" folded "--input=$SCRATCH"/drain{1,2,3,4} >"$OUT"
	((all > 300 && $(samples) == all && $(attach) == 0))
	oci resume busy
	eventually has_recorded r . 51
	(($(attach --drain) > 50))
}

first_is_dropped() {
	[[ -z $(find "$1" -name '0000000001-*') ]]
}

# Each reader makes the daemon store one more interval.
attach_until_first_is_dropped() {
	attach >/dev/null && first_is_dropped "$1"
}

@test "--keep and --max-size bound what is stored, and --dir moves it" {
	local second end

	record -F 999 --keep 1s --dir "$SCRATCH/moved"
	attach
	sleep 1.5
	attach
	second=$(find "$SCRATCH/moved/r" -name '*.pb.gz' -printf '%f\n' | sort | tail -n 1)
	IFS=- read -r _ _ end _ <<<"$second"
	[[ $(status_of directory) == "$SCRATCH/moved/r" && ! -e /var/lib/ctrprof ]]
	first_is_dropped "$SCRATCH/moved/r"
	[[ -e $SCRATCH/moved/r/$second ]] || (($(date +%s%3N) - end >= 1000))
	"$CTRPROF" stop r
	[[ ! -e $SCRATCH/moved/r ]]

	record -F 999 --max-size 4K
	eventually attach_until_first_is_dropped /var/lib/ctrprof/r
	"$CTRPROF" status r --json >"$OUT"
	assert_json '.[0] | .intervals > 0 and (.bytes <= 4096 or .intervals == 1)' # the newest always stays
}

@test "a full disk drops the oldest and says so" {
	mkdir "$SCRATCH/small"
	mount -t tmpfs -o size=24k,mode=755 small "$SCRATCH/small"
	record -F 999 --dir "$SCRATCH/small"
	eventually attach_until_first_is_dropped "$SCRATCH/small/r"
	wait_for_cpu 200
	attach
	assert_logged "a full disk has cost recorder r"
	assert_some leaf_101 50
	assert_has "$("$CTRPROF" status r)" "because the disk is full"
}

# bats test_tags=full
@test "stored intervals survive kill -9 at any moment, and every sample is still accounted for" {
	local n daemon used stolen

	oci pause busy
	record -F 999
	used=$(cpu_used "$PARENT") stolen=$(stolen_us)
	oci resume busy
	# Until there are 8,100 samples, at which the tolerance is 5%.
	for ((n = 0; n < 12 || $(cpu_used "$PARENT") - used < 8110000; n++)); do
		((n < 1000))
		daemon=$(daemon_of r)
		"$CTRPROF" folded -q --attach r &>/dev/null 3>&- & # so that it is storing, or about to
		sleep "$((70 + n % 12 * 3))e-3"
		kill -KILL "$daemon"
		eventually is_gone "$daemon"
		wait
		start_recorder r
	done
	oci pause busy
	used=$(($(cpu_used "$PARENT") - used)) stolen=$(stolen_us "$stolen")
	n=$(attach -v)
	gzip -t /var/lib/ctrprof/r/*.pb.gz
	[[ $(<"$LOG") != *warning* ]]
	assert_accounted
	assert_sampled "$n" "$used" 999 "$stolen"
}

@test "the static and the dynamic build take over each other's pins" {
	local static=$ROOT/${BUILD:-build}/static/ctrprof build daemon map

	record -F 999
	map=$(bpftool map show pinned /sys/fs/bpf/ctrprof/r/map-ring | awk -F : 'NR == 1 { print $1 }')
	for build in "$static" "$CTRPROF"; do
		daemon=$(daemon_of r)
		kill -KILL "$daemon"
		eventually is_gone "$daemon"
		run -0 "$build" start r 3>&-
		assert_has "$output" "took over recorder r"
		[[ /proc/$(daemon_of r)/exe -ef $build ]]
		[[ $(bpftool map show pinned /sys/fs/bpf/ctrprof/r/map-ring) == "$map: "* ]]
		attach --drain
		eventually has_recorded r "${MAIN}outer;leaf_101[; ]" 50
	done
}

@test "only root can reach a recorder, and --group lets that group read it" {
	record -F 999
	run -1 as_nobody "$SCRATCH/ctrprof" folded --attach r
	assert_has "$output" "only root may read it"
	run -2 as_nobody ls /sys/fs/bpf/ctrprof/r
	"$CTRPROF" stop r

	record -F 999 --group 4242
	wait_for_cpu 200
	GROUP=4242 as_nobody "$SCRATCH/ctrprof" folded --attach r >"$OUT" 2>"$LOG"
	assert_some leaf_101 50
	[[ $(<"$LOG") != *warning* ]]
	GROUP=4242 run -1 as_nobody "$SCRATCH/ctrprof" folded --attach r --drain
	GROUP=4242 run -1 as_nobody "$SCRATCH/ctrprof" stop r
	assert_has "$(GROUP=4242 as_nobody "$SCRATCH/ctrprof" status r)" "running, pid $(daemon_of r)"
	GROUP=4242 run -2 as_nobody ls /sys/fs/bpf/ctrprof/r
	run -1 as_nobody "$SCRATCH/ctrprof" folded --attach r
}

@test "with --foreground the caller is the daemon, and top follows it live" {
	local daemon

	"$CTRPROF" start r --foreground --cgroup "$PARENT" -F 499 2>"$LOG" 3>&- &
	daemon=$!
	eventually grep -q "recording r" "$LOG"
	(($(daemon_of r) == daemon))
	terminal new-session -d -x 80 -y 24 "$CTRPROF top --attach r -d 300ms"
	expect_screen leaf_101
	image newcomer "$W/job-104"
	container_start newcomer job-104 600000
	expect_screen leaf_104
	terminal send-keys q
	container_remove newcomer
	"$CTRPROF" stop r
	wait "$daemon"
}

# bats test_tags=full
@test "a live view refuses a name that matches nothing, and never replays what a dead daemon stored" {
	local daemon

	record -F 99
	eventually has_recorded r . 1
	run -1 "$CTRPROF" serve --attach r --listen "$SCRATCH/http.sock" --container "$(group_of busy)x"
	assert_has "$output" "near match: $(group_of busy)"
	(($(attach) > 0))
	daemon=$(daemon_of r)
	kill -KILL "$daemon"
	sleep 5 # a live view begins with that much of the past
	"$CTRPROF" serve --attach r --listen "$SCRATCH/http.sock" 2>"$LOG" 3>&- &
	eventually curl --silent --fail --unix-socket "$SCRATCH/http.sock" --output "$OUT" http://socket/metrics
	kill -TERM $!
	wait $!
	grep -qx 'ctrprof_samples_total 0' "$OUT"
}

@test "a store from the first format version still opens completely" {
	mkdir -p "$SCRATCH/old/r"
	touch "$SCRATCH/old/r/ctrprof.lock"
	cp "$ROOT/tests/formats/version-1.pb.gz" "$SCRATCH/old/r/0000000002-1798184160000-1798184161000-1270-10.pb.gz"
	cp "$ROOT/tests/formats/version-1.pb.gz" "$SCRATCH/old/r/0000000001-1798184159000-1798184160000-1270-10.pb.gz"
	echo "1 1 2 1798184161000000000" >"$SCRATCH/old/r/consumed"
	attach --dir "$SCRATCH/old" --lines --threads
	cmp "$OUT" "$ROOT/tests/formats/version-1.folded"
}

@test "a damaged interval is never drained away, and a directory that is no recorder's is left alone" {
	mkdir -p "$SCRATCH/odd/r" "$SCRATCH/odd/other"
	touch "$SCRATCH/odd/r/ctrprof.lock" "$SCRATCH/odd/other/"{lock,log}
	head -c 100 "$ROOT/tests/formats/version-1.pb.gz" >"$SCRATCH/odd/r/0000000001-1-2-3-4.pb.gz"
	run -1 "$CTRPROF" folded --attach r --dir "$SCRATCH/odd" --drain
	[[ $output == *"cut short"*"nothing is drained"* && -e $SCRATCH/odd/r/0000000001-1-2-3-4.pb.gz ]]
	run -1 "$CTRPROF" stop other --dir "$SCRATCH/odd"
	run -1 start_recorder other --dir "$SCRATCH/odd" --cgroup "$PARENT"
	[[ -e $SCRATCH/odd/other/lock && -e $SCRATCH/odd/other/log ]]
}
