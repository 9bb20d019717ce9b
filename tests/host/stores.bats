#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # jq's variables, and those that `run` sets
# shellcheck disable=SC2030,SC2031 # each test has its own recorder
# A recorder whose store is removed, moved or replaced. A healthy recorder runs beside it.

load ../lib/helpers.sh
load ../lib/recorders.sh

PINS=/sys/fs/bpf/ctrprof/r

setup_file() {
	containers_begin
	private_recorders
	image busy "$W/job-101"
	RESOURCES='"cpu": {"quota": 20000, "period": 100000}' container_start busy job-101 6000000
	start_recorder healthy --cgroup "$PARENT" -F 199
	HEALTHY=$(daemon_of healthy)
	export OUT=$SCRATCH/out LOG=$SCRATCH/log HEALTHY
}

teardown() {
	local daemon

	for daemon in $(daemons); do
		kill -KILL "$daemon"
		eventually is_gone "$daemon"
	done
	rm -rf $PINS /run/ctrprof/r /var/lib/ctrprof/r "$SCRATCH"/{stores,aside}
}

teardown_file() {
	end_recorders
	containers_end
}

# The pids of the daemons that these tests started for r. They alone have $PARENT as an argument.
daemons() {
	pgrep --full "^[^ ]+ start -q r --cgroup $PARENT( |\$)" || true
}

record() {
	start_recorder r --cgroup "$PARENT" -F 199 "$@"
}

# begin [DIRECTORY]: starts r, and sets STORE, DAEMON and MAP.
begin() {
	record ${1:+--dir "$1"}
	STORE=${1:-/var/lib/ctrprof}/r
	DAEMON=$(daemon_of r)
	MAP=$(map_id)
	[[ $(daemons) == "$DAEMON" ]]
}

map_id() {
	bpftool map show pinned $PINS/map-ring | awk -F : 'NR == 1 { print $1 }'
}

kill_daemon() {
	kill -KILL "$DAEMON"
	eventually is_gone "$DAEMON"
	DAEMON=null
}

# assert_status STATE TEXT [OPTION...]: in text and JSON, with and without the name.
assert_status() {
	local name line="running, pid $DAEMON"

	[[ $DAEMON != null ]] || line="dead, but the kernel still counts"
	for name in r ""; do
		run -0 "$CTRPROF" status ${name:+"$name"} "${@:3}"
		assert_has "$output" $'\n'"  keeper   $line"$'\n'"  store    $2"
		"$CTRPROF" status ${name:+"$name"} --json "${@:3}" >"$OUT"
		assert_json 'map(select(.name == "r") | [.store, .pid, .running]) == [[$state, $pid, $pid != null]]' \
			--arg state "$1" --argjson pid "$DAEMON"
	done
}

assert_start_is_refused() {
	run -1 record
	[[ $output == *"already running"*"ctrprof stop r"* ]] || fail "$output"
	run -1 record --dir "$SCRATCH/third"
	[[ $(daemons) == "$DAEMON" && ! -e $SCRATCH/third ]]
}

# assert_stops [OPTION...]: nothing of r runs afterwards, and the healthy recorder is unharmed.
assert_stops() {
	"$CTRPROF" stop r "$@"
	[[ -z $(daemons) && ! -e $PINS ]]
	eventually is_unloaded map "$MAP"
	"$CTRPROF" status --json >"$OUT"
	assert_json 'map(select(.name == "healthy") | [.store, .pid]) == [["present", $pid]]' --argjson pid "$HEALTHY"
	"$CTRPROF" folded -q --attach healthy --drain >/dev/null
	eventually has_recorded healthy leaf_101 1
}

# bats test_tags=full
@test "removed: status says so, start is refused and stop ends the daemon, with or without --dir and the link" {
	local directory link

	for directory in "" "$SCRATCH/stores"; do
		for link in "" /run/ctrprof/r; do
			begin "$directory"
			rm -r "${directory:-$STORE}" ${link:+"$link"}
			assert_status removed "was removed from $STORE;"
			assert_start_is_refused
			run -1 "$CTRPROF" folded --attach r
			assert_has "$output" "was removed from $STORE"
			assert_stops
			[[ ! -L /run/ctrprof/r && ! -e $STORE ]]
			run -1 "$CTRPROF" status r
		done
	done
}

@test "removed: --dir names the recorder only if its store was there" {
	begin "$SCRATCH/stores"
	rm -r "$SCRATCH/stores" /run/ctrprof/r
	run -1 "$CTRPROF" stop r --dir "$SCRATCH/aside"
	[[ $("$CTRPROF" status --json --dir "$SCRATCH/aside") == "[]" ]]
	assert_status removed "was removed from $STORE;" --dir "$SCRATCH/stores/"
	assert_stops --dir "$SCRATCH/stores"
}

@test "emptied: the daemon stores nothing more there, and after stop the name can be started again" {
	begin
	rm "$STORE"/*
	assert_status removed "was removed from $STORE;"
	assert_stops
	[[ -z $(ls -A "$STORE") ]]
	begin
	eventually has_recorded r leaf_101 1
}

@test "removed, and the pins too: the daemon is still found" {
	begin
	rm -r "$STORE" /run/ctrprof/r $PINS
	run -0 "$CTRPROF" status r
	assert_has "$output" "running, pid $DAEMON"
	assert_start_is_refused
	assert_stops
}

@test "removed, with a dead daemon: stop removes the pins, and start begins afresh" {
	begin "$SCRATCH/stores"
	kill_daemon
	rm -r "$STORE" /run/ctrprof/r
	assert_status removed "was removed or moved from $STORE;"
	assert_stops

	begin
	kill_daemon
	rm -r "$STORE"
	local old=$MAP
	begin
	eventually is_unloaded map "$old"
	eventually has_recorded r leaf_101 1
}

@test "with only its link gone, it is found, taken over and removed as usual" {
	begin "$SCRATCH/stores"
	rm /run/ctrprof/r
	[[ $(daemon_of r) == "$DAEMON" ]]
	run -1 record
	kill_daemon
	record
	[[ $(map_id) == "$MAP" && ! -e /var/lib/ctrprof/r ]]
	rm /run/ctrprof/r
	assert_stops
	[[ ! -e $STORE ]]
}

@test "moved: it can still be read, and stop leaves the files unless --dir names them" {
	begin
	mkdir "$SCRATCH/stores"
	mv "$STORE" "$STORE.old"
	assert_status moved "was moved from $STORE to $STORE.old"
	assert_start_is_refused
	eventually has_recorded r leaf_101 1
	assert_stops
	gzip -t "$STORE.old"/*.pb.gz
	rm -r "$STORE.old"

	begin "$SCRATCH/stores"
	mv "$SCRATCH/stores" "$SCRATCH/aside"
	assert_stops --dir "$SCRATCH/aside"
	[[ ! -e $SCRATCH/aside/r && ! -L /run/ctrprof/r ]]
}

@test "moved, with a dead daemon: start with the new --dir takes over" {
	begin
	kill_daemon
	mkdir "$SCRATCH/aside"
	mv "$STORE" "$SCRATCH/aside"
	assert_status removed "was removed or moved from $STORE;"
	record --dir "$SCRATCH/aside"
	[[ $(map_id) == "$MAP" ]]
	assert_stops
	[[ ! -e $SCRATCH/aside/r ]]
}

@test "replaced by a copy, or by a file: stop ends the daemon and leaves what is there" {
	begin
	cp -a "$STORE" "$SCRATCH/aside"
	rm -r "$STORE"
	mv "$SCRATCH/aside" "$STORE"
	assert_status replaced "was replaced by other files at $STORE;"
	assert_start_is_refused
	assert_stops
	[[ -e $STORE/settings ]]

	begin
	rm -r "$STORE"
	echo mine >"$STORE"
	assert_status replaced "was replaced by other files at $STORE;"
	assert_stops
	[[ $(<"$STORE") == mine ]]
}

@test "replaced by the store of a running recorder: stop does not end that one" {
	local state

	for state in alive dead; do
		begin
		[[ $state == alive ]] || kill_daemon
		rm -r "$STORE"
		mv /var/lib/ctrprof/healthy "$STORE"
		assert_status replaced "was replaced by other files at $STORE;"
		run -1 record
		"$CTRPROF" stop r
		mv "$STORE" /var/lib/ctrprof/healthy
		[[ -z $(daemons) && ! -e $PINS && $(daemon_of healthy) == "$HEALTHY" ]]
	done
}

@test "replaced by an older store, with a dead daemon: start continues it with new pins" {
	begin
	cp -a "$STORE" "$SCRATCH/aside"
	assert_stops
	begin
	kill_daemon
	rm -r "$STORE"
	mv "$SCRATCH/aside" "$STORE"
	assert_status replaced "was replaced by other files at $STORE;"
	record
	eventually is_unloaded map "$MAP"
	eventually has_recorded r leaf_101 1
}

@test "an old store of the same name is removed without harm to the running recorder" {
	begin
	mkdir "$SCRATCH/aside"
	cp -a "$STORE" "$SCRATCH/aside"
	"$CTRPROF" stop r --dir "$SCRATCH/aside"
	[[ ! -e $SCRATCH/aside/r && $(daemon_of r) == "$DAEMON" && $(map_id) == "$MAP" && -e /run/ctrprof/r ]]
}

@test "of several starts at once in different directories, one succeeds" {
	local n starts=() started=0

	mkdir "$SCRATCH/stores"
	for n in 1 2 3 4; do
		record --dir "$SCRATCH/stores/$n" &
		starts+=($!)
	done
	for n in "${starts[@]}"; do
		! wait "$n" || ((++started))
	done
	[[ $started == 1 && $(daemons) == "$(daemon_of r)" ]]
}

@test "pins with no note of their store, as version 0.1.0 left them, are stopped too" {
	begin
	rm $PINS/store $PINS/store-id
	assert_stops
	[[ ! -e $STORE ]]

	begin "$SCRATCH/stores"
	rm -r $PINS/store $PINS/store-id "$STORE" /run/ctrprof/r
	assert_status removed "was removed from $STORE;"
	assert_stops
}
