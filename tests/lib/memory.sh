# shellcheck shell=bash
# For tests of memory. Needs helpers.sh.

MIB=1048576
# For a workload that must free every page. The kernel keeps the last few that a CPU allocated until that CPU allocates more.
# shellcheck disable=SC2034
ON_ONE_CPU=(busybox taskset 1)

# limited MIB NAME COMMAND...: starts a container with that memory limit.
limited() {
	RESOURCES="\"memory\": {\"limit\": $(($1 * MIB))}" container_start "${@:2}"
}

# await NAME [WORD]: until it has printed that.
await() {
	eventually grep -q "^${2:-ready}" "$SCRATCH/$1/log"
}

await_death() {
	eventually is_gone "$(pid_of "$1")"
}

# The kernel's own figure.
charge_of() {
	local directory

	directory=$(mount_of memory)$PARENT/$(id_of "$1")
	if [[ -e $directory/memory.current ]]; then cat "$directory/memory.current"; else cat "$directory/memory.usage_in_bytes"; fi
}

vmstat_of() {
	awk -v key="$1" '$1 == key { print $2 }' /proc/vmstat
}

# assert_near EXPECTED PERCENT BYTES [WHAT]
assert_near() {
	report "${4:-}${4:+: }$(($3 / 1024)) KiB, where $(($1 / 1024)) are expected"
	(($3 * 100 >= $1 * (100 - $2) && $3 * 100 <= $1 * (100 + $2))) || fail "$3 is not within $2% of $1" "$(show_stacks .)"
}

# assert_holds MIB PATTERN [PERCENT]: the lines of $OUT that match add up to that, within 10%.
assert_holds() {
	assert_near $(($1 * MIB)) "${3:-10}" "$(samples "$2")"
}

# assert_blames NAME LIMIT-MIB FUNCTION: the findings in $OUT begin with its kill, and name that function.
assert_blames() {
	# shellcheck disable=SC2016 # jq's variables
	assert_json '.[0] | .cause == "oom" and .name == $name and (.evidence["touched in"] | test($function)) and
		any(.stack[]; test($function)) and (.bytes / $limit | . > 0.95 and . < 1.01)' \
		--arg name "$(group_of "$1")" --argjson limit $(($2 * MIB)) --arg function "^$3"
	jq -r '.[0] | "# " + .evidence.held + "; touched in " + .evidence["touched in"]' "$OUT" >&3
}

# Lets the workload go past its step `gate`.
open_gate() {
	touch "$SCRATCH/$1/rootfs/go"
}
