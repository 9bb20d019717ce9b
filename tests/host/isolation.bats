#!/usr/bin/env bats
# shellcheck disable=SC2016 # the containers' shells expand these
# No container can spoil another's profile. Each test has a well-behaved one beside the awkward one.

load ../lib/helpers.sh
load ../lib/isolation.sh

setup_file() {
	containers_begin
	private_recorders
}

teardown() {
	rm -f "$SCRATCH/stall"
	remove_containers
	[[ -z ${OWN_CGROUP:-} ]] || remove_cgroup "$OWN_CGROUP"
}

teardown_file() {
	end_recorders
	containers_end
}

@test "a debug file with the right build id and other names serves only the container that has it" {
	local name

	split_job app
	objcopy --redefine-sym leaf_app=forged "$SCRATCH/app.debug" "$SCRATCH/forged.debug"
	cp "$SCRATCH/app.bin" "$SCRATCH/base/bin/app" # one inode for all three
	image liar "$SCRATCH/forged.debug:/usr/lib/debug/$ID_PATH"
	image honest "$SCRATCH/app.debug:/usr/lib/debug/$ID_PATH"
	profile_start forged folded
	for name in liar honest bare; do
		container_start $name app 600000
		wait_for_cpu 300 $name
	done
	profile_stop
	assert_share 100 ';outer;forged[; ]' "^$(group_of liar);.*;(forged|leaf_app)" 200
	assert_share 100 ';outer;leaf_app[; ]' "^$(group_of honest);.*;(forged|leaf_app)" 200
	assert_none 'forged|leaf_app' "^$(group_of bare);"
}

# bats test_tags=full
@test "16 programs whose debuglink names a huge file cost the neighbour nothing, and the run ends without them" {
	local n

	split_job huge -Wl,--build-id=none
	image hog
	for n in {1..16}; do
		echo "$n" >"$SCRATCH/mark"
		objcopy --add-gnu-debuglink="$SCRATCH/huge.debug" --add-section .note.mark="$SCRATCH/mark" "$SCRATCH/huge.bin" "$SCRATCH/huge-$n"
		image hog "$SCRATCH/huge-$n"
	done
	# Taking the checksum of even one would outlast the test, and it is given all the time it wants.
	image hog "$SCRATCH/huge.debug"
	truncate -s 1T "$SCRATCH/hog/layer/bin/huge.debug"
	limit_profiler $((256 << 20))
	profile_start huge folded --tune parse-seconds=3600
	RESOURCES=$HALF_A_CPU container_start hog sh -c 'for p in /bin/huge-*; do $p 600000 & done; wait'
	wait_for_cpu 500 hog
	run_neighbour
	timed_stop
	assert_neighbour_unharmed
	assert_share 90 ';huge-[0-9]+\+0x[0-9a-f]+;.*;huge-[0-9]+\+0x' "^$(group_of hog);huge-" 300
	assert_no_oom_kill
}

# bats test_tags=full
@test "a program on a FUSE mount that stalls goes unnamed alone, and SIGTERM ends the run and its BPF" {
	local requests object objects

	start_on_fuse
	for requests in all flush; do
		echo $requests >"$SCRATCH/stall"
		profile_start fuse folded
		run_neighbour
		wait_for_cpu 300 fused
		mapfile -t objects < <(bpf_objects_of "$PROFILER")
		((${#objects[@]} > 10))
		timed_stop TERM
		for object in "${objects[@]}"; do
			# shellcheck disable=SC2086 # a kind and an id
			eventually is_unloaded $object
		done
		assert_neighbour_unharmed
		assert_share 99 "${MAIN}outer;" "^$(group_of fused);job-102;.*(outer|leaf|job-102\+0x|truncated)" 50
		assert_share 90 ';job;\[truncated\];job\+0x' "^$(group_of fused);job;" 50
		assert_logged "/fuse/job goes unnamed"
		assert_accounted
	done
	# No stuck helper keeps a pipe open.
	"$CTRPROF" folded --cgroup "$PARENT" -d 300ms 2>&1 3>&- | cat >/dev/null
}

# bats test_tags=full
@test "a recorder keeps storing beside a stalled FUSE mount, and names its program once it answers" {
	start_on_fuse
	echo all >"$SCRATCH/stall"
	start_recorder stalled --cgroup "$PARENT" -F 999
	run_neighbour
	"$CTRPROF" folded -v --attach stalled >"$OUT" 2>"$LOG"
	assert_neighbour_unharmed
	assert_none leaf_101
	rm "$SCRATCH/stall"
	eventually is_recorded_right stalled fused 'job;' leaf_101
	"$CTRPROF" stop -q stalled
}

@test "no name or path in a container's files opens a host file outside the debug directories" {
	local secrets=$SCRATCH/etc link n=0

	mkdir "$secrets" "$SCRATCH/symbols"
	split_job beside
	cp "$SCRATCH/beside.debug" "$secrets/secret"
	objcopy --add-gnu-debuglink="$secrets/secret" "$SCRATCH/beside.bin"
	image prying "$SCRATCH/beside.bin:$secrets/beside" "$W/job-104:$secrets/gone"
	cp "$W/job-104" "$secrets/gone"
	for link in "$secrets/secret" "../../../../../..$secrets/secret" "/usr/lib/debug/../../..$secrets/secret" ../etc/secret; do
		printf '%s\0%020d' "$link" 7 >"$SCRATCH/link"
		objcopy --add-section .gnu_debugaltlink="$SCRATCH/link" "$SCRATCH/beside.full" "$SCRATCH/alt-$((++n))"
		image prying "$SCRATCH/alt-$n"
	done
	watch_opens "$secrets"

	profile_start prying folded --debug-dir "$SCRATCH/symbols" --tune ring-kib=32768
	container_run prying sh -c "for p in /bin/alt-* $secrets/beside; do \$p 100; done"
	# A file that is gone is looked for at its path in other containers, but not on the host.
	image unseen "$W/job-104:$secrets/gone"
	kill -STOP "$PROFILER"
	container_run unseen "$secrets/gone" 100
	container_remove unseen
	kill -CONT "$PROFILER"
	run_neighbour
	profile_stop
	assert_neighbour_unharmed
	for n in 1 2 3 4; do
		assert_some ";alt-$n;.*;leaf_beside[; ]" 50
	done
	assert_none leaf_beside ';beside;'
	assert_some ';gone;' 50
	assert_no_opens "$secrets"
}

# bats test_tags=full
@test "very large perf maps cost their own container its names, which is counted, and the neighbour none" {
	image heavy "$W/jit"
	image light "$W/jit"
	awk 'BEGIN { for (i = 0; i < 30000; i++) printf "%x 10 %01000d\n", 4096 + 16 * i, i }' >"$SCRATCH/heavy/layer/big.map"
	profile_start maps folded
	RESOURCES=$HALF_A_CPU container_start light jit map 600000
	wait_for_cpu 100 light
	RESOURCES=$HALF_A_CPU container_start heavy sh -c 'for i in 1 2 3 4 5 6; do
		sh -c "busybox touch /big.map; busybox ln -s /big.map /tmp/perf-\$\$.map; exec jit silent 600000" & done; wait'
	eventually grep -q 'names of generated code have outgrown' "$LOG"
	wait_for_cpu 500 light heavy
	profile_stop
	assert_share 100 ';run;first:<name> 1_\[j\];in_c' "^$(group_of light);.*\[j\];in_c" 500
	grep -aE 'unnamed [0-9]+: \[jit\]: is generated code with more names than its container.s share' "$LOG"
	assert_accounted
}

# bats test_tags=full
@test "20,000 threads under --off-cpu lose some of their own waits, which is counted, and the neighbour none" {
	local timed lost

	image crowd "$W/waits"
	image quiet "$W/waits"
	container_start crowd waits crowd 20000
	eventually grep -q waiting "$SCRATCH/crowd/log"
	profile_start crowd folded --off-cpu
	container_run quiet waits sleeps 40 >"$SCRATCH/slept"
	timed_stop
	read -r long short <"$SCRATCH/slept"
	assert_percent 100 5 "$(samples "^$(group_of quiet);.*;main;sleeps;nap_in_turn;.*_nap;")" $((long + short))
	assert_none '\[lost\]' "^$(group_of quiet);"

	timed=$(samples "^$(group_of crowd);.*;idle_thread;.*\[sleep\]")
	lost=$(samples "^$(group_of crowd);\[lost\]")
	assert_percent 18 3 "$lost" $((timed + lost)) # 16,384 fit
	assert_percent 100 10 $((timed + lost)) $((20000 * $(run_us)))
	assert_logged "raise --tune threads"
	assert_accounted 1
}

# Each file is retried on its own, and the vDSO has so few samples that 99% can be right without it.
has_recovered() {
	is_recorded_right mishap "$1" '' "$2" && grep -q ';_start;.*sys_clock_gettime_\[k\]' "$OUT"
}

# bats test_tags=full
@test "after helpers are killed or stopped for some seconds, old and new containers are right again" {
	local signal n=0 start daemon

	for signal in KILL STOP; do
		image "hit$signal" "$W/job-11$((++n))"
		image "new$signal" "$W/job-11$n"
		start_recorder mishap --cgroup "$PARENT" -F 999
		daemon=$(daemon_of mishap)
		signal_helpers "$signal" "$daemon" 3 &
		container_start "hit$signal" "job-11$n" 600000
		wait $!
		start=$EPOCHREALTIME
		eventually has_recovered "hit$signal" "leaf_11$n"
		report "right again $(seconds_since "$start") s after the last SIG$signal"
		container_start "new$signal" "job-11$n" 600000
		is_recorded_right mishap "new$signal" '' "leaf_11$n"
		"$CTRPROF" stop -q mishap
		remove_containers
	done
}

# bats test_tags=full
@test "debug files that are too large for ctrprof's memory limit cause no kill, and their programs keep names" {
	local n sizes=([1]=70 70 70 300)

	for n in "${!sizes[@]}"; do
		split_job "fat$n" -rdynamic
		fatten "$SCRATCH/fat$n.debug" "${sizes[n]}"
		image fat "$SCRATCH/fat$n.bin:/bin/fat$n" "$SCRATCH/fat$n.debug:/usr/lib/debug/$ID_PATH"
	done
	limit_profiler $((256 << 20))
	profile_start fat folded
	container_start fat sh -c 'for p in /bin/fat*; do $p 600000 & done; wait'
	wait_for_cpu 1000 fat
	run_neighbour
	profile_stop
	assert_no_oom_kill
	assert_neighbour_unharmed
	for n in "${!sizes[@]}"; do
		assert_share 99 ";main;outer;" ";fat$n;.*(outer|leaf|fat$n\+0x[0-9a-f]+$END)" 100
	done
}

@test "a debug file that hangs the parser gives way to the file's own symbols" {
	split_job own -Wl,--export-dynamic-symbol={main,outer}
	objcopy --redefine-sym "leaf_own=$(demangling_bomb)" "$SCRATCH/own.debug"
	image own "$SCRATCH/own.bin:/bin/own" "$SCRATCH/own.debug:/usr/lib/debug/$ID_PATH"
	profile_start own folded --tune parse-seconds=1
	container_run own own 300
	eventually grep -q "/bin/own has only its own symbols: parsing it took more than 1 s" "$LOG"
	profile_stop
	assert_share 99 ';main;outer;' ';own;.*(outer|leaf|own\+0x[0-9a-f]+ )' 200
}

@test "more containers than there is room for are counted as lost, with advice that helps" {
	image first "$W/job-101"
	container_start first job-101 600000
	profile_start few folded --tune containers=1
	wait_for_cpu 100 first
	run_neighbour
	profile_stop
	assert_logged "raise --tune containers"
	assert_accounted 100
	profile_start few folded --tune containers=64
	run_neighbour
	profile_stop
	assert_none '\[lost\]'
}
