# shellcheck shell=bash
# For tests of recorders: waiting for enough samples. Needs helpers.sh.

# has_recorded NAME PATTERN COUNT: whether a recorder has that many such samples. Leaves all in $OUT.
has_recorded() {
	"$CTRPROF" folded --attach "$1" >"$OUT" 2>"$LOG" && (($(samples "$2") >= $3))
}
