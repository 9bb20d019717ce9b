#!/usr/bin/env bats
# Python's frames: Debian's 3.11, which is stripped, and 3.14. tests/full has every version.

load ../lib/helpers.sh
load ../lib/python.sh

NEWEST=$ROOT/build/full/python3.14
# Not [jit]_[j]: the script's callback from C does pass through code that libffi generates.
PYTHON_FRAME='[^]]_\[j\]'

setup_file() {
	containers_begin
}

need_newest() {
	[[ -e $NEWEST/fetched ]] || skip "Python 3.14 comes from conda-forge: install micromamba"
}

@test "3.11: known chains and lines are right, through generators, asyncio and C, in a recording" {
	check_chains /usr/bin/python3.11
	check_layout /usr/bin/python3.11 /usr/include/python3.11
}

# bats test_tags=full
@test "3.11 with a shared libpython: a thread without the GIL, forked workers, and code whose address is reused" {
	check_threads_and_forks "$W/python-shared"
}

@test "3.11: waits, and a thread that was stuck before sampling began" {
	check_waits /usr/bin/python3.11
}

@test "3.14: chains and lines, from the offsets that it publishes" {
	need_newest
	check_chains "$NEWEST/bin/python3.14"
	check_layout "$NEWEST/bin/python3.14" "$NEWEST/include/python3.14"
}

@test "3.14: waits" {
	need_newest
	check_waits "$NEWEST/bin/python3.14"
}

@test "a package's own file is shown with the package's name" {
	profile_start packages folded
	BASE=/ container_run packages /usr/bin/python3.11 -c 'import json, re; [(json.dumps([n] * 99), re.escape("a.b" * 99)) for n in range(30000)]'
	profile_stop
	container_remove packages
	assert_some ';dumps \(json/__init__\.py\)' 20
	assert_some ';escape \(re/__init__\.py\)' 20
}

# Debian's 3.11 with the number of a version that has no layout here.
@test "an unknown Python gets native stacks and one note" {
	local at

	at=$((16#$(nm -D /usr/bin/python3.11 | awk '$3 == "Py_Version" { print $1 }') - 0x400000))
	image unknown /usr/bin/python3.11:/usr/bin/python3.11
	printf '\x20' | dd of="$SCRATCH/unknown/layer/usr/bin/python3.11" bs=1 seek=$((at + 2)) conv=notrunc status=none
	python_run unknown /usr/bin/python3.11 chains 0.3
	assert_none "$PYTHON_FRAME"
	assert_some ';Py_BytesMain;.*;_PyEval_EvalFrameDefault' 200
	(($(grep -c 'is no Python that ctrprof knows' "$LOG") == 1))
}

@test "--tune native-only=1 shows the interpreter's own frames" {
	python_run native /usr/bin/python3.11 chains 0.3 --tune native-only=1
	assert_none "$PYTHON_FRAME"
	assert_some ';_PyEval_EvalFrameDefault' 200
}
