# shellcheck shell=bash
# shellcheck disable=SC2034 # the profilers read these variables
# The comparisons with the profilers of one language, and with those of a whole machine.

# is_given VARIABLE: whether it has a peer's path.
is_given() {
	[[ -n ${!1:-} ]] || echo "$1 is not set, so that peer is left out" >&2
	[[ -n ${!1:-} ]] || return 1
	[[ -f ${!1} ]] || die "$1 is ${!1}, which is not a file"
}

# against WORKLOAD PEER: one of the mixed node's programs, by itself.
against() {
	mixed_start "$1"
	mixed_await "$1"
	sleep 10 # for the JIT
	TARGET=$PARENT PID=$(<"$SCRATCH/$1/pid") HZ=99 compare "mixed-$1" ctrprof "$2"
	container_remove "$1"
}

bench_rivals() {
	from_conda py-spy py-spy
	from_conda rbspy rbspy
	! is_given ASYNC_PROFILER || against java async-profiler
	against python py-spy
	against ruby rbspy
}

# take_turn PROFILER PROGRAM: in a guest of its own, whose clock counts instructions. lightswitch needs a prime rate.
take_turn() {
	GUEST_SECONDS=3600 tools/guest 6.12 v2 -- tools/benchmark/turn "$@" 97 $((6 * LENGTH)) >"$SCRATCH/$1" || die "$(tail -n 30 "$SCRATCH/$1")"
	awk -v profiler="$1" '{ print "node/" $1, profiler, $2, $3 }' "$SCRATCH/$1" >>"$RESULTS"
}

bench_mixed() {
	build_backends ./sink build/sink
	strip -o build/static/stripped "$CTRPROF" # as it is shipped, since it samples itself too
	take_turn ctrprof build/static/stripped
	! is_given OTEL_PROFILER || take_turn otel "$OTEL_PROFILER"
	! is_given LIGHTSWITCH || take_turn lightswitch "$LIGHTSWITCH"
}
