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

@test "a separate debug file may be compressed with zstd, for the static build too" {
	split_job zstd
	objcopy --compress-debug-sections=zstd "$SCRATCH/zstd.debug"
	readelf --section-details "$SCRATCH/zstd.debug" 2>/dev/null | grep -q ZSTD
	image zstd "$SCRATCH/zstd.debug:/usr/lib/debug/$ID_PATH"
	CTRPROF=$ROOT/build/static/ctrprof run_job zstd --lines
	assert_some ";leaf_zstd \(job\.c:$(line_of job.c 'SPIN(ROUND)')\) " 200
}

# split_inlined NAME COMPILER [OPTION...]: builds NAME and NAME.dwo in $SCRATCH/units, which it records as /src.
split_inlined() {
	mkdir -p "$SCRATCH/units"
	(
		cd "$SCRATCH/units" || exit
		"${@:2}" -O2 -g -gsplit-dwarf "-fdebug-prefix-map=$PWD=/src" -c -o "$1.o" "$ROOT/tests/workloads/inlined.c"
		"$2" -o "$1" "$1.o"
	)
}

@test "split DWARF is found where it was written, beside the binary, in a package and in --debug-dir" {
	local build units=$SCRATCH/units

	split_inlined written clang -gdwarf-4
	split_inlined beside clang -gdwarf-5 -ffunction-sections
	split_inlined packed4 gcc -gdwarf-4
	split_inlined packed5 clang -gdwarf-5
	split_inlined given gcc -gdwarf-5
	clang -gdwarf-5 -gsplit-dwarf -c -o "$units/other.o" "$ROOT/tests/workloads/job.c"
	(cd "$units" && dwp -o packed4.dwp written.dwo packed4.dwo && llvm-dwp -o packed5.dwp other.dwo packed5.dwo)
	# Its skeleton is in a separate debug file.
	objcopy --only-keep-debug "$units/packed4" "$units/packed4.debug"
	objcopy --strip-all --add-gnu-debuglink="$units/packed4.debug" "$units/packed4"
	install -D "$units/given.dwo" "$SCRATCH/given/given.dwo"
	image found "$units"/{written,beside{,.dwo},packed4{,.dwp,.debug},packed5{,.dwp},given} "$units/written.dwo:/src/written.dwo" \
		"$units/packed5.dwp:/bin/given.dwp" "$units/other.dwo:/bin/given.dwo" # of other builds
	profile_start found folded --lines --debug-dir "$SCRATCH/given"
	run_and_stay found 'written 100; beside 100; packed4 100; packed5 100; given 100'
	profile_stop
	container_remove found
	for build in written beside packed4 packed5 given; do
		assert_inlined ";$build;"
	done
	[[ $(<"$LOG") != *warning* ]] || fail "$(<"$LOG")"
}

@test "a missing .dwo costs lines and gives a warning, and neither another container's nor the host's is used" {
	local units=$SCRATCH/units

	split_inlined listed clang -gdwarf-4 -fsplit-dwarf-inlining
	image owner "$W"/inlined-split5{,.dwo}
	image lacking "$W/inlined-split5" "$units/listed"
	# The host has it where the binary says, which is outside any debug directory.
	readelf --debug-dump=info "$W/inlined-split5" | grep -q "Contents of the .debug_info.dwo"
	profile_start missing folded --lines --debug-dir "$SCRATCH/owner/work"
	run_and_stay owner 'inlined-split5 100'
	run_and_stay lacking 'inlined-split5 100; listed 100'
	profile_stop
	container_remove owner
	container_remove lacking
	assert_inlined "^$(group_of owner);inlined-split5;"
	assert_some "^$(group_of lacking);inlined-split5;.*;main;ingest;store[; ]" 50
	assert_none 'inlined\.c' "^$(group_of lacking);inlined-split5;"
	assert_logged "/bin/inlined-split5 lacks lines and inlined calls: its split DWARF was not found"
	assert_logged "inlined-split5.dwo"
	# This skeleton lists its inlined calls itself.
	assert_inlined ';listed;'
}

# bats test_tags=full
@test "Rust's split debuginfo gives inlined calls, packed or not" {
	local form

	for form in packed unpacked; do
		rustc -O -g -C "split-debuginfo=$form" -o "$SCRATCH/crab-$form" "$ROOT/tests/workloads/crab.rs"
	done
	image rust "$SCRATCH"/crab-{packed{,.dwp},unpacked} "$SCRATCH"/crab-unpacked*.dwo
	profile_start rust folded --lines
	run_and_stay rust 'crab-packed 200; crab-unpacked 200'
	profile_stop
	container_remove rust
	for form in packed unpacked; do
		assert_some ";crab-$form;.*;crab::main \(crab\.rs:$(line_of crab.rs '.price()')\);.*;crab::shop::größe \(crab\.rs:[0-9]+\)" 100
		assert_some ";crab-$form;.*;core::ops::function::FnOnce::call_once \(function\.rs:[0-9]+\)_\[i\];crab::main " 100
	done
	[[ $(<"$LOG") != *warning* ]] || fail "$(<"$LOG")"
}

@test "a later Go keeps its inlined calls if its fields only move, and otherwise gets a warning" {
	local change

	for change in moved unknown; do
		cp "$W/gopher-pie" "$SCRATCH/$change"
		python3 "$ROOT/tests/lib/later_go.py" $change "$SCRATCH/$change"
	done
	check_go_lines "$SCRATCH/moved"

	# Go checks its own magic number, so a C program has the unknown one.
	printf '\xf2\xff\xff\xff\0\0\1\10%064d' 0 >"$SCRATCH/table"
	objcopy --add-section .gopclntab="$SCRATCH/table" "$W/job-101" "$SCRATCH/magic"
	image later "$SCRATCH"/{unknown,magic}
	profile_run later sh -c 'unknown 200; magic 50'
	assert_some ';unknown;runtime\.goexit;runtime\.main;main\.main;' 20
	assert_none '_\[i\]' ';unknown;runtime\.goexit;'
	assert_logged "/bin/unknown lacks inlined calls and their lines: its Go tables have an unknown layout"
	assert_logged "/bin/magic may lack names and complete stacks: its Go tables have an unknown layout"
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
# bats test_tags=full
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

@test "Rust names lose their hashes and keep their umlauts in both manglings, and --full-names keeps everything" {
	image crabs "$W"/crab-{legacy,v0} "$W/cart-gcc5"
	profile_start crabs folded
	container_run crabs sh -c 'crab-legacy 300; crab-v0 300'
	profile_stop
	assert_some ';crab-legacy;_start;.*;crab::main;crab::shop::Cart<T>::price;crab::shop::größe[; ]' 50
	assert_some ';crab-v0;_start;.*;crab::main;<crab::shop::Cart<u64>>::price;crab::shop::größe[; ]' 50

	image full "$W/crab-legacy" "$W/cart-gcc5"
	profile_start full folded --full-names
	container_run full sh -c 'crab-legacy 200; cart-gcc5 200'
	profile_stop
	assert_some '::price::h[0-9a-f]{16}[; ]' 50
	assert_some 'shop::Cart<long>::price\[abi:cxx11\]\(long, char const\*\) const;' 50
}
