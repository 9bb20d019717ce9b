#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2030,SC2031 # inner shells' variables; each test has its own environment
# Downloads of debug files by both builds: TLS, proxies, DNS, limits and the cache.

load ../lib/helpers.sh
load ../lib/debuginfod.sh

BUILDS=("$CTRPROF" "$ROOT/build/static/ctrprof")
STATIC=${BUILDS[1]}

# A recording of a stripped program that maps no other file. Its debug file is about 400 KiB.
record_job() {
	split_job "$1" -static
	objcopy --add-section .padding=<(head -c $((400 * 1024 - $(stat -c %s "$SCRATCH/$1.debug"))) /dev/zero) "$SCRATCH/$1.debug"
	"$CTRPROF" record -q -F 999 -o "$SCRATCH/$1.pb.gz" -- "$SCRATCH/$1.bin" 50
}

setup_file() {
	local name

	unset {http,https,all,no}_proxy {HTTPS,ALL,NO}_PROXY SSL_CERT_{FILE,DIR} XDG_CACHE_HOME "${!DEBUGINFOD_@}"
	containers_begin
	for name in one two three; do
		record_job $name
	done
	start_servers one two three
	export OUT=$SCRATCH/out LOG=$SCRATCH/log SSL_CERT_FILE=$SCRATCH/ca.pem
}

setup() {
	cd "$SCRATCH" || return
	: >requests
}

teardown() {
	[[ -z ${STOPPED:-} ]] || kill -CONT "$STOPPED"
}

# fetch URLS [OPTION...]: names the recording of JOB. The cache is empty, unless CACHE gives one.
fetch() {
	rm -rf "$SCRATCH/cache"
	DEBUGINFOD_URLS=$1 DEBUGINFOD_CACHE_PATH=${CACHE-$SCRATCH/cache} "${WITHIN[@]}" "$CTRPROF" folded -i "${JOB:-one}.pb.gz" "${@:2}" >"$OUT" 2>"$LOG"
}

succeeds() {
	fetch "$@"
	assert_some ";main;outer;leaf_${JOB:-one}[; ]" 10
	! grep debuginfod: "$LOG"
}

# fails MESSAGE URLS [OPTION...]: the profile has no names, and nothing stays in the cache.
fails() {
	fetch "${@:2}"
	assert_none leaf_
	assert_logged "$1"
	[[ -z $(find "$SCRATCH/cache" -type f 2>/dev/null) ]] || fail "the cache has files"
}

# offer FILE: as the debug file of `one`, below /files.
offer() {
	install -D "$1" "files/buildid/$(build_id_of one)/debuginfo"
}

# nginx writes a line after it has answered, so this waits for the line of one more request.
assert_requests() {
	curl -s -o /dev/null "$FRONT/last"
	eventually grep -q /last requests
	[[ $(grep -vc /last requests) == "$1" ]] || fail "expected $1 requests:" "$(<requests)"
	SEEN=$(<requests)
	: >requests
}

stop_origin() {
	STOPPED=$(<"$(mount_of pids)$PARENT/debuginfod/cgroup.procs")
	kill -STOP "$STOPPED"
}

@test "a debug file comes over http and https, by name or address, compressed, in chunks or from a directory" {
	offer one.debug
	for CTRPROF in "${BUILDS[@]}"; do
		succeeds "$ORIGIN"
		succeeds "${ORIGIN#*//}/"
		succeeds "http://[::1]:${FRONT##*:}"
		succeeds "$SECURE"
		succeeds "${SECURE/localhost/127.0.0.1}"
		succeeds "$SECURE/chunked"
		succeeds "file://$SCRATCH/files"
		succeeds "$SECURE/gzip"
		assert_requests 5
		[[ $SEEN =~ /gzip/.*\ [0-9]+\.[0-9]+ ]] || fail "it was not compressed: $SEEN"
	done
}

@test "a certificate that is untrusted, forged, expired or for another host is refused, and so is old TLS" {
	for CTRPROF in "${BUILDS[@]}"; do
		fails "https://localhost:8144: its certificate is not from a trusted CA" https://localhost:8144
		fails "its certificate is not from a trusted CA" https://127.0.0.1:8144
		fails "its certificate is not for localhost" https://localhost:8145
		fails "its certificate is not for 127.0.0.1" https://127.0.0.1:8145
		fails "its certificate has expired" https://localhost:8146
		fails "its certificate is not from a trusted CA" https://localhost:8147
		fails "the TLS handshake failed" https://localhost:8148
		SSL_CERT_FILE='' fails "its certificate is not from a trusted CA" "$SECURE"
		SSL_CERT_FILE=none fails "read the CA certificates in none: No such file" "$SECURE"
		SSL_CERT_FILE=users fails "users has no CA certificate" "$SECURE"
		assert_requests 0
		install -D ca.pem authorities/any-name
		SSL_CERT_FILE='' SSL_CERT_DIR=none:authorities succeeds "$SECURE"
		assert_requests 1
	done
}

# bats test_tags=full
@test "redirects are followed, but not to http or for ever, and credentials stay with their server" {
	printf 'X-Key: secret\n\n' >headers
	export DEBUGINFOD_HEADERS_FILE=headers
	for CTRPROF in "${BUILDS[@]}"; do
		succeeds "${SECURE/\/\////me:p%40ss@}/to-path/private"
		assert_requests 2
		assert_has "$SEEN" "/debuginfo 200 key=secret user=me"
		succeeds "${FRONT/\/\////me:p%40ss@}/to-https"
		assert_requests 2
		assert_has "$SEEN" "/debuginfo 301 key=secret user=me"
		assert_has "$SEEN" "/debuginfo 200 key=- user=-"
		fails "$SECURE: refused a redirect from https to $FRONT" "$SECURE/to-http"
		assert_requests 1
		fails "more than 10 redirects" "$FRONT/loop"
		assert_requests 11
		fails "debuginfod: $SECURE: it answered with status 401" "${SECURE/\/\////me:wrong@}/private"
		assert_requests 1
	done
}

# bats test_tags=full
@test "the proxy variables are obeyed, with a tunnel for https and the proxy's own password" {
	local dead=127.0.0.1:8100

	for CTRPROF in "${BUILDS[@]}"; do
		: >proxy.requests
		http_proxy=$PROXY https_proxy=$dead succeeds "$FRONT"
		grep -aq "GET $FRONT/buildid/" proxy.requests
		http_proxy=$dead HTTPS_PROXY=http://$PROXY succeeds "$SECURE"
		grep -aq "CONNECT ${SECURE#*//} " proxy.requests
		all_proxy=$dead no_proxy=other.test,localhost succeeds "$SECURE"
		all_proxy=http://me:s3%2Ecret@$LOCKED_PROXY succeeds "$FRONT/to-https"
		assert_requests 5
		[[ $SEEN != *proxy=Basic* ]]

		https_proxy=$PROXY fails "its certificate is not for localhost" https://localhost:8145
		all_proxy=$LOCKED_PROXY fails "the proxy http://$LOCKED_PROXY answered with status 407" "$SECURE"
		all_proxy=$LOCKED_PROXY fails "the proxy http://$LOCKED_PROXY answered with status 407" "$FRONT"
		all_proxy=me:s3.cret@$dead fails "through the proxy http://$dead: connect: Connection refused" "$SECURE"
		all_proxy=socks5://$PROXY fails "the proxy in all_proxy: socks5:// is not supported" "$SECURE"
		assert_requests 0
	done
}

# bats test_tags=full
@test "what a proxy sends in the clear after CONNECT does not pass for the server's answer" {
	printf 'HTTP/1.1 200 OK\r\n\r\nHTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n' >forgery
	until_test_ends busybox nc -ll -p 8187 -e sh -c 'read -r _ && cat forgery && head -c 1 >/dev/null' &
	eventually is_listening 8187
	for CTRPROF in "${BUILDS[@]}"; do
		https_proxy=127.0.0.1:8187 fails "through the proxy http://127.0.0.1:8187" "$SECURE"
	done
}

@test "no server is asked without DEBUGINFOD_URLS, nor for a file that is at hand" {
	mkdir -p etc-debuginfod
	echo "$FRONT" >etc-debuginfod/test.urls
	# Whatever server it might choose, the request would go to nginx.
	export all_proxy=$FRONT
	WITHIN=(unshare --mount sh -c 'mount --bind etc-debuginfod /etc/debuginfod && exec "$@"' -)
	for CTRPROF in "${BUILDS[@]}"; do
		"${WITHIN[@]}" "$CTRPROF" folded -F 999 -- ./one.bin 50 >"$OUT" 2>"$LOG"
		assert_none leaf_
		fails "set DEBUGINFOD_URLS" " "
		install -D one.debug "at-hand/$(build_id_of one)/debuginfo"
		succeeds "$FRONT" --debug-dir "$SCRATCH/at-hand"
		all_proxy='' assert_requests 0
		succeeds http://symbols.test
		all_proxy='' assert_requests 1
	done
}

# bats test_tags=full
@test "a file that has another build id, is truncated or is too large is refused, and the next server supplies it" {
	for CTRPROF in "${BUILDS[@]}"; do
		offer two.debug
		fails "$FRONT: the file that it sent has another build id" "$FRONT/files"
		succeeds "file://$SCRATCH/files $FRONT/files $SECURE"
		offer <(head -c 200000 one.debug)
		fails "the file that it sent is not a complete ELF file" "$FRONT/files"
		offer one.debug
		for url in "$ORIGIN" "$FRONT/files" "$SECURE/chunked" "file://$SCRATCH/files"; do
			DEBUGINFOD_MAXSIZE=100000 fails "is larger than 100000 bytes" "$url"
		done
		DEBUGINFOD_MAXSIZE=100000 fails "its answer is larger than 100000 bytes" "$FRONT/gzip"
		offer <(cat one.debug one.debug one.debug)
		fails "is larger than 1048576 bytes" "$FRONT/files" --tune fetch-cache-mib=1
	done
}

# bats test_tags=full
@test "a server that is down or fails is named, is tried again, and does not hold up the others" {
	offer one.debug
	for CTRPROF in "${BUILDS[@]}"; do
		fails "$FRONT: it answered with status 503" "$FRONT/busy $FRONT/files/none"
		assert_requests 4
		DEBUGINFOD_RETRY_LIMIT=0 fails "the connection closed before the answer was complete" "$SECURE/rude"
		assert_requests 1
		fails "http://127.0.0.1:8100: connect: Connection refused" 127.0.0.1:8100
		fails "ftp:// is not supported" ftp://localhost
		fails "...@localhost:x/buildid" http://me:hidden@localhost:x
		CACHE=/proc/none fails "write to the cache /proc/none" "$ORIGIN"
		stop_origin
		succeeds "$ORIGIN 127.0.0.1:8100 $SECURE/files" --tune fetch-seconds=60
		kill -CONT "$STOPPED"
		assert_requests 1
	done
}

# bats test_tags=full
@test "each time limit ends the wait for a server that is silent" {
	stop_origin
	for CTRPROF in "${BUILDS[@]}"; do
		fails "a download took too long and was given up: $SECURE had not answered" "$SECURE" --tune fetch-seconds=3
		DEBUGINFOD_MAXTIME=1 fails "$ORIGIN had not answered after DEBUGINFOD_MAXTIME" "$ORIGIN"
		DEBUGINFOD_TIMEOUT=1 DEBUGINFOD_RETRY_LIMIT=0 fails "$ORIGIN: no answer for 1 s" "$ORIGIN"
	done
}

# bats test_tags=full
@test "the cache is libdebuginfod's: in the same places, with the same files and misses" {
	local id

	id=$(build_id_of one)
	for CTRPROF in "${BUILDS[@]}"; do
		rm -rf home
		export HOME=$SCRATCH/home CACHE=
		succeeds "$FRONT"
		[[ $(DEBUGINFOD_URLS=$FRONT debuginfod-find debuginfo "$id") == "$HOME/.cache/debuginfod_client/$id/debuginfo" ]]
		DEBUGINFOD_URLS=$FRONT debuginfod-find debuginfo "$(build_id_of two)"
		JOB=two succeeds "$FRONT"
		assert_requests 2
		XDG_CACHE_HOME=$HOME/xdg succeeds "$FRONT"
		cmp one.debug "home/xdg/debuginfod_client/$id/debuginfo"

		mkdir home/.debuginfod_client_cache
		fetch "$FRONT/files/none"
		fails "is stripped" "$FRONT"
		assert_requests 2
		echo 0 >home/.debuginfod_client_cache/cache_miss_s
		succeeds "$FRONT"
		assert_requests 1
		cmp one.debug "home/.debuginfod_client_cache/$id/debuginfo"
	done
}

is_cached() {
	[[ -s $CACHE/$(build_id_of "$1")/debuginfo ]]
}

@test "the cache keeps its bound by evicting what was used longest ago, and never another client's file" {
	export CACHE=$SCRATCH/bounded
	for CTRPROF in "${BUILDS[@]}"; do
		rm -rf "$CACHE"
		install -D <(head -c 2M /dev/zero) "$CACHE/abcdef/debuginfo"
		install -D one.debug "$CACHE/ctrprof-0/killed.part"
		for JOB in one two one three; do
			succeeds "$FRONT" --tune fetch-cache-mib=1
		done
		assert_requests 3
		is_cached one
		is_cached three
		[[ ! -e $CACHE/$(build_id_of two) ]]
		[[ -s $CACHE/abcdef/debuginfo ]]
		(($(du -sk --exclude abcdef "$CACHE" | cut -f 1) <= 1024))

		touch -d '8 days ago' "$CACHE/ctrprof-0/$(build_id_of three).used"
		JOB=two succeeds "$FRONT"
		assert_requests 1
		is_cached one
		run -1 is_cached three
	done
}

@test "the static binary, alone in its root, finds a server by DNS and trusts the CAs of any distribution or of the node" {
	local bundle dns url=https://symbols.test:${SECURE##*:}

	mkdir -p node/empty/{proc,etc}
	ln -s node/empty empty
	cp /bin/busybox node/
	cp "$STATIC" one.pb.gz empty/
	printf 'nameserver 127.0.0.1\nsearch test\n' >empty/etc/resolv.conf
	until_test_ends dnsmasq --no-daemon --conf-file=/dev/null --no-resolv --no-hosts --bind-interfaces --listen-address=127.0.0.1 \
		--local=/#/ --host-record=symbols.test,127.0.0.1 2>/dev/null &
	dns=$!
	eventually grep -q 0100007F:0035 /proc/net/udp
	export CTRPROF=/ctrprof CACHE='' HOME=/root SSL_CERT_FILE=''
	# As in a pod with hostPID, the first process has the node's root.
	WITHIN=(unshare --pid --fork --mount-proc=empty/proc chroot node
		/busybox sh -c '/busybox rm -rf empty/root; /busybox chroot empty "$@"; exit' -)

	fails "found no CA certificates" "$url"
	for bundle in etc/ssl/certs/{ca-certificates.crt,lone.pem} etc/pki/tls/certs/ca-bundle.crt etc/ssl/ca-bundle.pem ../etc/ssl/cert.pem; do
		install -D ca.pem "empty/$bundle"
		succeeds "$url"
		rm "empty/$bundle"
	done
	succeeds "http://symbols:${FRONT##*:}"
	fails "look up absent.test: " http://absent.test
	kill -STOP "$dns"
	succeeds "http://symbols.test $FRONT"

	# Nothing listens on the first address, and the second has no route.
	busybox ip route add unreachable 127.0.0.3 table local
	printf '%s thrice\n' 127.0.0.2 127.0.0.3 127.0.0.1 >empty/etc/hosts
	succeeds "http://thrice:${FRONT##*:}"
	fails "http://127.0.0.3: connect: No route to host" 127.0.0.3
	busybox ip route del unreachable 127.0.0.3 table local
}

# bats test_tags=full
@test "the static binary names a live container's frames over https" {
	image live one.bin:/bin/app
	CTRPROF=$STATIC DEBUGINFOD_URLS=$SECURE DEBUGINFOD_CACHE_PATH=$SCRATCH/live-cache profile_run live app 100
	assert_some ';app;.*;main;outer;leaf_one[; ]' 50
	assert_logged "/bin/app: using debug file $SCRATCH/live-cache/"
}

# bats test_tags=full
@test "a file that is in the cache but then cannot be opened, as after an eviction, is downloaded again" {
	local entry

	entry=$SCRATCH/lossy-cache/$(build_id_of one)/debuginfo
	mkdir -p "$entry"
	image evicted one.bin:/bin/app
	container_start evicted app 600000
	DEBUGINFOD_URLS=$FRONT DEBUGINFOD_CACHE_PATH=$SCRATCH/lossy-cache profile_start evicted folded --tune fetch-seconds=1
	wait_for_cpu 2000 evicted
	rmdir "$entry"
	eventually grep -q "/bin/app: using debug file" "$LOG"
	wait_for_cpu 600 evicted
	profile_stop
	container_remove evicted
	assert_some ';app\+0x' 100
	assert_some ';main;outer;leaf_one[; ]' 300
}
