# shellcheck shell=bash
# For tests of recorders: waiting for enough samples. Needs helpers.sh.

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
