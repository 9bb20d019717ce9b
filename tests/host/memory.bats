#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # jq's variables, and those that `run` sets
# Memory in recorders, on the screen, over HTTP and in other tools; growth, reclaim and the page cache.

load ../lib/helpers.sh
load ../lib/memory.sh
load ../lib/terminal.sh

setup_file() {
	containers_begin
	cp "$W/leak" "$SCRATCH/base/bin/"
	export OUT=$SCRATCH/out LOG=$SCRATCH/log
	private_recorders
	start_recorder both --wall --memory --wait --cgroup "$PARENT"
	start_recorder plain --wait --cgroup "$PARENT"
}

teardown_file() {
	end_recorders
	containers_end
}

teardown() {
	stop_containers
	[[ -z ${SERVER:-} ]] || { kill "$SERVER" && wait "$SERVER"; }
	[[ ! -e $SCRATCH/tmux ]] || terminal_end
	[[ -z ${ON_DISK:-} ]] || rm -r "$ON_DISK"
}

# from_recorder NAME COMMAND CONTAINER [OPTION...]
from_recorder() {
	"$CTRPROF" "$2" --attach "$1" --container "$(group_of "$3")" "${@:4}" >"$OUT" 2>"$LOG"
}

# with_data MIB LIMIT-MIB NAME STEP...: the workload's file is of that size, and on a disk.
with_data() {
	ON_DISK=$(mktemp -d "$ROOT/build/data-XXXXXX")
	dd if=/dev/urandom of="$ON_DISK/log" bs=1M count="$1" conv=fsync status=none
	RESOURCES="\"memory\": {\"limit\": $(($2 * MIB))}" container_prepare "$3" leak "${@:4}"
	mount --bind "$ON_DISK" "$SCRATCH/$3/rootfs/tmp"
	container_launch "$3"
}

has_metric() {
	curl --silent --noproxy '*' "$(sed -n 's/^ctrprof: listening on //p' "$SCRATCH/serve.log")/metrics" >"$OUT" && grep -qE "^ctrprof_container_$1" "$OUT"
}

@test "recorders tell of a kill once the container is gone, and top and /metrics mark it" {
	local name

	name=$(group_of doomed)
	"$CTRPROF" serve --listen 127.0.0.1:0 --wait --cgroup "$PARENT" 2>"$SCRATCH/serve.log" 3>&- &
	SERVER=$!
	eventually grep -q listening "$SCRATCH/serve.log"
	terminal new-session -d -x 80 -y 24 "$CTRPROF top -d 300ms --wait --cgroup $PARENT"
	limited 64 doomed leak anon=24 gate write=100
	expect_screen "^$name .* 2[4-6]M/64M"
	eventually has_metric "memory_limit_bytes\{name=\"$name\"\} $((64 * MIB))$"
	has_metric "memory_anon_bytes\{name=\"$name\"\} 2[5-7][0-9]{6}$"
	open_gate doomed
	await_death doomed
	container_remove doomed
	expect_screen "^$name .* -/64M  \[OOM\] *$"
	eventually has_metric "oom_kills_total\{name=\"$name\"\} 1$"
	promtool check metrics <"$OUT"
	press y "^$name was killed for memory"

	from_recorder both why doomed --json
	assert_blames doomed 64 write_log
	from_recorder both folded doomed --memory
	assert_holds 24 ';fill_anon;' 15
	from_recorder plain why doomed
	assert_has "$(<"$OUT")" "$name was killed for memory at $(date +%Y)"
	assert_has "$(<"$OUT")" 'MiB shared or tmpfs'
	run -1 "$CTRPROF" folded --memory --attach plain
	assert_has "$output" 'does not have the stacks that hold memory'
}

@test "a recorder has what is held now, and diff has what grew between two times" {
	local first second third

	container_start stages "${ON_ONE_CPU[@]}" leak anon=64 gate unmap shared=96
	await stages waiting
	first=$(date +%FT%T.%3N)
	from_recorder both folded stages --memory
	second=$(date +%FT%T.%3N)
	assert_holds 64 ';fill_anon;'
	open_gate stages
	await stages
	third=$(date +%FT%T.%3N)
	from_recorder both folded stages --memory
	assert_holds 96 ';fill_shared;'
	assert_none fill_anon
	from_recorder both diff stages --memory --json --before "$first..$second" --after "$third.."
	assert_json 'map({(.name): .}) | add | .fill_shared.unit == "mib" and
		(.fill_shared.self | .before == 0 and .after > 86 and .after < 106 and (.noise | not)) and
		(.fill_anon.self | .after == 0 and .before > 57 and .before < 71)'

	# Other tools read the same bytes, and folded text reads back as memory.
	from_recorder both record stages
	go_pprof -sample_index=memory -unit=mb -top -cum "$OUT" | grep -E ' (9[0-9]|10[0-2])(\.[0-9]+)?MB .* fill_shared$'
	"$CTRPROF" folded -q --memory -i "$OUT" >"$SCRATCH/folded"
	"$CTRPROF" record -q -i "$SCRATCH/folded" | "$CTRPROF" folded -q -i - | cmp - "$SCRATCH/folded"
	"$CTRPROF" flame -q -i "$SCRATCH/folded" | grep -E '<title>fill_shared \((9[0-9]\.[0-9]|10[0-2]) MiB'
}

@test "steady growth is a finding, with the function and the time left, and a level heap is none" {
	limited 900 level leak anon=64
	limited 900 growing leak anon=200 gate grow=600
	await level
	await growing waiting
	open_gate growing
	"$CTRPROF" why --json -d 4 --cgroup "$PARENT" >"$OUT" 2>"$LOG"
	# It grows by at most 20 MiB a second.
	assert_json 'map(select(.cause == "memory")) | length == 1 and (.[0] | .name == $name and
		(.evidence["touched in"] | startswith("keep_request")) and (.text | contains("reaches its memory limit in")) and
		(.seconds_left / ((900 - .bytes / 1048576) / (.bytes / 1048576 - 200) * 4) | . > 0.6 and . < 1.6))' --arg name "$(group_of growing)"
	jq -r '.[] | "# " + .text' "$OUT" >&3
}

@test "the page cache is held by its reader, until it is reclaimed" {
	profile_start cache record --memory
	with_data 128 80 reader read=128
	await reader
	profile_stop
	"$CTRPROF" top -q --json -i "$OUT" >"$OUT.json"
	"$CTRPROF" folded -q -i "$OUT" >"$OUT.folded"
	OUT=$OUT.folded assert_holds 76 ";read_data;.*\[file\]$END"
	OUT=$OUT.json assert_json '.[0] | .reclaim_seconds != null and .oom_kills == 0 and .touched_in == "read_data"'
}

@test "a container that rereads its own pages at its limit is short of memory before it is slow on the disk" {
	with_data 64 32 thrashing thrash=64
	await thrashing thrashing
	"$CTRPROF" why --json -d 3 --cgroup "$PARENT" >"$OUT" 2>"$LOG"
	assert_json '.[0] | .cause == "memory" and .seconds > 0.15 and (.text | contains("is at its memory limit"))'
	jq -r '.[] | "# " + .text' "$OUT" >&3
}

@test "a daemon that takes over samples pages again, and what the dead one knew is [before]" {
	local daemon

	container_start heir leak anon=48 gate shared=64
	await heir waiting
	daemon=$(daemon_of both)
	kill -KILL "$daemon"
	eventually is_gone "$daemon"
	start_recorder both
	open_gate heir
	await heir
	from_recorder both folded heir --memory
	assert_holds 48 ";\[before\]$END"
	assert_holds 64 ';fill_shared;'
}

@test "a view shows memory or time, not both" {
	run -2 "$CTRPROF" flame --wall --memory --attach both
	assert_has "$output" 'flame shows memory or time, not both'
}
