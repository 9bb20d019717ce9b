#!/usr/bin/env bats
# Each source of names, and each language's way of spelling them.

load ../lib/helpers.sh

LIB=/usr/lib/x86_64-linux-gnu

setup_file() {
	containers_begin
	cp $LIB/{libstdc++.so.6,libgcc_s.so.1,libm.so.6} "$SCRATCH/base/lib/x86_64-linux-gnu/"
}

teardown() {
	[[ -z ${SERVER:-} ]] || kill -KILL "$SERVER"
}

# run_job NAME [OPTION...]: profiles /bin/app in that container.
run_job() {
	image "$1" "$SCRATCH/$1.bin:/bin/app"
	profile_start "$1" folded "${@:2}"
	container_run "$1" app 300
	profile_stop
}

assert_job_named() {
	assert_share 99 ";main[^;]*;outer[^;]*;(leaf_$1|cpu_ms)" ';app;.*(outer|leaf|app\+0x)' 200
}

@test "a debug file in the container is found by build id, and then 99% of frames are named" {
	split_job byid
	image byid "$SCRATCH/byid.debug:/usr/lib/debug/$ID_PATH"
	run_job byid
	assert_job_named byid
	# libc's own debug file is on the host.
	assert_some ';app;_start;__libc_start_main;__libc_start_call_main;main;' 200
	[[ $(<"$LOG") =~ (99|100)\.[0-9]%\ of\ frames\ named ]] || fail "$(<"$LOG")"
}

@test "a debug file in the container is found by debuglink, and a stale one is refused" {
	split_job bylink -Wl,--build-id=none
	objcopy --add-gnu-debuglink="$SCRATCH/bylink.debug" "$SCRATCH/bylink.bin"
	split_job stale -Wl,--build-id=none
	image bylink "$SCRATCH/stale.debug:/bin/bylink.debug" "$SCRATCH/bylink.debug:/bin/.debug/bylink.debug"
	run_job bylink
	assert_job_named bylink
}

@test "a binary is not taken for its own debug file" {
	split_job namesake
	install -D "$SCRATCH/namesake.debug" "$SCRATCH/links/app"
	objcopy --strip-debug --add-gnu-debuglink="$SCRATCH/links/app" "$SCRATCH/namesake.full" "$SCRATCH/namesake.bin"
	image namesake "$SCRATCH/links/app:/bin/.debug/app"
	run_job namesake --lines
	assert_some ';leaf_namesake \(job\.c:[0-9]+\)' 200
}

@test "--debug-dir serves a compressed debug file, with lines" {
	split_job indir -gz
	objcopy --compress-debug-sections=zlib "$SCRATCH/indir.debug"
	mkdir -p "$SCRATCH/symbols/${ID_PATH%/*}"
	mv "$SCRATCH/indir.debug" "$SCRATCH/symbols/$ID_PATH"
	run_job indir --debug-dir "$SCRATCH/symbols" --lines
	assert_job_named indir
	assert_some ";leaf_indir \(job\.c:$(grep -n 'SPIN(ROUND)' "$ROOT/tests/workloads/job.c" | cut -d : -f 1)\) " 200
}

@test "--host-root says where the node's debug files are" {
	split_job onnode
	install -D "$SCRATCH/onnode.debug" "$SCRATCH/node/usr/lib/debug/$ID_PATH"
	run_job onnode --host-root "$SCRATCH/node"
	assert_job_named onnode
}

@test "with no debug file, the summary names the file that lacks symbols" {
	split_job bare
	run_job bare
	assert_none leaf_bare
	assert_logged "unnamed in /bin/app, which is stripped"
}

@test "MiniDebugInfo gives names" {
	split_job mini
	objcopy --strip-debug "$SCRATCH/mini.debug"
	xz "$SCRATCH/mini.debug"
	objcopy --add-section .gnu_debugdata="$SCRATCH/mini.debug.xz" "$SCRATCH/mini.bin"
	run_job mini
	assert_job_named mini
}

# split_with_dwz DIRECTORY: leaves `one`, `two`, and `common.debug` with what they share.
split_with_dwz() {
	cp "$W/cart-gcc5" "$1/one"
	cp "$W/cart-gcc4" "$1/two"
	dwz -m "$1/common.debug" -M /usr/lib/debug/.dwz/common.debug "$1/one" "$1/two"
}

@test "debug files that dwz has split still name inlined calls, or leave them out if the shared one is missing" {
	split_with_dwz "$SCRATCH"
	image dwz "$SCRATCH/one" "$SCRATCH/common.debug:/usr/lib/debug/.dwz/common.debug"
	profile_start dwz folded
	container_run dwz one 300
	profile_stop
	assert_some '::price;(shop::)?add_tax_\[i\]' 200

	"$CTRPROF" folded -F 999 -- "$SCRATCH/one" 300 >"$OUT" 2>"$LOG"
	assert_some '::price[; ]' 200
	assert_none 'one\+0x'
	install -D "$SCRATCH/common.debug" "$SCRATCH/tree/.dwz/common.debug"
	"$CTRPROF" folded -F 999 --debug-dir "$SCRATCH/tree" -- "$SCRATCH/one" 300 >"$OUT" 2>"$LOG"
	assert_some '::price;(shop::)?add_tax_\[i\]' 200
}

serves() {
	DEBUGINFOD_URLS=$1 DEBUGINFOD_CACHE_PATH=$SCRATCH/probe$RANDOM debuginfod-find debuginfo "$2" &>/dev/null
}

# debuginfod cannot be told to listen on loopback alone, so it gets a network that has nothing else.
@test "debuginfod gives names, live and for a recording, and one that hangs costs no sample and only the time limit" {
	local url=http://127.0.0.1:8002

	split_job served
	mkdir "$SCRATCH/served-files"
	mv "$SCRATCH/served.debug" "$SCRATCH/served-files/"
	split_with_dwz "$SCRATCH/served-files"
	strip -o "$SCRATCH/split.bin" "$SCRATCH/served-files/one"
	unshare --net sh -c 'busybox ip link set lo up && exec "$@"' - debuginfod -F -p 8002 -d :memory: "$SCRATCH/served-files" &>"$SCRATCH/server.log" 3>&- &
	SERVER=$!
	disown
	eventually grep -q 'fts traversed' "$SCRATCH/server.log"
	printf '#!/bin/sh\nexec nsenter --net=/proc/%s/ns/net "%s" "$@"\n' "$SERVER" "$CTRPROF" >"$SCRATCH/beside-server"
	chmod +x "$SCRATCH/beside-server"
	export -f serves
	eventually nsenter "--net=/proc/$SERVER/ns/net" bash -c 'serves "$@"' - $url "$SCRATCH/served.bin"

	export DEBUGINFOD_URLS=$url DEBUGINFOD_CACHE_PATH=$SCRATCH/cache CTRPROF=$SCRATCH/beside-server
	run_job served
	assert_job_named served

	DEBUGINFOD_URLS="" "$CTRPROF" record -F 999 -o "$SCRATCH/bare.pb.gz" -- "$SCRATCH/served.bin" 100
	DEBUGINFOD_CACHE_PATH=$SCRATCH/cache2 "$CTRPROF" folded -i "$SCRATCH/bare.pb.gz" >"$OUT"
	assert_some ';main;outer;leaf_served[; ]' 50

	split_job hung
	kill -STOP $SERVER
	run_job hung --tune fetch-seconds=2
	kill -CONT $SERVER
	assert_some ';app;.*app\+0x' 250
	BINARIES=$SCRATCH/hung/layer/bin assert_complete 99 ';app;'
	assert_logged "debuginfod: a download took too long"

	# A server that recovers is asked again, and stacks that were bare until then get names.
	image late "$SCRATCH/served.bin:/bin/app"
	container_start late app 600000
	kill -STOP $SERVER
	DEBUGINFOD_CACHE_PATH=$SCRATCH/cache3 profile_start late folded --tune fetch-seconds=1
	wait_for_cpu 200 late
	eventually grep -q "took too long" "$LOG"
	kill -CONT $SERVER
	eventually grep -q "/bin/app: using debug file" "$LOG"
	wait_for_cpu 600 late
	profile_stop
	container_remove late
	assert_some ';app\+0x' 100
	assert_some ';main;outer;leaf_served[; ]' 300

	DEBUGINFOD_CACHE_PATH=$SCRATCH/cache4 run_job split
	assert_some '::price;(shop::)?add_tax_\[i\]' 200
}

@test "C++ names keep scopes and template arguments, with inlined calls and lines, from both compilers" {
	local build hot site source=$ROOT/tests/workloads/cart.cc

	hot=$(grep -n 'the hot line' "$source" | cut -d : -f 1)
	site=$(grep -n 'the call site' "$source" | cut -d : -f 1)
	image carts "$W"/cart-{gcc4,gcc5,clang4,clang5}
	profile_start carts folded --lines
	# shellcheck disable=SC2016 # the container's shell expands it
	container_run carts sh -c 'for cart in /bin/cart-*; do $cart 200; done'
	profile_stop
	for build in gcc4 gcc5 clang4 clang5; do
		assert_some ";cart-$build;.*;main \(cart\.cc:[0-9]+\);shop::Cart<long>::price \(cart\.cc:$site\);(shop::)?add_tax \(cart\.cc:$hot\)_\[i\]" 150
	done
}

@test "Rust names lose their hashes in both manglings, and --full-names keeps everything" {
	image crabs "$W"/crab-{legacy,v0} "$W/cart-gcc5"
	profile_start crabs folded
	container_run crabs sh -c 'crab-legacy 300; crab-v0 300'
	profile_stop
	assert_some ';crab-legacy;_start;.*;crab::main;crab::shop::Cart<T>::price[; ]' 50
	assert_some ';crab-v0;_start;.*;crab::main;<crab::shop::Cart<u64>>::price[; ]' 50

	image full "$W/crab-legacy" "$W/cart-gcc5"
	profile_start full folded --full-names
	container_run full sh -c 'crab-legacy 200; cart-gcc5 200'
	profile_stop
	assert_some '::price::h[0-9a-f]{16}[; ]' 50
	assert_some 'shop::Cart<long>::price\[abi:cxx11\]\(long, char const\*\) const;' 50
}
