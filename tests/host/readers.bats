#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # jq's variables, and those that `run` sets
# Views of stored samples that could mislead: diff's order and scale, others' folded text, and large stores.

load ../lib/helpers.sh

setup_file() {
	containers_begin
	export OUT=$SCRATCH/out LOG=$SCRATCH/log
	private_recorders
}

teardown_file() {
	end_recorders
	containers_end
}

# stacks NAME: adds a group and a process to each line of stdin.
stacks() {
	sed 's/^/shop;app;main;/' >"$SCRATCH/$1"
}

@test "diff puts a new function that only calls old ones first, and noise last" {
	printf 'old%d 100\n' {1..300} | stacks before
	{
		printf 'old%d 91\n' {1..300}
		printf 'audit;check;old%d 9\n' {1..300} | sed '1~2 s/9$/10/; 2~2 s/9$/8/'
	} | stacks after
	"$CTRPROF" diff --json "$SCRATCH"/{before,after} >"$OUT" 2>"$LOG"
	assert_json '(.[0] | .name == "audit" and .total.after == 9 and .self.after == 0) and .[1].name == "check" and
		all(.[2:][]; .self.noise and .total.noise)'
}

@test "diff of a saturated service offers a scale, and with either one unchanged code is unchanged" {
	local scale

	# The same CPU time. Each request came to spend three times as long in render, so half as many were served.
	printf '%s\n' 'parse 3000' 'query 2000' 'render 5000' | stacks before
	printf '%s\n' 'parse 1500' 'query 1000' 'render 7500' | stacks after
	run -0 "$CTRPROF" diff "$SCRATCH"/{before,after}
	assert_has "$output" 'as in --relative-to parse'
	for scale in --relative-to=parse --requests=80000,40000; do
		"$CTRPROF" diff --json "$scale" "$SCRATCH"/{before,after} >"$OUT" 2>"$LOG"
		assert_json '(.[0] | .name == "render" and .self == {before: 50, after: 150, noise: false}) and
			(map(select(.name == "parse" or .name == "query").self) | length == 2 and all(.before == .after and .noise))'
		[[ ! -s $LOG ]]
	done
	# In a short run, chance alone can set the totals a tenth apart.
	printf '%s\n' 'parse 300' 'render 100' | stacks short-before
	printf '%s\n' 'parse 140' 'render 300' | stacks short-after
	run -0 "$CTRPROF" diff "$SCRATCH"/short-{before,after}
	assert_has "$output" 'as in --relative-to parse'

	run -1 "$CTRPROF" diff --relative-to pasre "$SCRATCH"/{before,after}
	assert_has "$output" parse
	run -2 "$CTRPROF" diff --requests 80000 "$SCRATCH"/{before,after}
	run -2 "$CTRPROF" diff --requests 2,1 --relative-to parse "$SCRATCH"/{before,after}
}

@test "another tool's folded text has only functions, and comes back as it was" {
	printf '%s\n' 'main 2' 'main;idle;read_[k] 8' 'main;work 90' >"$SCRATCH/bare.txt"
	"$CTRPROF" top --json -i "$SCRATCH/bare.txt" >"$OUT" 2>"$LOG"
	assert_json 'length == 1 and (.[0].functions | map(.name)) == ["work", "read_[k]", "main", "idle"]'
	run -0 "$CTRPROF" top -q -i - <<<'main;work 90'
	[[ ${lines[1]} == *' work'* ]]
	"$CTRPROF" record -q -i "$SCRATCH/bare.txt" | "$CTRPROF" folded -q -i - | diff - "$SCRATCH/bare.txt"

	# Alone, this one would pass for ours. Beside the first, it is read as that is.
	echo 'main;idle;read_[k] 10' >"$SCRATCH/deep.txt"
	"$CTRPROF" diff --json "$SCRATCH"/{deep,bare}.txt >"$OUT" 2>"$LOG"
	assert_json '.[] | select(.name == "main").total | .before == .after'
	run -0 "$CTRPROF" folded -q -i "$SCRATCH/deep.txt" -i "$SCRATCH/bare.txt"
	[[ ${lines[1]} == 'main;idle;read_[k] 18' ]]
}

@test "status of a recorder of waits gives seconds" {
	container_start sleeper busybox sleep 600
	start_recorder waits --off-cpu --cgroup "$PARENT"
	sleep 1
	container_remove sleeper
	run -0 "$CTRPROF" status waits
	[[ $output =~ waits\ +[0-9]+\.[0-9]{2}\ s,\ and\ 0\.00\ s\ lost && $output != *samples* ]]
	"$CTRPROF" status waits --json >"$OUT"
	assert_json '.[0] | .event == "off-cpu" and .off_cpu_seconds > 0.9 and .off_cpu_seconds < .age_seconds + 2'
}

# assert_as_merged OPTION...: `record` merges all intervals first, and `folded` takes them one by one.
assert_as_merged() {
	"$CTRPROF" folded -v "${SOURCE[@]}" "$@" >"$OUT" 2>"$LOG"
	"$CTRPROF" record -q "${SOURCE[@]}" | "$CTRPROF" folded -v -i - "$@" 2>"$LOG.merged" | diff - "$OUT"
	[[ -s $OUT ]]
	diff <(grep -E 'taken|complete' "$LOG") <(grep -E 'taken|complete' "$LOG.merged")
}

@test "a store gives the same stacks and summary interval by interval as merged" {
	"$ROOT/build/make_store" "$SCRATCH/stores" 50 100 30
	SOURCE=(--attach busy --dir "$SCRATCH/stores")
	assert_as_merged
	assert_as_merged --pod 'web-1*' --exclude 'shop/web-11/*'
	assert_as_merged --by thread
	assert_as_merged --pid 200
	run -1 "$CTRPROF" folded "${SOURCE[@]}" --pod web-100
	assert_has "$output" web-10
	run -0 "$CTRPROF" why -q "${SOURCE[@]}" --by process --exclude '* 200: *'
	assert_has "$output" ' in 39 groups '
	run -1 "$CTRPROF" folded "${SOURCE[@]}" --off-cpu
	assert_has "$output" 'counts cpu-clock, not off-cpu'

	cp -r "$ROOT/tests/formats/version-2-store" "$SCRATCH/stores/waits"
	chmod 700 "$SCRATCH/stores/waits"
	SOURCE=(--attach waits --dir "$SCRATCH/stores")
	assert_as_merged
	assert_as_merged --wall --wakers
	assert_as_merged --wall --wakers --by process

	# These were sampled at other rates.
	cp "$ROOT/tests/formats/version-2.pb.gz" "$SCRATCH/stores/busy/0000000009-1-2-1-0.pb.gz"
	SOURCE=(--attach busy --dir "$SCRATCH/stores")
	assert_as_merged
}
