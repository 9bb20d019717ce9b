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

@test "with libdw's unwind data hidden, the analysis of its instructions agrees with it" {
	compare_analysis $LIB/libdw.so.1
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

# compare_split COMPILER [OPTION...]: llvm-symbolizer 14 misses inlined calls in split units, so it
# gets a build of the same code that is not split.
compare_split() {
	local sources=("$ROOT"/src/base/{buffer,intern,map,mem,text}.c) options=(-O2 -g -D_GNU_SOURCE -fPIC -iquote "$ROOT/src")

	cd "$(mktemp -d -p "$SCRATCH")" || return
	"$@" "${options[@]}" -shared -o whole "${sources[@]}"
	"$@" "${options[@]}" -gsplit-dwarf -c "${sources[@]}"
	"$1" -shared -o split ./*.o
	compare_names 1000 split - whole
	# No packer here takes gcc's DWARF 5.
	[[ $* != "gcc -gdwarf-5"* ]] || return 0
	if [[ $2 == -gdwarf-4 ]]; then dwp -o split.dwp ./*.dwo; else llvm-dwp -o split.dwp ./*.dwo; fi
	rm ./*.dwo
	compare_names 1000 split - whole
}

# bats test_tags=full
@test "they agree for split DWARF from gcc and clang, in DWARF 4 and 5, loose and packed" {
	local compiler

	for compiler in gcc clang; do
		compare_split $compiler -gdwarf-4
		compare_split $compiler -gdwarf-5
		compare_split $compiler -gdwarf-4 -ffunction-sections -gz
		compare_split $compiler -gdwarf-5 -ffunction-sections -fdebug-types-section
	done
}

# code_addresses FILE SECTION STEP
code_addresses() {
	local size start

	read -r size start < <(objdump -h "$1" | awk -v name="$2" '$2 == name { print $3, $4 }') || return 0
	seq $((16#$start)) "$3" $((16#$start + 16#$size - 1)) | xargs printf '%x\n'
}

@test "a file has the same names without its section headers, for each linker and hash table" {
	local file option

	for option in -Wl,--hash-style=sysv -fuse-ld={gold,lld,mold} -Wl,-z,ibtplt -no-pie; do
		gcc -O2 -s -rdynamic "$option" -o "$SCRATCH/linked$option" "$ROOT/tests/workloads/job.c"
	done
	for file in "$SCRATCH"/linked-* $LIB/{libc.so.6,libstdc++.so.6}; do
		llvm-objcopy --strip-sections "$file" "$SCRATCH/headerless"
		{
			code_addresses "$file" .text $(($(stat -Lc %s "$file") / 4000 + 1))
			code_addresses "$file" .plt 8
			code_addresses "$file" .plt.sec 8
			[[ $file != $LIB/* ]] || code_addresses "$file" .plt.got 8
		} >"$SCRATCH/addresses"
		"$ORACLES/names" "$file" <"$SCRATCH/addresses" >"$SCRATCH/with"
		"$ORACLES/names" "$SCRATCH/headerless" <"$SCRATCH/addresses" | diff "$SCRATCH/with" -
		grep -q @plt "$SCRATCH/with"
		grep -qE '^(outer|malloc|std::.*)\s' "$SCRATCH/with"
	done
}
