#!/usr/bin/env bats
# shellcheck disable=SC2016 # jq's and inner shells' variables
# Recordings: read elsewhere, by other tools, merged and compared.

load ../lib/helpers.sh

setup_file() {
	containers_begin
	cp "$CTRPROF" "$SCRATCH/ctrprof" # where any user can run it
	objcopy --only-keep-debug "$W/job-debug" "$SCRATCH/bare.debug"
	strip -o "$SCRATCH/bare" "$W/job-debug"
	image alpha "$W/job-101"
	image beta "$SCRATCH/bare"
	profile_start recorded record -o "$SCRATCH/node.pb.gz"
	container_start alpha job-101 600000
	stat -L -c %d:%i "/proc/$(pid_of alpha)/ns/net" >"$SCRATCH/net"
	pid_of alpha >"$SCRATCH/pid"
	container_run beta bare 500
	eventually has_used "$(mount_of cpuacct)$PARENT/$(id_of alpha)" 500000
	profile_stop
	container_remove alpha
	container_remove beta
	sed -n 's/.* = reported \([0-9]*\) + lost 0$/\1/p' "$LOG" >"$SCRATCH/total"
	chmod 644 "$SCRATCH/node.pb.gz"
	export OUT=$SCRATCH/out LOG=$SCRATCH/log
}

# view COMMAND [OPTION...]: the recording, without privilege, and with its containers gone.
view() {
	as_nobody "$SCRATCH/ctrprof" "$1" -i "$SCRATCH/node.pb.gz" "${@:2}" >"$OUT" 2>"$LOG" || fail "$(<"$LOG")"
}

@test "every view reads a recording, with every selector and --by" {
	local selector

	view folded
	(($(samples) == $(<"$SCRATCH/total")))
	assert_some "^$(group_of alpha);job-101;_start;.*;main;outer;leaf_101[; ]" 300
	view flame
	grep -q '<title>leaf_101 ' "$OUT"
	view top --json
	# CPU% is over the container's life, which began during the run and had half a second of CPU time.
	# The summary gives the run's length to a tenth of a second.
	assert_json '.[] | select(.id == $id) | .functions[0].name == "leaf_101" and
		(.samples / 999 / (.cpu_percent / 100) / .life_seconds - 1 | fabs) < 0.01 and
		.life_seconds > 0.45 and .life_seconds < $wall / 1e6 + 0.06 and
		"\(.namespaces.net.dev):\(.namespaces.net.ino)" == $net' --arg id "$(id_of alpha)" --arg net "$(<"$SCRATCH/net")" \
		--argjson wall "$(LOG=$SCRATCH/recorded.log run_us)"

	for selector in "--cgroup=/sys/fs/cgroup/cpu$PARENT/$(id_of alpha)/..." "--container=$(group_of alpha)" "--ns=net:$(<"$SCRATCH/net")" \
		"--pid=$(<"$SCRATCH/pid")" "--exclude=$(group_of beta)"; do
		view folded "$selector"
		assert_share 100 "^$(group_of alpha);" . 300
	done
	view folded --by ns:net --threads
	assert_some "^net:\[$(cut -d : -f 2 "$SCRATCH/net")\];job-101;job-101;" 300
	view folded --by host
	assert_share 100 "^$HOSTNAME;" .
	run -1 view folded --container 616c7068ff
	assert_logged "near match: $(group_of alpha)"
	run -1 "$CTRPROF" diff "$SCRATCH"/node.pb.gz{,} --container "$(group_of beta)" --container 616c7068ff
	assert_has "$output" "near match: $(group_of alpha)"
}

@test "go tool pprof opens it, lists its labels, and reports the same total" {
	local label

	run -0 go_pprof -tags "$SCRATCH/node.pb.gz"
	for label in cgroup cgroup_id container_id host ns_pid ns_net process pid "$(id_of alpha)"; do
		assert_has "$output" " $label"
	done
	run -0 go_pprof -top -sample_index=samples "$SCRATCH/node.pb.gz"
	assert_has "$output" "of $(<"$SCRATCH/total") total"
	assert_has "$output" " leaf_101"
}

@test "--debug-dir names what had no symbols when it was recorded" {
	view folded
	assert_some ';bare;.*bare\+0x' 400
	mkdir -m 755 "$SCRATCH/symbols"
	cp "$SCRATCH/bare.debug" "$SCRATCH/symbols/"
	view folded --debug-dir "$SCRATCH/symbols" --lines
	assert_some ';bare;.*;outer \(job\.c:[0-9]+\);leaf \(job\.c:[0-9]+\)' 400
	(($(samples) == $(<"$SCRATCH/total")))
}

@test "several inputs merge, from files and stdin, and a truncated one is refused" {
	"$CTRPROF" record -i "$SCRATCH/node.pb.gz" -i - -o "$SCRATCH/both.pb.gz" < <(cat "$SCRATCH/node.pb.gz")
	"$CTRPROF" folded -i "$SCRATCH/both.pb.gz" >"$OUT"
	(($(samples) == 2 * $(<"$SCRATCH/total")))
	head -c 300 "$SCRATCH/node.pb.gz" >"$SCRATCH/cut.pb.gz"
	run -1 "$CTRPROF" folded -i "$SCRATCH/cut.pb.gz"
	assert_has "$output" "cut.pb.gz: its gzip data is cut short"
	truncate -s 600M "$SCRATCH/huge"
	run -1 "$CTRPROF" folded -i "$SCRATCH/huge"
	assert_has "$output" "larger than the limit of 512 MiB"
}

@test "folded files with and without fractions merge in proportion, and a differential one is refused" {
	echo 'a;b;c 30.5' >"$SCRATCH/tenths"
	echo 'a;b;d 2' >"$SCRATCH/whole"
	echo 'a;b;e 0.25' >"$SCRATCH/hundredths"
	run -0 --separate-stderr "$CTRPROF" folded -i "$SCRATCH/tenths" -i "$SCRATCH/whole" -i "$SCRATCH/hundredths"
	[[ $output == $'a;b;c 3050\na;b;d 200\na;b;e 25' ]]
	# shellcheck disable=SC2154 # `run` sets it
	assert_has "$stderr" "hundredths has counts with fractions: all counts are multiplied by 100"
	run -1 "$CTRPROF" folded -i "$SCRATCH/tenths" -i - <<<'a;b;c 9000000000000000'
	assert_has "$output" "too large to add"
	run -1 "$CTRPROF" folded -i - <<<'a;b;c 10 25'
	assert_has "$output" "differential format"
}

@test "Go's own profiles are read, with the total that go tool pprof gives" {
	GOPHER_PROFILE=$SCRATCH/go.pprof "$W/gopher" 1500 # Go samples at 100 Hz
	"$CTRPROF" folded -i "$SCRATCH/go.pprof" >"$OUT" 2>"$LOG"
	assert_some '^go\.pprof;gopher;runtime\.main;main\.main;main\.middle;main\.leaf;main\.mix_\[i\] ' 3
	assert_has "$(go_pprof -top -sample_index=samples "$SCRATCH/go.pprof")" "of $(samples) total"
}

@test "files of every format version still open in full" {
	local file

	for file in "$ROOT"/tests/formats/*.pb.gz; do
		"$CTRPROF" folded -i "$file" --lines --threads | cmp - "${file%.pb.gz}.folded"
		"$CTRPROF" top -i "$file" --json >"$OUT"
		assert_json '. | contains($old[0])' --slurpfile old "${file%.pb.gz}.json"
	done
}

# bats test_tags=full
@test "diff finds what grew across two builds, rates and durations, and marks the rest as noise" {
	sed 's/fifth(2L/fifth(12L/; s/half(5L/half(10L/; s/three_tenths(3L \* ROUND);/three_tenths(6L * ROUND); half(2L * ROUND);/' "$ROOT/tests/workloads/work.c" |
		gcc -O1 -D_GNU_SOURCE -I "$ROOT/tests/workloads" -x c -o "$SCRATCH/work2" -
	# The figures are shares of a CPU, so each run must have all of one.
	raise_weight
	join_cgroup "$(mount_of cpu)$PARENT/diff" "$CTRPROF" record -q -F 499 -o "$SCRATCH/old.pb.gz" -- "$W/work" split 5000
	join_cgroup "$(mount_of cpu)$PARENT/diff" "$CTRPROF" record -q -F 999 -o "$SCRATCH/new.pb.gz" -- "$SCRATCH/work2" split 2500
	reset_weight
	"$CTRPROF" diff "$SCRATCH"/{old,new}.pb.gz --json >"$OUT"
	assert_json '(.[0] | .name == "fifth" and (.self.noise | not) and .self.after - .self.before > 12) and
		(.[] | select(.name == "three_tenths") | .self.after < .self.before and (.self.noise | not)) and
		(.[] | select(.name == "main") | .self.noise and .total.after > 80)'
	run -0 "$CTRPROF" diff "$SCRATCH"/{old,new}.pb.gz
	[[ ${lines[3]} =~ \+[0-9.]+\ +\+[0-9.]+\ +fifth$ && $output == *"~"* ]]
	"$CTRPROF" diff "$SCRATCH"/{old,new}.pb.gz -o "$SCRATCH/diff.svg"
	xmllint --noout "$SCRATCH/diff.svg"
	grep -qE 'class="x s[0-3]".*<title>fifth \(from ' "$SCRATCH/diff.svg"
	grep -qE 'class="k s[0-3]".*<title>three_tenths \(from ' "$SCRATCH/diff.svg"
}

# bats test_tags=full
@test "10 s of a busy container at 999 Hz takes under 1% of perf's file with DWARF stacks" {
	local ours theirs

	image sized "$W/stacks-plain"
	container_start sized stacks-plain 600000 in_qsort
	raise_weight
	until_test_ends perf record -q --no-buildid-cache -e cpu-clock -F 999 --call-graph dwarf -o "$SCRATCH/perf.data" -p "$(pid_of sized)" -- sleep 10 &
	"$CTRPROF" record -q --cgroup "$PARENT" -F 999 -o "$SCRATCH/sized.pb.gz"
	wait $!
	container_remove sized
	reset_weight
	ours=$(stat -c %s "$SCRATCH/sized.pb.gz")
	theirs=$(stat -c %s "$SCRATCH/perf.data")
	report "$ours bytes against $theirs"
	((ours * 100 < theirs))
}
