#!/usr/bin/env bats
# shellcheck disable=SC2030,SC2031 # each test has its own receiver
# shellcheck disable=SC2016,SC2154 # jq's variables, and those that `run` sets
# Pushing, to a receiver that fails on demand. tests/full/backends.bats has the real ones.

load ../lib/helpers.sh
load ../lib/debuginfod.sh
load ../lib/push.sh

setup_file() {
	containers_begin
	private_recorders
	export OUT=$SCRATCH/out LOG=$SCRATCH/log
}

setup() {
	GOT=$SCRATCH/got-$BATS_TEST_NUMBER
	STORE=(--attach busy --dir "$GOT/stores")
	mkdir "$GOT"
}

teardown() {
	[[ ! -e /run/ctrprof/r ]] || "$CTRPROF" stop -q r
}

teardown_file() {
	end_recorders
	containers_end
}

# receive [CERTIFICATE KEY]: sets RECEIVER and URL.
receive() {
	until_test_ends python3 "$ROOT/tests/lib/receiver.py" "$GOT" "$@" &
	RECEIVER=$!
	eventually test -s "$GOT/port"
	URL=http://127.0.0.1:$(<"$GOT/port")
}

script() {
	printf '%s\n' "$@" >"$GOT/script"
}

# make_store [SECONDS [SAMPLES-A-SECOND]]: of 40 pods, up to now.
make_store() {
	"$ROOT/build/make_store" "$GOT/stores" "${1:-40}" "${2:-10}" 100
}

# push OPTION...: in the background. With so short an interval, it retries after milliseconds.
push() {
	until_test_ends "$CTRPROF" push "${STORE[@]}" --push-interval 100ms "$@" 2>>"$LOG" &
	PUSHER=$!
}

push_once() {
	"$CTRPROF" push "${STORE[@]}" --once --push-interval 100ms "$@"
}

# status_is FILTER: of the first target.
status_is() {
	"$CTRPROF" status busy --dir "$GOT/stores" --json >"$OUT" && jq -e ".[0].push[0] | $1" "$OUT" >/dev/null
}

has_requests() {
	[[ -e $GOT/requests ]] && (($(wc -l <"$GOT/requests") >= $1))
}

@test "Pyroscope gets a series for each container, with folded's stacks; and a second run sends nothing" {
	make_store
	receive
	push_once --pyroscope "$URL/prefix/" --label cluster=eu --label node=other --tenant acme
	assert_received cpu "${STORE[@]}"
	assert_requests 'length == 4 and all(.path == "/prefix/push.v1.PusherService/Push" and .headers["X-Scope-OrgID"] == "acme" and
		(.series | map(.labels.pod) | length == (unique | length)) and
		all(.series[].labels | del(.pod); . == {__name__: "process_cpu", service_name: "web", namespace: "shop", container: "app", cluster: "eu", node: "other"}))'
	push_once --pyroscope "$URL/prefix" --header 'x-scope-orgid: acme'
	assert_requests 'length == 4'
	status_is '.requests == 4 and .lag_seconds == 0 and .running == false and .last_error == null'
}

@test "OTLP has the semantic conventions, and selectors and --by apply" {
	make_store
	receive
	push_once --otlp "$URL" --pod 'shop/web-1*'
	assert_received cpu "${STORE[@]}" --pod 'shop/web-1*'
	assert_requests 'all(.path == "/v1development/profiles") and all(.[].series[].labels; (.["container.id"] | length) == 64 and
		del(.["container.id", "k8s.pod.name"]) == {"service.name": "web", "service.namespace": "shop", "host.name": "node",
		"k8s.node.name": "node", "k8s.namespace.name": "shop", "k8s.container.name": "app", "container.image.name": "shop",
		"container.image.tags": ["1"], "container.runtime.name": "containerd"})'
	rm "$GOT"/{cpu,requests}
	push_once --otlp "$URL" --by namespace --push-interval 20s
	assert_received cpu "${STORE[@]}" --by namespace
	assert_requests 'map(.series | length) == [1, 1]'
}

# bats test_tags=full
@test "a busy node's profiles stay within Pyroscope's limits, and what is too old is counted" {
	make_store 10 2500
	receive
	push_once --pyroscope "$URL" --by host
	assert_requests 'length > 1 and all(.bytes < 2e6) and (map(.series[]) | all(.samples <= 16000 and .size < 4194304) and
		(map(.ms) | length > 1 and length == (unique | length)))'
	assert_received cpu "${STORE[@]}" --by host
	rm -r "$GOT"/{stores,requests}
	make_store 3700 1
	run -0 push_once --pyroscope "$URL" --push-interval 10m
	assert_has "$output" "intervals were not pushed"
	assert_requests 'all(.at - .series[].ms / 1000 < 3600)'
	status_is '.missed_intervals >= 16 and .missed_intervals < 30'
}

@test "a receiver that is away, busy, broken or refusing loses nothing and gets nothing twice" {
	make_store 80
	push --pyroscope http://127.0.0.1:4040
	eventually status_is '.running and .failing and .lag_seconds > 60 and (.last_error | test("refused"))'
	script 200 '429 after=1' 200 500 500 200 400 400 400 '200 page=1' 401 404 '503 until=2' 200
	PORT=4040 receive
	eventually status_is '.lag_seconds == 0 and .refused_requests == 0 and (.failing | not)'
	assert_received cpu "${STORE[@]}"
	assert_requests '.[2].at - .[1].at >= 1 and .[13].at - .[12].at >= 1'
	status_is '.missed_intervals == 0 and (.last_error | startswith("status 503: no good"))'
	assert_logged "works again"
}

@test "nor does one that is silent" {
	make_store 20
	receive
	script 0
	push --otlp "$URL" --push-timeout 200ms
	eventually has_requests 2
	eventually status_is '.last_error | test("no answer for 0.2 s")'
	kill -KILL "$PUSHER"
	eventually is_gone "$PUSHER"
	kill -KILL "$RECEIVER"
	eventually is_gone "$RECEIVER"
	rm "$GOT"/{port,script}
	PORT=${URL##*:} receive
	push_once --otlp "$URL"
	assert_received cpu "${STORE[@]}"
}

@test "a series that is refused for good holds back no other, and goes through once it is taken" {
	make_store 50
	receive
	script '400 pod=web-0'
	push --otlp "$URL"
	eventually has_received cpu "${STORE[@]}" --exclude 'shop/web-0/*'
	eventually status_is '.refused_requests == 5 and .lag_seconds == 0'
	run -0 "$CTRPROF" status busy --dir "$GOT/stores"
	assert_has "$output" "5 refused requests to retry"
	script 200
	eventually status_is '.refused_requests == 0'
	assert_received cpu "${STORE[@]}"
}

@test "Pyroscope may keep part of a refused request, so after one, each series goes by itself" {
	make_store 30 2
	receive
	script 400 200
	push_once --pyroscope "$URL" --push-interval 10s
	assert_requests 'map(.series | length) | .[0] > 1 and (.[1:] | unique == [1])'
	assert_received cpu "${STORE[@]}"
}

@test "after kill -9 it goes on where it was, and the process that sends has no privilege" {
	local sender

	make_store 60
	receive
	script 200 200 0 200
	push --otlp "$URL"
	eventually has_requests 3
	sender=$(pgrep --parent "$PUSHER" ctrprof-send)
	[[ $(grep -E '^(Uid|CapPrm):' "/proc/$sender/status" | xargs) == "Uid: 65534 65534 65534 65534 CapPrm: 0000000000000000" ]]
	run -1 push_once --otlp "$URL"
	assert_has "$output" "is already being pushed"
	kill -KILL "$PUSHER"
	eventually is_gone "$sender"
	status_is '.running == false and .lag_seconds >= 30'
	push_once --otlp "$URL"
	assert_received cpu "${STORE[@]}"
}

@test "intervals that are pruned or damaged first, and profiles that the server drops, are counted" {
	make_store 60
	receive
	script 200 503
	run -1 push_once --otlp "$URL"
	assert_has "$output" "not all was pushed to $URL/v1development/profiles: status 503"
	rm "$GOT"/stores/busy/000000000[23]-*
	truncate -s 100 "$GOT"/stores/busy/0000000005-*
	script 200 '200 reject=1'
	run -1 push_once --otlp "$URL"
	status_is '.missed_intervals == 3 and .rejected_profiles == 3 and .lag_seconds == 0 and .requests == 3'
	echo '{"batches": [' >"$(jq -r '.[0].push[0].cursor' "$OUT")"
	script 200
	run -0 push_once --otlp "$URL"
	assert_has "$output" "is damaged, so all that is stored is sent again"
}

@test "HTTPS checks certificates, a token may be rotated, and no secret shows anywhere" {
	cd "$GOT"
	make_certificates
	make_store
	receive good.pem good.key
	URL=https://localhost:$(<port)
	run -1 push_once --pyroscope "$URL" --ca-file stranger.pem
	assert_has "$output" certificate
	[[ ! -e requests ]]

	printf '\xef\xbb\xbffirst-t0ken\r\n' >token
	printf 'X-Key: id=hidden-key; a=1\r\n\r\nX-Other: 1\r\n' >headers
	script 401
	push --pyroscope "$URL" --ca-file ca.pem --token-file token --header @headers
	eventually status_is '.last_error == "status 401 (check --token-file and --tenant): no good: Bearer [secret] id=[secret]; a=1 ?[2J"'
	echo second-t0ken >token.new
	mv token.new token
	eventually grep -q second-t0ken requests
	script 200
	eventually status_is '.lag_seconds == 0'
	assert_requests '.[0].headers | .Authorization == "Bearer first-t0ken" and .["X-Key"] == "id=hidden-key; a=1" and .["X-Other"] == "1"'

	script 403
	run -1 push_once --otlp "https://1234@localhost:$(<port)" --ca-file ca.pem --token-file token
	assert_requests '.[-1].headers.Authorization == "Basic " + ("1234:second-t0ken" | @base64)'
	push_once --otlp "https://me:t0ken-in-url@localhost:$(<port)" --ca-file ca.pem 2>>"$LOG" || true
	"$CTRPROF" status --dir stores >>"$LOG"
	run -1 grep -rE "t0ken|hidden-key|$(printf 1234:second | base64 | cut -c 1-12)|$(printf me:t0ken-in | base64 | cut -c 1-12)" stores "$LOG" <(echo "$output")
}

@test "wrong options are refused, without quoting a secret" {
	make_store 10
	run -2 "$CTRPROF" push --otlp http://localhost:1
	assert_has "$output" "push needs a recorder"
	run -2 push_once
	assert_has "$output" "--pyroscope URL or --otlp URL"
	run -2 push_once --otlp http://localhost:1 --header 'Authorization Bearer s3cret'
	[[ $output == *"Name: value" && $output != *s3cret* ]]
	run -2 push_once --pyroscope http://localhost:1 --label my-key=1
	run -2 push_once --pyroscope 'http://localhost:1/?token=s3cret'
	[[ $output != *s3cret* ]]
	run -1 push_once --otlp http://localhost:1 --token-file "$GOT/none"
	run -1 start_recorder r --cgroup "$PARENT" --wait --label a=b
	[[ ! -e /run/ctrprof/r ]]
	echo 'a;b;c 1' >"$GOT/text"
	run -1 "$CTRPROF" push -i "$GOT/text" --otlp http://localhost:1
	assert_has "$output" "does not say when it was taken"
}

@test "a recording's CPU time, waits, memory and events arrive in both protocols" {
	local protocol file=$GOT/all.pb.gz

	receive
	image mixed "$W/job-101"
	profile_start mixed record --wall --memory
	run_and_stay mixed 'job-101 100; busybox dd if=/dev/zero of=/dev/held bs=1M count=20'
	profile_stop
	container_remove mixed
	cp "$OUT" "$file"
	"$CTRPROF" record -q -e page-faults -o "$file.faults" -- dd if=/dev/zero of=/dev/null bs=50M count=1 status=none
	for protocol in pyroscope otlp; do
		rm -f "$GOT"/{cpu,waits,memory,events}
		"$CTRPROF" push -i "$file" "--$protocol" "$URL"
		"$CTRPROF" push -i "$ROOT/tests/formats/version-2-memory.pb.gz" "--$protocol" "$URL" --push-max-age 1ms 2>"$LOG" || true
		assert_logged "older than the server takes"
		"$CTRPROF" push -i "$file.faults" "--$protocol" "$URL"
		assert_received cpu -i "$file"
		assert_received waits -i "$file" --off-cpu
		assert_received memory -i "$file" --memory
		assert_received events -i "$file.faults"
	done
	assert_requests 'map(.series[].type) | unique == ["cpu", "inuse_space", "off_cpu", "page_faults", "samples"]'
}

pusher_of() {
	pgrep --parent "$(daemon_of r)" --full 'ctrprof push'
}

has_other_pusher() {
	[[ $(pusher_of) != "$1" ]] && pusher_of
}

@test "a recorder pushes CPU time, waits and memory, restarts its pusher, and sends the rest as it ends" {
	local daemon pusher

	receive
	image busy "$W/job-101"
	RESOURCES='"cpu": {"quota": 30000, "period": 100000}' container_start busy job-101 6000000
	start_recorder r --cgroup "$PARENT" -F 99 --wall --memory --pyroscope "$URL" --push-interval 100ms
	daemon=$(daemon_of r)
	eventually pusher_of
	pusher=$(pusher_of)
	[[ -z $(bpf_objects_of "$pusher") ]]
	eventually "$CTRPROF" flame -q --attach r --container "$(group_of busy)" -o /dev/null
	until_test_ends "$CTRPROF" serve --attach r --listen "$GOT/socket" 2>/dev/null &
	eventually grep -qs leaf_101 "$GOT/cpu"
	eventually curl -sf --unix-socket "$GOT/socket" -o "$OUT" http://localhost/metrics
	promtool check metrics <"$OUT"
	grep -qxF "ctrprof_push_running{target=\"$URL/push.v1.PusherService/Push\"} 1" "$OUT"
	grep -q '^ctrprof_push_lag_seconds{' "$OUT"

	script 0
	eventually pgrep --parent "$pusher" ctrprof-send
	eventually grep -q '"status": 0' "$GOT/requests"
	kill -KILL "$pusher"
	script 200
	eventually has_other_pusher "$pusher"
	kill -TERM "$daemon"
	eventually is_gone "$daemon"

	# With no options, it goes on as it was started.
	start_recorder r
	daemon=$(daemon_of r)
	eventually pusher_of
	container_remove busy
	kill -TERM "$daemon"
	eventually is_gone "$daemon"
	run -0 "$CTRPROF" push --attach r --once --pyroscope "$URL"
	assert_received cpu --attach r
	assert_received waits --attach r --off-cpu
	grep -q "^$(group_of busy);" "$GOT/memory"
	"$CTRPROF" stop -q r
	[[ ! -e /var/lib/ctrprof/r ]]
}

@test "start stores no secret, and a member of the recorder's group pushes with a cursor of its own" {
	local daemon

	receive
	cp "$CTRPROF" "$SCRATCH/ctrprof"
	start_recorder r --cgroup "$PARENT" --wait --group 4242 --otlp "$URL" --header 'X-Key: s3cret-key'
	daemon=$(daemon_of r)
	run -1 grep -r s3cret /var/lib/ctrprof/r <("$CTRPROF" status)
	mkdir -m 777 "$GOT/home"
	GROUP=4242 XDG_STATE_HOME=$GOT/home as_nobody "$SCRATCH/ctrprof" push --attach r --once --pyroscope "$URL"
	GROUP=4242 XDG_STATE_HOME=$GOT/home as_nobody "$SCRATCH/ctrprof" status r --json >"$OUT"
	assert_json '.[0].push | map(select(.cursor | startswith($home))) | length == 1' --arg home "$GOT/home"
	kill -TERM "$daemon"
	eventually is_gone "$daemon"
	run -0 "$CTRPROF" start r 3>&-
	assert_has "$output" "held a secret, and were not stored"
	daemon=$(daemon_of r)
	kill -TERM "$daemon"
	eventually is_gone "$daemon"
	start_recorder r --no-push
	[[ ! -e /var/lib/ctrprof/r/push-settings ]]
}
