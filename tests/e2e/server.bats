#!/usr/bin/env bats
# The server works on every kernel. tests/host/serve.bats has its details.

load ../lib/helpers.sh

setup_file() {
	containers_begin
	export OUT=$SCRATCH/out LOG=$SCRATCH/log
}

get() {
	curl --silent --fail --noproxy '*' "$(sed -n 's/^ctrprof: listening on //p' "$LOG")$1"
}

has_served() {
	get '/folded?seconds=1' >>"$OUT" && (($(samples "${MAIN}outer;leaf_101[; ]") >= 100))
}

# bats test_tags=core
@test "serve gives a container's stacks and its metrics" {
	local server

	image busy "$W/job-101"
	RESOURCES='"cpu": {"quota": 50000, "period": 100000}' container_start busy job-101 600000
	until_test_ends "$CTRPROF" serve --listen 127.0.0.1:0 --cgroup "$PARENT" -F 499 2>"$LOG" &
	server=$!
	eventually grep -qs listening "$LOG"
	eventually has_served
	get /metrics | grep -E "^ctrprof_container_runqueue_seconds_total\{name=\"$(group_of busy)\""
	kill -TERM $server
	wait $server
}
