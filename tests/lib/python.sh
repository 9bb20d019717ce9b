# shellcheck shell=bash
# The checks that every Python must pass. It runs in a container whose lowest layer is this machine's root.

SCRIPT=$ROOT/tests/workloads/scripts/chains.py
UNWINDER_LOADED='the unwinder of Python is loaded'

# frames NAME...: the pattern of those functions of the script, each calling the next.
frames() {
	printf '%s \\(chains\\.py\\)_\\[j\\];' "$@"
}

# The pattern of a stack's start, up to the first Python frame.
FROM_ENTRY='^[^;]*;[^;]*;([^;(]*;)+'
SPIN="spin \\(chains\\.py\\)_\\[j\\]((;[^;]*_\\[k\\])*|;[^;]*(gil|tls|alloc|free)[^(]*)$END"

# python_run NAME INTERPRETER MODES SECONDS [OPTION...]
python_run() {
	profile_start "$1" folded "${@:5}"
	BASE=/ container_run "$1" "$2" "$SCRIPT" "$3" "$4" >/dev/null
	profile_stop
	container_remove "$1"
}

# python_sample_running INTERPRETER MODE: two seconds of a mode that prints "running", and none of its start-up.
# The stacks are in $OUT, and with their lines in ${OUT%folded}lines.
python_sample_running() {
	local name=py$RANDOM

	BASE=/ container_start "$name" "$1" "$SCRIPT" "$2" 600
	eventually grep -q running "$SCRATCH/$name/log"
	# Another Python gets the interpreter unwinder loaded, or the share would measure how long that takes.
	oci pause "$name"
	profile_start "$name" record
	BASE=/ container_run "first$name" "$1" "$SCRIPT" chains 0.1 >/dev/null
	eventually grep -q "$UNWINDER_LOADED" "$LOG"
	oci resume "$name"
	wait_for_cpu 2000 "$name"
	profile_stop
	container_remove "$name"
	container_remove "first$name"
	"$CTRPROF" folded -q -i "$OUT" --container "$(group_of "$name")" -o "$OUT.folded"
	"$CTRPROF" folded -q --lines -i "$OUT" --container "$(group_of "$name")" -o "$OUT.lines"
	OUT=$OUT.folded
}

# check_chains INTERPRETER
check_chains() {
	local known

	known="$(frames größe_計算 Cart.price 'Cart.price.<locals>.discount')$SPIN"
	known+="|$(frames generators 'generators.<locals>.<genexpr>' numbers)$SPIN"
	known+="|$(frames coroutines)run \\(runners.*;Handle._run \\(events.py\\)_\\[j\\];([^;(]*;)*$(frames serve fetch)$SPIN"
	known+="|($(frames recurse)){151}$SPIN"
	known+="|$(frames through_c)([^;(]*;)*ffi_call;([^;(]*;)*qsort(_r)?;([^;(]*;)+$(frames compare)$SPIN"

	python_sample_running "$1" chains

	# A sample with no Python frames is a miss too; one that is rightly outside spin() is neither.
	report "${1##*/}: $(samples "$known") of $(samples ';spin \(|^[^(]*$') chains right"
	assert_share 99 "$FROM_ENTRY$(frames '<module>' chains until_done all_in_turn)($known)" ';spin \(|^[^(]*$' "$(samples_needed 99.8 99)"
	assert_share 99.5 "$FROM_ENTRY$(frames '<module>')" '\[j\]'
	# The third field is the thread's entry, which has no name in a stripped interpreter.
	assert_none '_PyEval_EvalFrame|^([^;]*;){3}.*python[0-9.so]*\+0x' '\[j\]'

	OUT=${OUT%folded}lines
	assert_share 99 ";spin \\(chains.py:($(lines_marked hot))\\)" ';spin \('
	assert_share 100 "discount \\(chains.py:$(lines_marked 'calls spin')\\)" 'discount .*;spin \('
}

lines_marked() {
	grep -n "# $1$" "$SCRIPT" | cut -d : -f 1 | paste -sd '|'
}

check_threads_and_forks() {
	python_run "py$RANDOM" "$1" in_thread,forks,reuse 2
	sample_until 100 ';forks .*;spin ' python_run "py$RANDOM" "$1" forks 2
	sample_until 100 ';made_.*;spin' python_run "py$RANDOM" "$1" reuse 2
	assert_share 99 "${FROM_ENTRY}Thread._bootstrap .*;Thread.run [^;]*;$(frames until_done squeeze)([^;(]*;)*deflate" ';deflate' 100
	assert_share 99 "$FROM_ENTRY$(frames '<module>' forks)$SPIN" ';forks .*;spin ' 100
	assert_share 100 ";$(frames reuse)made_([0-9]+) \\(made_\\1.py\\)_\\[j\\];spin" ';made_.*;spin' 100
	(($(grep -ao ';made_[0-9]* ' "$OUT" | sort -u | wc -l) == 40))
}

# check_waits INTERPRETER: one of its threads is stuck before sampling starts.
check_waits() {
	local name=py$RANDOM

	BASE=/ container_start "$name" "$1" "$SCRIPT" waits 600
	eventually grep -q waiting "$SCRATCH/$name/log"
	profile_start "$name" folded --off-cpu
	sleep 2
	profile_stop
	container_remove "$name"
	assert_percent 75 3 "$(samples ";$(frames '<module>' waits long_nap).*\[sleep\]")" "$(samples '_nap .*\[sleep\]')"
	assert_percent 50 2 "$(samples ";Thread.run [^;]*;$(frames stuck).*\[sleep\]")" "$(samples)"
	report "$(samples '^[^(]*$') of $(samples) us have no Python frames"
	assert_share 97 ";$(frames '(stuck|[a-z]*_nap)')" .
}

# check_layout FILE HEADERS
check_layout() {
	clang -std=gnu11 -D_GNU_SOURCE -w -fsanitize=address,undefined -I"$2"{,/internal,/internal/mimalloc} -iquote "$ROOT/src" -iquote "$ROOT" \
		-o "$SCRATCH/layout" "$ROOT/tests/oracles/python/layout.c" "$ROOT/build/asan/libctrprof.a" -lelf -ldw -llzma -lzstd -lz -lseccomp -lcapstone
	run -0 "$SCRATCH/layout" "$1"
	# shellcheck disable=SC2154 # `run` sets it
	report "$output"
}
