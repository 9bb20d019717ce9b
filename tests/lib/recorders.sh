# shellcheck shell=bash
# For tests of recorders: waiting for enough samples, and judging their count. Needs helpers.sh.

# has_used CGROUP MICROSECONDS: whether it has had that much CPU time.
has_used() {
	(($(cpu_used "$1") >= $2))
}

# await_cpu CGROUP MICROSECONDS: returns once it has had that much more CPU time.
await_cpu() {
	eventually has_used "$1" $(($(cpu_used "$1") + $2))
}

# has_recorded NAME PATTERN COUNT: whether a recorder has that many such samples. Leaves all in $OUT.
has_recorded() {
	"$CTRPROF" folded --attach "$1" >"$OUT" 2>"$LOG" && (($(samples "$2") >= $3))
}

# assert_sampled COUNT MICROSECONDS HZ: that is the number of samples for that much CPU time.
#
# A timer's count varies no more than a Poisson count, whose variance is its mean. The tolerance is
# 4.5 standard deviations, which a correct count exceeds less than once in 100,000 runs. That is 15%
# of 900 samples, 10% of 2,025 and 5% of 8,100.
assert_sampled() {
	local expected=$(($2 * $3 / 1000000))

	report "$1 samples, where $expected are expected"
	((4 * ($1 - expected) ** 2 <= 81 * expected)) || fail "$1 samples at $3 Hz for $2 us of CPU time" "$(show_stacks .)"
}

