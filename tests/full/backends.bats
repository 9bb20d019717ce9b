#!/usr/bin/env bats
# shellcheck disable=SC2154 # variables that `run` sets
# Pushing, to the OpenTelemetry collector's receiver and to Pyroscope's published handler.

load ../lib/helpers.sh
load ../lib/push.sh
load ../lib/recorders.sh

setup_file() {
	containers_begin
	private_recorders
	export OUT=$SCRATCH/out LOG=$SCRATCH/log GOT=$SCRATCH/got
	image native "$W/job-101"
	RESOURCES='"cpu": {"quota": 30000, "period": 100000}' container_start native job-101 6000000
	start_recorder r --cgroup "$PARENT" -F 199 --wall --memory
	join_cgroup "$(mount_of cpuacct)$PARENT/script" /usr/bin/python3 -c 'import json
def encode(): return [json.dumps(list(range(n))) for n in range(3000)]
for _ in range(10): encode()'
	container_run job sh -c 'busybox dd if=/dev/urandom of=/dev/held bs=1M count=30; busybox sleep 1' 2>/dev/null
	eventually has_recorded r leaf_101 50
	"$CTRPROF" record -q --attach r -o "$SCRATCH/all.pb.gz"
}

setup() {
	rm -rf "$GOT"
	mkdir "$GOT"
	until_test_ends "$ROOT/build/full/backends" "$GOT" &
	BACKENDS=$!
	eventually curl --silent --noproxy '*' --output /dev/null http://127.0.0.1:4040/
}

teardown() {
	kill "$BACKENDS"
	eventually is_gone "$BACKENDS"
}

teardown_file() {
	end_recorders
	containers_end
}

assert_all_received() {
	assert_received cpu "$@"
	assert_received waits "$@" --off-cpu
	assert_received memory "$@" --memory
}

@test "the collector's receiver decodes folded's stacks and totals, with types, lines and build ids" {
	"$CTRPROF" push -i "$SCRATCH/all.pb.gz" --otlp http://127.0.0.1:4318
	assert_all_received -i "$SCRATCH/all.pb.gz"
	grep -qE "^native\|leaf_101\|.*\|/bin/job-101\|$(readelf -n "$W/job-101" | awk '/Build ID/ { print $3 }')\$" "$GOT/frames"
	grep -qE '^cpython\|JSONEncoder.iterencode \(encoder.py\)\|/usr/lib/python3.11/json/encoder.py:[1-9]' "$GOT/frames"
	grep -q '^kernel|' "$GOT/frames"
	grep -qE "^samples $((1000000000 / 199)) $(date +%s | cut -c 1-5)[0-9]{14} [0-9]{10,} map\[container.id:$(id_of native) " "$GOT/series"
}

@test "Pyroscope's handler takes the same, as the profile types that Grafana knows" {
	"$CTRPROF" push -i "$SCRATCH/all.pb.gz" --pyroscope http://127.0.0.1:4040
	assert_all_received -i "$SCRATCH/all.pb.gz"
	grep -qx 'process_cpu:cpu:nanoseconds:cpu:nanoseconds script' "$GOT/series"
	grep -q '^memory:inuse_space:bytes:space:bytes ' "$GOT/series"
}

@test "a busy node's store arrives whole in both, within the limits" {
	local store=(--attach busy --dir "$SCRATCH/stores")

	"$ROOT/build/make_store" "$SCRATCH/stores" 20 3000 100
	"$CTRPROF" push "${store[@]}" --once --pyroscope http://127.0.0.1:4040 --by host
	assert_received cpu "${store[@]}" --by host
	rm "$GOT/cpu"
	"$CTRPROF" push "${store[@]}" --once --otlp http://127.0.0.1:4318
	assert_received cpu "${store[@]}"
}

@test "their own errors reach the user" {
	run -1 "$CTRPROF" push -i "$SCRATCH/all.pb.gz" --otlp http://127.0.0.1:4318 --push-interval 100ms --header 'OTLP-Profiles-Development-Version: 9'
	[[ $output == *"status 400: "*[Vv]ersion* ]] || fail "$output"
	run -1 "$CTRPROF" push -i "$SCRATCH/all.pb.gz" --otlp http://127.0.0.1:4040 --push-interval 100ms
	assert_has "$output" "status 404 (a collector needs a profiles pipeline"
	run -1 "$CTRPROF" push -i "$ROOT/tests/formats/version-1.pb.gz" --pyroscope http://127.0.0.1:4040 --push-interval 100ms --push-max-age 365d
	[[ $output == *"status 400: a profile is beyond the limits"* || $output == *"older than the server takes"* ]]
}

@test "a scraped profile is credited to each container, and has no sample type with a hyphen" {
	local range query

	range=(--since +0s --until +2s)
	until_test_ends "$CTRPROF" serve --attach r --listen "$GOT/socket" 2>/dev/null &
	for query in '' '&off-cpu=1'; do
		eventually curl -sf --unix-socket "$GOT/socket" -o "$OUT" "http://localhost/pyroscope?since=%2B0s&until=%2B2s$query"
		curl -sf --noproxy '*' --data-binary "@$OUT" http://127.0.0.1:4040/scraped
	done
	assert_received cpu --attach r "${range[@]}"
	assert_received waits --attach r "${range[@]}" --off-cpu
}
