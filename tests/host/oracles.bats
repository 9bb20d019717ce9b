#!/usr/bin/env bats
# shellcheck disable=SC2030,SC2031 # `run` sets $output in the same shell
# Rows, stacks and names against other tools' answers.

load ../lib/helpers.sh
load ../lib/programs.sh

ORACLES=$ROOT/build/tests/oracles
LIB=/usr/lib/x86_64-linux-gnu

setup_file() {
	containers_begin
}

@test "rows agree with libdw's for the system's libraries" {
	run -0 "$ORACLES/rows" $LIB/{libc.so.6,libm.so.6,ld-linux-x86-64.so.2,libstdc++.so.6,libcrypto.so.3,liblzma.so.5} \
		/usr/bin/{perl,python3.11} "$W"/stacks-{plain,fp,lld,mold} "$W/job-static"
	report "$(awk '{ n += $2; u += $4 } END { print n " addresses, " u " unsupported" }' <<<"$output")"
}

@test "with perl's unwind data hidden, the analysis of its instructions agrees with it" {
	compare_analysis /usr/bin/perl
}

is_stopped() {
	! grep -L 'State:.T' "/proc/$1"/task/*/status | grep -q .
}

# compare_stops COMMAND...: stops it at 15 moments, and unwinds it with both.
compare_stops() {
	local pid n procs

	procs=$(mount_of cpu)$PARENT/stops/cgroup.procs
	join_cgroup "$(mount_of cpu)$PARENT/stops" "$@" >/dev/null 3>&- &
	eventually grep -qs . "$procs"
	pid=$(<"$procs")
	eventually process_has_used "$pid" 300 # it is past its start-up
	for n in {1..15}; do
		kill -STOP "$pid"
		eventually is_stopped "$pid"
		eu-stack --quiet --raw -n 0 -p "$pid" | awk '/^TID/ { print } /^#/ { print $1, $2 }' >"$SCRATCH/theirs"
		"$ORACLES/walk" "$pid" | awk '{ print $1, $2 }' >"$SCRATCH/ours"
		(($(wc -l <"$SCRATCH/theirs") > 4))
		diff "$SCRATCH/theirs" "$SCRATCH/ours"
		kill -CONT "$pid"
		sleep "0.0$((n + 10))"
	done
	kill -KILL "$pid"
	wait $! || true
}

# bats test_tags=full
@test "stacks of stopped processes agree with eu-stack's" {
	# shellcheck disable=SC2016 # Perl's variables
	compare_stops /usr/bin/perl -e 'while (1) { my %h = map { $_ => sprintf "%f", sin } 1 .. 1000; my @s = sort { $h{$a} cmp $h{$b} } keys %h }'
	compare_stops /usr/bin/python3.11 -c 'import json, re, zlib
while True: zlib.compress(re.sub("1+", lambda m: m[0] * 2, json.dumps(sorted(range(999), key=str))).encode())'
	compare_stops sh -c 'exec xz -T2 </dev/urandom'
	compare_stops "$W/stacks-plain" 600000 on_altstack
	compare_stops "$W/stacks-plain" 600000 realigned
}

compare_names() {
	run -0 python3 "$ROOT/tests/oracles/compare_names.py" "$ORACLES/names" "$@"
	report "$output"
}

@test "names, lines and inlining agree with llvm-symbolizer on 10,000 addresses of each real binary" {
	local id

	id=$(readelf -n $LIB/libc.so.6 | awk '/Build ID/ { print $3 }')
	compare_names 10000 "$CTRPROF"
	compare_names 10000 $LIB/libc.so.6 "/usr/lib/debug/.build-id/${id:0:2}/${id:2}.debug"
	compare_names 10000 "$W/gopher" - "$W/gopher-debug"
}

@test "they agree for C++ from gcc and clang, in DWARF 4 and 5" {
	local build

	for build in gcc4 gcc5 clang4 clang5; do
		compare_names 1000 "$W/cart-$build"
	done
}
