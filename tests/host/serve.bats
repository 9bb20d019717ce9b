#!/usr/bin/env bats
# shellcheck disable=SC2030,SC2031 # each test has its own server, and so its own URL
# shellcheck disable=SC2016,SC2154 # jq's variables, and those that `run` sets
# The HTTP server, with its real clients. tools/test runs this where loopback is all the network there is.

load ../lib/helpers.sh
load ../lib/pages.sh

setup_file() {
	containers_begin
	image alpha "$W/work"
	image beta "$W/job-102"
	image outsider "$W/job-103"
	CGROUP=$PARENT/in/alpha RESOURCES='"cpu": {"quota": 30000, "period": 100000}' container_start alpha work split 6000000
	CGROUP=$PARENT/in/$(id_of beta) RESOURCES='"cpu": {"quota": 20000, "period": 100000}' container_start beta job-102 6000000
	CGROUP=$PARENT/out RESOURCES='"cpu": {"quota": 10000, "period": 100000}' container_start outsider job-103 6000000
	raise_weight # each gets all that its limit allows, whatever other suites do
	export OUT=$SCRATCH/out LOG=$SCRATCH/log
}

teardown() {
	[[ -z ${SCRAPER:-} ]] || kill -KILL "$SCRAPER"
	[[ -z ${SERVER:-} ]] || stop_server
	[[ -z ${HAS_RECORDERS:-} ]] || end_recorders
}

is_listening() {
	URL=$(sed -n 's/^ctrprof: listening on //p' "$LOG")
	[[ -n $URL || -e /proc/$SERVER ]] || { cat "$LOG" >&2 && exit 1; }
	[[ -n $URL ]]
}

# start_server [OPTION...]: sets SERVER and URL.
start_server() {
	: >"$LOG"
	"$CTRPROF" serve --listen 127.0.0.1:0 --cgroup "$PARENT/in" -F 499 "$@" 2>"$LOG" 3>&- &
	SERVER=$!
	eventually is_listening
}

stop_server() {
	kill -TERM "$SERVER"
	wait "$SERVER"
	SERVER=
}

# get STATUS PATH [CURL OPTION...]: leaves the body in $OUT.
get() {
	local status

	status=$(curl --silent --globoff --noproxy '*' --output "$OUT" --write-out '%{http_code}' "${@:3}" "$URL$2")
	[[ $status == "$1" ]] || fail "$2 gave $status, and not $1:" "$(head -c 600 "$OUT")"
}

says() {
	assert_has "$(<"$OUT")" "$1"
}

# has_served PATH PATTERN COUNT: adds a reply to $OUT. True once that many of its samples match.
has_served() {
	OUT=$OUT.part get 200 "$1" || exit 1
	cat "$OUT.part" >>"$OUT"
	(($(samples "$2") >= $3))
}

# collect PATH PATTERN COUNT: asks for folded text until that many samples match.
collect() {
	: >"$OUT"
	eventually has_served "$@"
}

@test "go tool pprof reads a profile, and the server's errors" {
	start_server
	PPROF_TMPDIR=$SCRATCH run -0 go_pprof -top -seconds 1 "$URL/debug/pprof/profile?container=$(group_of beta)"
	[[ $output == *"Type: cpu"*"Duration: "*leaf_102* && $output != *half* ]]
	PPROF_TMPDIR=$SCRATCH run ! go_pprof -top "$URL/debug/pprof/profile?seconds=301"
	assert_has "$output" "from 1 to 300"
}

@test "clients at once share one sampler, each gets its own selection and time, and none can widen it" {
	local client clients=() programs

	start_server
	programs=$(find "/proc/$SERVER/fd" -lname '*perf_event*' | wc -l)
	OUT=$SCRATCH/short get 200 "/debug/pprof/profile?seconds=3&cgroup=$PARENT/in/alpha" 3>&- &
	clients+=($!)
	OUT=$SCRATCH/wide get 200 "/folded?seconds=3&cgroup=/&lines&by=cgroup" 3>&- &
	clients+=($!)
	OUT=$SCRATCH/outside get 200 "/folded?seconds=3&cgroup=$PARENT/out" 3>&- &
	clients+=($!)
	OUT=$SCRATCH/svg get 200 "/flame?seconds=3&exclude=*alpha" 3>&- &
	clients+=($!)
	get 200 "/debug/pprof/profile?seconds=4"
	(($(find "/proc/$SERVER/fd" -lname '*perf_event*' | wc -l) == programs))
	for client in "${clients[@]}"; do
		wait "$client"
	done

	"$CTRPROF" top -q --json -i "$OUT" -o "$OUT.json"
	OUT=$OUT.json assert_json '(map(.cpu_limit) | sort) == [0.2, 0.3] and (.[0].samples / 499 / .[0].cpu_percent * 100) >= 3.9'
	"$CTRPROF" top -q --json -i "$SCRATCH/short" -o "$OUT.json"
	OUT=$OUT.json assert_json 'length == 1 and .[0].cpu_limit == 0.3 and any(.[0].functions[]; .name == "half")'
	# Of 600 samples, half is expected to lead three_tenths by 120, which is 5.6 standard deviations.
	"$CTRPROF" folded -q -i "$SCRATCH/short" -o "$OUT"
	eventually has_served "/folded?seconds=1&cgroup=$PARENT/in/alpha" . 600
	"$CTRPROF" top -q --json -i "$OUT" -o "$OUT.json"
	OUT=$OUT.json assert_json 'length == 1 and .[0].functions[0].name == "half"'
	OUT=$SCRATCH/wide assert_share 100 "^$PARENT/in/" .
	[[ ! -s $SCRATCH/outside ]]
	xmllint --noout "$SCRATCH/svg"
	grep -q '<title>leaf_102 ' "$SCRATCH/svg"
	run -1 grep '<title>half ' "$SCRATCH/svg"
}

@test "the process that reads requests has no privilege and no BPF" {
	local http

	start_server
	get 200 /healthz
	http=$(pgrep --parent "$SERVER" --exact ctrprof-http)
	grep -qE '^Uid:\s+65534\s' "/proc/$http/status"
	grep -qE '^CapPrm:\s+0+$' "/proc/$http/status"
	[[ -z $(find "/proc/$http/fd" -lname '*bpf*') ]]
	kill -KILL "$http"
	wait "$SERVER" || [[ $? == 1 ]]
	SERVER=
	assert_logged "has died"
}

@test "bad requests get a 4xx that says why" {
	start_server
	for query in seconds={0,301,-1,1.5,x,} pid=x ns=x by=x container= container=a%00b; do
		get 400 "/folded?$query"
		says expected
	done
	get 400 "/flame?contaner=web"
	says "expected seconds, cgroup, container"
	get 404 "/flame?container=$(group_of beta)x"
	says "near match: $(group_of beta)"
	get 404 /nothing
	get 405 /metrics --request POST
	get 400 /metrics --header "Long: $(printf %20000s x | tr ' ' x)"
	get 413 /metrics --request GET --data "$(printf %20000s x)"
	get 403 /metrics --header "Host: rebound.example"
	get 403 /metrics --header "Host: 127.0.0.1.example:80"
	get 200 /healthz --header "Host: localhost:1234"
	get 200 /flame --head
}

# hold COUNT TEXT: opens that many connections, sends the text on each, and lists them in HELD.
hold() {
	local fd n

	for ((n = 0; n < $1; n++)); do
		exec {fd}<>"/dev/tcp/127.0.0.1/${URL##*:}"
		printf %b "$2" >&"$fd"
		HELD+=("$fd")
	done
}

release() {
	local fd

	for fd in "${HELD[@]}"; do
		exec {fd}>&-
	done
	HELD=()
}

@test "slow clients delay nobody, and too many profiles get a 503 until their clients go" {
	start_server
	hold 20 'GET /metr'
	hold 31 'GET /folded?seconds=300 HTTP/1.0\r\n\r\n'
	get 200 "/folded?seconds=1"
	assert_some leaf_102
	hold 1 'GET /folded?seconds=300 HTTP/1.0\r\n\r\n'
	get 200 /metrics
	get 503 "/folded?seconds=1"
	says "too many profiles"
	hold 300 G
	get 200 /healthz
	release
	eventually get 200 /metrics
	get 200 "/folded?seconds=1"
}

# clients SCENARIO: runs one from http_clients.py against the server.
clients() {
	python3 "$ROOT/tests/lib/http_clients.py" "$1" "${URL##*:}" "$SCRATCH/made-up/r" 3>&-
}

start_server_with_token() {
	echo s3cret >"$SCRATCH/token"
	start_server --token-file "$SCRATCH/token" "$@"
}

# It follows a store with no daemon, which the clients fill with big profiles.
start_server_of_big_profiles() {
	rm -rf "$SCRATCH/made-up"
	mkdir -p "$SCRATCH/made-up/r"
	touch "$SCRATCH/made-up/r/ctrprof.lock"
	: >"$LOG"
	"$CTRPROF" serve --listen "$SCRATCH/http.sock" --attach r --dir "$SCRATCH/made-up" 2>"$LOG" 3>&- &
	SERVER=$!
	eventually is_listening
}

@test "pipelined requests are answered in order, and malformed ones are refused" {
	start_server
	clients protocol
}

@test "endless input is cut off, and clients may vanish at any point" {
	start_server --listen "$SCRATCH/http.sock"
	clients endless_input
}

@test "when descriptors run out, the oldest connection is dropped" {
	local limit

	limit=$(ulimit -Sn)
	ulimit -Sn 64
	start_server_of_big_profiles
	ulimit -Sn "$limit"
	clients few_descriptors
}

@test "a request has a deadline, however often its client sends a byte" {
	start_server_with_token
	clients deadline
}

@test "when connections run out, the oldest with no admitted request is dropped" {
	start_server_with_token --listen "$SCRATCH/http.sock"
	clients oldest_first
}

# bats test_tags=full
@test "others are served while clients with no token keep reopening connections" {
	start_server_with_token
	clients crowd
	stop_server
	start_server_with_token --listen "$SCRATCH/http.sock"
	clients crowd
}

# bats test_tags=full
@test "a reply has a deadline, however often its client reads a byte" {
	start_server_of_big_profiles
	clients slow_reader
}

@test "clients that do not read their replies make way for others" {
	start_server_of_big_profiles
	clients many_slow_readers
}

# bats test_tags=full
@test "/healthz is answered while big profiles are being built" {
	start_server_of_big_profiles
	run -0 clients building
	report "$output"
}

@test "another address needs a token or --no-auth, and a Unix socket is its owner's" {
	[[ $(busybox ip route) == "" ]] || fail "run this through tools/test"
	run -2 "$CTRPROF" serve --listen :0 --cgroup "$PARENT"
	assert_has "$output" "--token-file"
	run -2 "$CTRPROF" serve --listen example.test:80
	run -1 "$CTRPROF" serve --token-file /dev/null

	echo s3cret >"$SCRATCH/token"
	start_server --listen :0 --token-file "$SCRATCH/token"
	URL=http://127.0.0.1:${URL##*:}
	run -1 "$CTRPROF" serve --listen "${URL#*//}" --cgroup "$PARENT"
	assert_has "$output" "in use"
	get 401 /metrics
	get 401 /metrics --oauth2-bearer s3cre
	get 401 /metrics --oauth2-bearer s3crets3cret
	get 200 /metrics --oauth2-bearer s3cret --header "Host: node.example"
	get 200 / --user anyone:s3cret
	get 200 /healthz
	URL="http://[::1]:${URL##*:}" get 200 /healthz
	stop_server

	start_server --listen "$SCRATCH/http.sock"
	URL=http://socket get 200 /healthz --unix-socket "$SCRATCH/http.sock"
	[[ $(stat -c %a "$SCRATCH/http.sock") == 600 ]]
	stop_server
	[[ ! -e $SCRATCH/http.sock ]]
}

ask_prometheus() {
	[[ $(curl --silent --fail --get --noproxy '*' --data-urlencode "query=$1" http://127.0.0.1:9099/api/v1/query | jq ".data.result | $2") == true ]]
}

@test "Prometheus scrapes it, whatever a container is called, and a container's series end with it" {
	local odd=$PARENT/in/'a"b\c<i>日本'

	start_server
	image odd "$W/job-104"
	CGROUP=${odd//[\"\\]/\\&} container_start odd job-104 6000000
	eventually get 200 /metrics
	promtool check metrics <"$OUT"
	echo "scrape_configs: [{job_name: ctrprof, scrape_interval: 300ms, static_configs: [{targets: ['${URL#*//}']}]}]" >"$SCRATCH/prometheus.yml"
	prometheus --config.file "$SCRATCH/prometheus.yml" --storage.tsdb.path "$SCRATCH/tsdb" --web.listen-address 127.0.0.1:9099 &>/dev/null 3>&- &
	SCRAPER=$!
	disown
	eventually ask_prometheus "rate(ctrprof_container_cpu_seconds_total{name=\"$(group_of beta)\"}[3s])" 'any(.value[1] | tonumber | . > 0.15 and . < 0.25)'
	eventually ask_prometheus 'ctrprof_container_throttled_periods_total > 5 and ctrprof_container_cpu_limit == 0.2' 'length == 1'
	ask_prometheus 'ctrprof_cpu_seconds_total > 0 and ctrprof_resident_memory_bytes > 1e6 and ctrprof_lost_samples_total == 0' 'length == 1'
	eventually ask_prometheus ctrprof_container_frames_total "map(.metric.name) | index($(jq -n --arg odd "$odd" '$odd')) != null"
	container_remove odd
	eventually ask_prometheus ctrprof_container_frames_total 'length == 2'
}

@test "in a browser, the page lists containers as text, and a link leads to a flame graph that works" {
	local link

	start_server
	image markup "$W/job-104"
	CGROUP="$PARENT/in/<img src=x>&" container_start markup job-104 6000000
	collect "/folded?seconds=1" leaf_104 1
	run -0 browser --dump-dom "$URL/"
	assert_has "$output" '/in/&lt;img src=x&gt;&amp;</a>'
	link=$(grep -o 'flame?[^"]*img[^"]*' <<<"$output")
	run -0 browser --dump-dom "$URL/${link//&amp;/\&}&seconds=1&keep=0"
	container_remove markup
	[[ $output == *"<title>leaf_104 "*'id="search"'* && $output != *leaf_102* ]]
}

@test "a click shows progress, and then a report that Back, a link and a saved copy all lead to" {
	start_server
	collect "/folded?seconds=1" leaf_102 1
	browse report served "$URL/" "$(group_of beta)" "$SCRATCH/copy.html"
}

# is_kept PATH: it is ready.
is_kept() {
	[[ $(curl --silent --noproxy '*' --output "$OUT" --write-out '%{http_code}' "$URL$1") != 202 ]]
}

@test "a kept reply stays the same, errors are kept too, and the oldest give way" {
	local first wrong count

	start_server
	get 200 "/report?seconds=1"
	says '<script id="data"'
	get 303 "/flame?seconds=1&keep=1" --dump-header "$OUT.head"
	first=/$(sed -n 's/^Location: \(.*\)\r/\1/p' "$OUT.head")
	get 202 "$first"
	says '<progress'
	eventually is_kept "$first"
	says '<title>CPU time of '
	mv "$OUT" "$OUT.first"
	get 200 "$first"
	cmp "$OUT" "$OUT.first"
	for count in {1..64}; do
		wrong=$(curl --silent --noproxy '*' --output /dev/null --write-out '%{redirect_url}' "$URL/debug/pprof/profile?container=absent&keep=1")
		((count % 16)) || eventually is_kept "${wrong#"$URL"}"
	done
	says 'no container matches'
	get 404 "$first"
	says 'no longer kept'
}

@test "reloading the front page does not shorten its window" {
	local seconds most=0

	start_server
	sleep 2
	for _ in {1..12}; do
		get 200 /
		seconds=$(sed -n 's/.*The last \([0-9]*\) s.*/\1/p' "$OUT")
		((seconds >= most && seconds > 0)) || fail "$most s became $seconds"
		most=$seconds
	done
}

# On a busy machine a container's last samples wait for their names, and keep it for a scrape more.
is_not_scraped() {
	get 200 /metrics || exit 1
	! grep -q "$(group_of "$1")" "$OUT"
}

@test "a container that lived between two scrapes is in the next, and then leaves" {
	start_server
	image brief "$W/job-104"
	CGROUP=$PARENT/in/$(id_of brief) container_run brief job-104 100
	container_remove brief
	get 200 "/folded?seconds=1"
	get 200 /metrics
	says "ctrprof_container_cpu_seconds_total{name=\"$(group_of brief)\""
	PATIENCE=30 eventually is_not_scraped brief # any other series would stay for 300 s
	is_not_scraped brief
}

# is_throttled PATH: that is the first finding.
is_throttled() {
	get 200 "$1" || exit 1
	grep -m 1 'of its working time' "$OUT" | grep -q 'was held back by its CPU limit'
}

@test "/why has findings, and since looks back in a recorder" {
	start_server
	get 404 "/flame?since=5m"
	says "serve --attach"
	get 400 "/folded?seconds=1&wall=1"
	says "counts cpu-clock, not wall"
	eventually is_throttled "/why?seconds=1&container=$(group_of beta)"
	says "have no waits"
	stop_server

	private_recorders
	HAS_RECORDERS=1
	start_recorder r --cgroup "$PARENT" --wall --wakers -F 199
	start_server --attach r
	eventually is_throttled "/why?seconds=2&json=1&container=$(group_of beta)"
	assert_json '.[0] | .cause == "throttled" and (.stack | index("leaf_102")) and (.next | endswith("--attach r"))'
	get 200 "/folded?since=5m&off-cpu=1"
	assert_some ';job-102;.*\[throttled\]' 500000
	assert_none leaf_103
	get 200 "/flame?since=1m30s"
	says leaf_102
	get 404 "/flame?since=2h&until=1h"
	says "it covers 20"
	get 200 /metrics
	says 'ctrprof_container_cpu_seconds_total{'
	says 'reason="throttled"}'
}

@test "with --attach it serves a recorder, says when there is none, and finds the next" {
	private_recorders
	HAS_RECORDERS=1
	start_recorder r --cgroup "$PARENT" -F 199
	start_server --attach r
	collect "/folded?seconds=1" leaf_102 20
	assert_none leaf_103
	"$CTRPROF" stop r
	get 503 "/folded?seconds=1&container=$(group_of beta)"
	start_recorder r --cgroup "$PARENT" -F 199
	collect "/folded?seconds=1" leaf_102 20
	assert_none leaf_103
}
