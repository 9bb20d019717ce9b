#!/usr/bin/env bats
# shellcheck disable=SC2154 # `run` sets its variables
# Rough treatment. tests/full/soak.bats has what takes long.

load ../lib/helpers.sh

setup_file() {
	containers_begin
	cp "$W/work" "$SCRATCH/base/bin/"
}

# bats test_tags=full
@test "25,000 distinct stacks in 5 s lose under 0.1%" {
	profile_start many folded -F 5999
	container_run many work distinct 5000
	profile_stop
	report "$(wc -l <"$OUT") distinct stacks; $(samples '\[lost\]') of $(samples) samples lost"
	(($(wc -l <"$OUT") >= 25000 && $(samples '\[lost\]') * 1000 < $(samples)))
	assert_accounted
}

@test "with every map, the ring, the pool and the sideband tiny at once, all is accounted for, and it recovers" {
	image after "$W/job-101"
	profile_start tiny folded --tune counts=16 --tune ring-kib=64 --tune pool-kib=64 --tune sideband-kib=8 --tune sight-pages=64
	container_run storm sh -c 'work forks 500 & work distinct 700; wait'
	sleep 1
	container_run after job-101 1500
	profile_stop
	assert_some "^$(group_of after);job-101;_start;.*;outer;leaf_101" 400
	assert_accounted 100
}

# bats test_tags=full
@test "kill -9 at any moment leaves the old file or the complete new one, no process, and nothing in the kernel" {
	local round moment victim objects=() children=() object child mode=(--off-cpu "-ecpu-clock")

	container_start busy work distinct 600000
	mkdir "$SCRATCH/files"
	"$CTRPROF" record -q --cgroup "$PARENT" -d 100ms -o "$SCRATCH/files/out"
	RANDOM=1
	# On a busy machine, more rounds are killed before they have loaded or started anything.
	for ((round = 1; round <= 16 || ${#objects[@]} <= 20 || ${#children[@]} <= 2; round++)); do
		((round <= 200)) || fail "only ${#objects[@]} BPF objects and ${#children[@]} children were seen"
		until_test_ends "$CTRPROF" record -q --cgroup "$PARENT" "${mode[round % 2]}" -F 4999 -d 150ms -o "$SCRATCH/files/out" &
		victim=$!
		printf -v moment 0.%03d $((RANDOM % 600))
		sleep "$moment"
		mapfile -t -O ${#objects[@]} objects < <(bpf_objects_of $victim)
		mapfile -t -O ${#children[@]} children < <(pgrep --parent $victim)
		kill -KILL $victim 2>/dev/null || true
		wait $victim || true
		"$CTRPROF" folded -q -i "$SCRATCH/files/out" >/dev/null
		[[ $(ls -A "$SCRATCH/files") == out ]]
	done
	container_remove busy
	for child in "${children[@]}"; do
		eventually is_gone "$child"
	done
	for object in "${objects[@]}"; do
		eventually is_unloaded "${object% *}" "${object#* }"
	done
}

# bats test_tags=full
@test "two ctrprofs and a perf record each see all of the same run" {
	local other stolen

	profile_start first folded -F 3999
	other=$PROFILER
	profile_start second folded -F 2999
	# At these rates, a cold start can use up the room for copied stacks. So the job runs once before, and perf stays outside.
	join_cgroup "$(mount_of cpu)$PARENT/warm-up" "$W/job-101" 1000
	export -f join_cgroup
	stolen=$(stolen_us)
	# shellcheck disable=SC2016 # the inner shell expands it
	perf record --no-buildid-cache -e cpu-clock -F 3499 -o "$SCRATCH/perf.data" \
		bash -c 'join_cgroup "$@"' - "$(mount_of cpu)$PARENT/job" "$W/job-101" 1000
	stolen=$(stolen_us "$stolen")
	profile_stop
	kill -INT "$other"
	wait "$other"
	assert_sampled "$(samples "${MAIN}outer;leaf_101" "^$PARENT/job;")" 1000000 2999 "$stolen"
	OUT=$SCRATCH/first.out
	assert_sampled "$(samples "${MAIN}outer;leaf_101" "^$PARENT/job;")" 1000000 3999 "$stolen"
	assert_sampled "$(perf script -i "$SCRATCH/perf.data" | grep -c leaf_101)" 1000000 3499 "$stolen"
}
