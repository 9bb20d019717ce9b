# shellcheck shell=bash
# For real programs, whose shares of samples are not known beforehand.

# measure NAME COMMAND...: runs it in a container, from a cold start.
measure() {
	WORKLOAD=("$@")
	profile_start "$1" folded
	container_run "$@" >"$SCRATCH/$1.stdout" 2>&1 || fail "$(tail "$SCRATCH/$1.stdout")"
	profile_stop
	umount "$SCRATCH/$1/rootfs"
	find "$SCRATCH/$1/upper" -mindepth 1 -delete
}

# need FEWEST PATTERN: measures the same workload again until it has that many samples.
need() {
	sample_until "$1" "$2" measure "${WORKLOAD[@]}"
}

# check_complete PERCENT WITHIN [FEWEST]: by default, enough for a true share of 99.95% to pass.
check_complete() {
	local fewest=${3:-$(samples_needed 99.95 "$1")}

	need "$fewest" "$2"
	report "$(samples '\[truncated\]' "$2") of $(samples "$2") samples truncated"
	assert_complete "$1" "$2" "$fewest"
}

# compare_analysis FILE...: it answers at 97% of each file's instructions, and 99.9% of its answers
# agree with the unwind data, in each and over them all.
compare_analysis() {
	local file count answered wrong all_answered=0 all_wrong=0

	for file; do
		read -r count _ answered _ wrong _ < <(objdump -d --no-show-raw-insn "$file" | "$ROOT/build/tests/oracles/flow" "$file")
		report "${file#"$ROOT"/}: $count instructions, $answered answered, $wrong differ"
		((count > 50000 && answered * 100 >= count * 97)) || fail "too few answers in $file" || return
		# OpenSSL's own unwind data is wrong at 0.5% of its instructions.
		((wrong * 1000 <= answered)) || { [[ $file == *libcrypto* ]] && ((wrong * 1000 <= 7 * answered)); } ||
			fail "too many answers differ in $file" || return
		((all_answered += answered, all_wrong += wrong, 1))
	done
	((all_wrong * 1000 <= all_answered)) || fail "$all_wrong of $all_answered answers differ"
}
