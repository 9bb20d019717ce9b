#!/usr/bin/env bats
# Rough treatment that takes long.

load ../lib/helpers.sh
load ../../tools/lib/mixed-node.sh

setup_file() {
	containers_begin
	private_recorders
	cp "$W/work" "$SCRATCH/base/bin/"
	export OUT=$SCRATCH/out LOG=$SCRATCH/log
}

teardown() {
	[[ ! -e /run/ctrprof/r ]] || "$CTRPROF" stop -q r
}

teardown_file() {
	end_recorders
	containers_end
}

@test "stopped for 10 s, it still accounts for every sample, and recovers" {
	image later "$W/job-101"
	profile_start nap folded
	kill -STOP "$PROFILER"
	container_start nap sh -c 'while :; do work forks 100; work distinct 500; done'
	wait_for_cpu 10000 nap
	container_remove nap
	kill -CONT "$PROFILER"
	container_run later job-101 1000
	profile_stop
	report "$(samples '\[lost\]') of $(samples) samples lost"
	assert_share 95 "${MAIN}outer;leaf_101" ';job-101;.*(outer|leaf|truncated)' 500
	assert_accounted
}

# A container with a binary of its own: its leaf's name and so its contents differ from all before.
churn() {
	LC_ALL=C sed "s/leaf_101/$(printf l%07d "$1")/" "$W/job-101" >"$SCRATCH/job"
	chmod +x "$SCRATCH/job"
	image "c$1" "$SCRATCH/job"
	container_run "c$1" sh -c 'job 60; work forks 200'
	container_remove "c$1"
}

# Resident KiB and descriptors, of the recorder daemon and its helpers together.
footprint() {
	local pid kib=0 descriptors=0

	for pid in "$1" $(pgrep --parent "$1"); do
		kib=$((kib + $(awk '$1 == "VmRSS:" { print $2 }' "/proc/$pid/status")))
		descriptors=$((descriptors + $(find "/proc/$pid/fd" -mindepth 1 | wc -l)))
	done
	echo "$kib $descriptors"
}

# Idle files are kept for five minutes, so the footprint must be flat from the sixth on.
@test "a recorder lives through 10 minutes of churn, forks and new binaries, with flat memory and descriptors" {
	local daemon count=0 minute start=$SECONDS kib=() descriptors=()

	start_recorder r --cgroup "$PARENT" --wait -F 99
	daemon=$(daemon_of r)
	for minute in {1..10}; do
		while ((SECONDS - start < 60 * minute || count < 30 * minute)); do
			churn $((++count))
			while ((count > 2 * (SECONDS - start))); do sleep 0.2; done
		done
		read -r "kib[$minute]" "descriptors[$minute]" < <(footprint "$daemon")
	done
	report "$count containers and binaries, $((200 * count)) forks; KiB by the minute: ${kib[*]}; descriptors: ${descriptors[*]}"
	(($(daemon_of r) == daemon))
	((kib[10] * 100 <= kib[6] * 115 && descriptors[10] * 100 <= descriptors[6] * 115))
	"$CTRPROF" folded -v --attach r >"$OUT" 2>"$LOG"
	report "$(tail -n 2 "$LOG" | xargs)"
	assert_accounted
	assert_share 90 "${MAIN}outer;l[0-9]+" ';job;.*(outer|truncated|job\+)' 1000
	assert_complete 99.5 ';work;' 1000
}

@test "a recorder's memory is flat while Java and Node compile and discard code for 10 minutes" {
	local daemon minute kib=() descriptors=()

	start_recorder r --cgroup "$PARENT" --wait -F 99
	daemon=$(daemon_of r)
	BASE=/ container_start java /usr/lib/jvm/java-17-openjdk-amd64/bin/java -cp "$W" Shop unload 900
	BASE=/ container_start node /usr/bin/node --expose-gc "$ROOT/tests/workloads/scripts/shop.js" churn 900
	for minute in {1..10}; do
		sleep 60
		read -r "kib[$minute]" "descriptors[$minute]" < <(footprint "$daemon")
	done
	container_remove java
	container_remove node
	report "KiB by the minute: ${kib[*]}; descriptors: ${descriptors[*]}"
	((kib[10] * 100 <= kib[6] * 115 && descriptors[10] * 100 <= descriptors[6] * 115))
	"$CTRPROF" folded -v --attach r --since 1m >"$OUT" 2>"$LOG"
	assert_share 98 'Shop.Tenant[0-9]\.run_' 'Shop\.(even|odd)_[^;]*;[^;]*\[j\]' 20
	assert_share 98 ';step[0-7] \(tenant[0-7]\.js\)' ';spin \(shop\.js\)' 100
}

# median NUMBER...
median() {
	printf '%s\n' "$@" | sort -n | sed -n "$((($# + 1) / 2))p"
}

# Each minute one of the six languages' containers is replaced, and short ones come and go all the time.
# The same six are replaced in minutes 7 to 12 as in 25 to 30, so those are compared.
# bats test_tags=mixed
@test "a recorder with --wall --memory is flat on the mixed node for 30 minutes, as containers come and go" {
	local daemon count=0 minute start name kib=() descriptors=()

	mixed_node_start
	start_recorder r --cgroup "$PARENT" --wall --memory
	daemon=$(daemon_of r) start=$SECONDS
	for minute in {0..29}; do
		name=${MIXED_WORKLOADS[minute % 6]}
		container_remove "$name"
		mixed_start "$name"
		while ((SECONDS - start < 60 * (minute + 1))); do
			churn $((++count))
			sleep 2
		done
		read -r "kib[$minute]" "descriptors[$minute]" < <(footprint "$daemon")
	done
	report "$count short containers; KiB by the minute: ${kib[*]}; descriptors: ${descriptors[*]}"
	(($(daemon_of r) == daemon))
	(($(median "${kib[@]:24}") * 100 <= $(median "${kib[@]:6:6}") * 110))
	(($(median "${descriptors[@]:24}") * 100 <= $(median "${descriptors[@]:6:6}") * 110))
	"$CTRPROF" folded -v --attach r --since 1m >"$OUT" 2>"$LOG"
	assert_accounted
	for name in 'Mixed.render_' 'render \(mixed.js' 'render \(mixed.py' 'render \(mixed.rb' 'render \(mixed.php' 'main.middle;' 'PostgresMain;'; do
		assert_some "$name" 10
	done
}
