# shellcheck shell=bash
# For tests of pushing: a receiver's folded text beside ctrprof's own. Needs helpers.sh.

# Sums equal stacks. A backend has no suffixes for kinds of frame.
normalise() {
	sed -E 's/_\[[kij]\]([; ])/\1/g' | awk '{ n = $NF; sub(/ [0-9]+$/, ""); sum[$0] += n } END { for (s in sum) printf "%s %.0f\n", s, sum[s] }' | LC_ALL=C sort
}

# has_received KIND OPTION...: the receiver has exactly what `folded` gives with those options.
has_received() {
	"$CTRPROF" folded -q "${@:2}" 2>/dev/null | normalise >"$GOT/expected"
	[[ -s $GOT/expected && -e $GOT/$1 ]] && normalise <"$GOT/$1" | diff - "$GOT/expected" >"$GOT/difference"
}

assert_received() {
	has_received "$@" || fail "the receiver's $1 differs from folded ${*:2}:" "$(head -n 8 "$GOT/difference" | cut -c 1-400)" "$(<"$LOG")"
}

# assert_requests FILTER [JQ OPTION...]: it is true of the list of all requests.
assert_requests() {
	jq -es "${@:2}" "length > 0 and ($1)" "$GOT/requests" >/dev/null || fail "not true: $1" "$(head -c 3000 "$GOT/requests")"
}
