#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # jq's variables, and those that `run` sets
# When samples were taken: ranges of files and recorders, and `script`.

load ../lib/helpers.sh

# One container runs two jobs in turn, and a second lives only during the last.
setup_file() {
	containers_begin
	private_recorders
	start_recorder r --wait -F 999 --cgroup "$PARENT"
	profile_start both record
	image jobs "$W/job-101" "$W/job-102"
	image brief "$W/job-103"
	container_start jobs busybox sleep 600
	raise_weight
	oci exec jobs job-101 700
	BETWEEN=$(date +%FT%T.%3N)
	oci exec jobs job-102 700
	container_run brief job-103 500
	profile_stop
	export BETWEEN FILE=$SCRATCH/both.pb.gz
	mv "$OUT" "$FILE"
}

teardown_file() {
	end_recorders
	containers_end
}

@test "--since and --until cut a file and a recorder between two jobs, and the parts add up" {
	local source all before

	for source in "--input=$FILE" --attach=r; do
		"$CTRPROF" folded "$source" >"$OUT" 2>"$LOG"
		all=$(samples leaf_10)
		"$CTRPROF" folded "$source" --until "$BETWEEN" >"$OUT" 2>"$LOG"
		before=$(samples leaf_10)
		# A bucket of 10 ms may have samples of both.
		(($(samples leaf_101) > 500 && $(samples 'leaf_10[23]') <= 10))
		"$CTRPROF" folded "$source" -v --since "$BETWEEN" >"$OUT" 2>"$LOG"
		(($(samples leaf_102) > 500 && $(samples leaf_101) <= 10 && before + $(samples leaf_10) == all))
		assert_accounted
	done
}

@test "+TIME counts from a file's start" {
	run -0 "$CTRPROF" folded -i "$FILE" --since +300ms --until +0s500ms
	assert_has "$output" " in 0.2 s"
}

@test "a range that the source does not cover is an error that says what it does" {
	run -1 "$CTRPROF" top --attach r --since 2h --until 1h
	[[ $output =~ recorder\ r\ has\ nothing.*covers\ 20[0-9-]+\ [0-9:]+.*\ to\ 20 ]]
	run -1 "$CTRPROF" flame -i "$FILE" --since +1h
	assert_has "$output" "it covers 20"
	run -1 "$CTRPROF" folded -i "$ROOT/tests/formats/version-1.folded" --since +1s
	assert_has "$output" "does not say when it was taken"
	run -2 "$CTRPROF" folded --since 5m
}

@test "a container's CPU% is over its own life" {
	local source

	for source in "--input=$FILE" --attach=r; do
		"$CTRPROF" top -q --json "$source" >"$OUT"
		assert_json 'INDEX(.name) | .[$brief].life_seconds < .[$jobs].life_seconds - 1.3 and .[$brief].life_seconds > 0.5 and
			(.[$brief] | .cpu_percent * .life_seconds / (.samples / 9.99) - 1 | fabs) < 0.01' \
			--arg brief "$(group_of brief)" --arg jobs "$(group_of jobs)"
	done
}

@test "diff compares two ranges of a recorder, or of a file" {
	local source

	for source in "$FILE" --attach=r; do
		"$CTRPROF" diff --json "$source" --before "..$BETWEEN" --after "$BETWEEN.." >"$OUT"
		assert_json 'INDEX(.name) | .leaf_101.total.before > 10 * .leaf_101.total.after and
			.leaf_102.total.after > 10 * .leaf_102.total.before'
	done
	run -2 "$CTRPROF" diff --attach r --before 5m..
	assert_has "$output" "with --before and --after"
}

@test "go tool pprof has the same totals, and a file that it rewrote is one bucket" {
	local total

	"$CTRPROF" folded -i "$FILE" >"$OUT" 2>"$LOG"
	total=$(samples)
	run -0 go_pprof -top -sample_index=samples "$FILE"
	assert_has "$output" "Total samples = $total"
	go_pprof -proto -output "$SCRATCH/rewritten.pb.gz" "$FILE"
	"$CTRPROF" folded -i "$SCRATCH/rewritten.pb.gz" --since +1s >"$OUT" 2>"$LOG"
	(($(samples) == total))
	assert_logged "all of it is included"
}

@test "script has a record for each sample, in order, with the stacks of folded" {
	"$CTRPROF" script -q -i "$FILE" >"$SCRATCH/script"
	run -1 grep -vE $'^([^ ].* [0-9]+/[0-9]+ [0-9]+\\.[0-9]{6}: +1 cpu-clock:|\t +[0-9a-f]+ .+ \\([^ ()]+\\)|)$' "$SCRATCH/script"
	awk '/cpu-clock:$/ { print $(NF - 2) }' "$SCRATCH/script" | sort --check --numeric-sort
	awk -v RS= -F '\n' '{
		sub(/ [0-9]+\/.*/, "", $1)
		for (i = 2; i <= NF; i++) gsub(/^\t *[0-9a-f]+ | \([^ ]+\)$/, "", $i)
		stack = $NF ";" $1
		for (i = NF - 1; i > 1; i--) stack = stack ";" $i
		counts[stack]++
	} END { for (stack in counts) print stack, counts[stack] }' "$SCRATCH/script" | sort >"$OUT"
	"$CTRPROF" folded -q -i "$FILE" | sed 's/_\[[kij]\]//g' | sort | diff - "$OUT"
}

@test "a drain that would leave a kind of sample out consumes nothing" {
	mkdir "$SCRATCH/kept"
	cp -r "$ROOT/tests/formats/version-2-store" "$SCRATCH/kept/two"
	run -1 "$CTRPROF" folded --attach two --dir "$SCRATCH/kept" --drain
	assert_has "$output" "nothing is drained"
	"$CTRPROF" record --attach two --dir "$SCRATCH/kept" --drain -o "$SCRATCH/drained" 2>"$LOG"
	"$CTRPROF" folded -q -i "$SCRATCH/drained" --wall --wakers --threads | cmp - "$ROOT/tests/formats/version-2-store.txt"
}

@test "a store may hold both formats" {
	local formats=$ROOT/tests/formats

	mkdir "$SCRATCH/old"
	cp -r "$formats/version-2-store" "$SCRATCH/old/two"
	"$CTRPROF" folded -q --attach two --dir "$SCRATCH/old" --wall --wakers --threads 2>"$LOG" | cmp - "$formats/version-2-store.txt"

	mkdir "$SCRATCH/old/both"
	touch "$SCRATCH/old/both/ctrprof.lock"
	cp "$formats/version-1.pb.gz" "$SCRATCH/old/both/0000000001-1798184160000-1798184161000-1270-10.pb.gz"
	cp "$formats/version-2.pb.gz" "$SCRATCH/old/both/0000000002-1798600000000-1798700000000-1-0.pb.gz"
	"$CTRPROF" folded -q --attach both --dir "$SCRATCH/old" --lines --threads >"$OUT" 2>"$LOG"
	# The second's counts are scaled to the first's higher rate.
	(($(grep -cFxf "$formats/version-1.folded" "$OUT") == $(wc -l <"$formats/version-1.folded")))
	sed 's/ [0-9]*$//' "$formats"/version-[12].folded | sort | diff - <(sed 's/ [0-9]*$//' "$OUT" | sort)
	"$CTRPROF" folded -q --attach both --dir "$SCRATCH/old" --lines --threads --since 2026-12-29T00:00Z 2>"$LOG" | cmp - "$formats/version-2.folded"
}
