#!/usr/bin/env bats
# Every Python version, and a comparison with py-spy.

load ../lib/helpers.sh
load ../lib/python.sh

setup_file() {
	containers_begin
}

# check_version DIRECTORY VERSION
check_version() {
	local prefix=$ROOT/build/full/$1

	check_layout "$prefix/bin/python$2" "$prefix/include/python$2"
	check_chains "$prefix/bin/python$2"
	check_threads_and_forks "$prefix/bin/python$2"
	check_waits "$prefix/bin/python$2"
}

@test "3.8" {
	check_version python3.8 3.8
}

@test "3.9" {
	check_version python3.9 3.9
}

@test "3.10" {
	check_version python3.10 3.10
}

@test "3.11" {
	check_version python3.11 3.11
}

@test "3.12" {
	check_version python3.12 3.12
}

@test "3.13" {
	check_version python3.13 3.13
}

@test "3.14" {
	check_version python3.14 3.14
}

@test "3.15" {
	check_version python3.15 3.15
}

@test "3.14 without the GIL" {
	check_version python3.14t 3.14t
}

@test "a stripped 3.9, which has neither anchors nor names for all of its evaluator" {
	local prefix=$ROOT/build/full/python3.9

	strip -o "$prefix/bin/stripped" "$prefix/bin/python3.9"
	check_chains "$prefix/bin/stripped"
}

@test "a shared and stripped 3.11 on musl, also where the sample is inside musl, which has no unwind data" {
	local python=$ROOT/build/full/python-musl/bin/python3.11

	check_chains "$python"
	check_waits "$python"
	python_sample_running "$python" in_libc
	assert_share 99 ";$(frames '<module>' in_libc until_done copy)" ';(memcpy|memset|mmap|munmap|asm_exc_page_fault_\[k\])[; ].*' 500
}

@test "a thread that runs in two interpreters has the frames of both" {
	local version

	for version in 3.14 3.15; do
		python_run tenant "$ROOT/build/full/python$version/bin/python$version" host_tenant 2
		assert_share 99 "$FROM_ENTRY$(frames '<module>' host_tenant)Interpreter\.exec [^;]*;([^;(]*;)*<module> [^;]*;tenant_loop " ';tenant_loop ' 1000
	done
}

@test "perf trampolines leave the stacks as they are without them" {
	printf '#!/bin/sh\nexec %s -X perf "$@"\n' "$ROOT/build/full/python3.13/bin/python3.13" >"$ROOT/build/full/python3.13/bin/with-perf"
	chmod +x "$ROOT/build/full/python3.13/bin/with-perf"
	check_chains "$ROOT/build/full/python3.13/bin/with-perf"
}

# Each function's own share, by its bare name, which is all that py-spy gives.
own_shares() {
	awk '{ n = $NF; sub(/ [0-9]+$/, ""); count = split($0, frame, ";"); leaf = "none"
		for (i = 1; i <= count; i++) if (frame[i] ~ /\.py/) leaf = frame[i]
		sub(/ .*/, "", leaf); sub(/.*\./, "", leaf); own[leaf] += n; all += n }
		END { for (f in own) print f, 100 * own[f] / all }' "$1" | LC_ALL=C sort
}

@test "on a real program, each function's share agrees with py-spy's within 3 points" {
	local worst

	BASE=/ container_start real /usr/bin/python3.11 -c \
		'import difflib; a = open(difflib.__file__).readlines()[:400]; b = [l.replace("e", "a") for l in a]; print("running", flush=True); [list(difflib.ndiff(a, b)) for _ in range(9999)]'
	eventually grep -q running "$SCRATCH/real/log"
	profile_start real folded
	# 10,000 of its samples and 35,000 of ours keep chance under 3 points.
	"$ROOT/build/full/py-spy/bin/py-spy" record --pid "$(pid_of real)" --rate 300 --duration 35 --format raw --nolineno -o "$SCRATCH/spy"
	profile_stop
	container_remove real
	worst=$(LC_ALL=C join -a 1 -a 2 -e 0 -o 0,1.2,2.2 <(own_shares "$OUT") <(own_shares "$SCRATCH/spy") |
		awk '{ d = $2 - $3; printf "%.1f %s: %.1f%% against %.1f%%\n", d < 0 ? -d : d, $1, $2, $3 }' | sort -rn | head -n 1)
	report "the largest difference: $worst"
	assert_some 'SequenceMatcher\.' 5000
	((${worst%%.*} < 3))
}
