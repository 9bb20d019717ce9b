# shellcheck shell=bash
# What every bats file loads. Profiles are of the test's own cgroup, $PARENT, and of nothing else.

ROOT=$(cd "${BASH_SOURCE[0]%/*}/../.." && pwd)
CTRPROF=${CTRPROF:-$ROOT/${BUILD:-build}/ctrprof}
W=$ROOT/${BUILD:-build}/workloads
export ROOT CTRPROF W GOCACHE=$ROOT/build/go-cache
unset DEBUGINFOD_URLS

# shellcheck source=../../tools/lib/containers.sh
source "$ROOT/tools/lib/containers.sh"

bats_require_minimum_version 1.8.0

teardown_file() {
	containers_end
}

fail() {
	printf '%s\n' "$@" >&2
	return 1
}

# Prints a figure among the results.
report() {
	echo "# $*" >&3
}

# eventually COMMAND...: for what is bound to happen. The limit only keeps a failure from hanging.
eventually() {
	local deadline=$((SECONDS + ${PATIENCE:-90}))

	until "$@"; do
		((SECONDS < deadline)) || fail "gave up waiting for: $*" || return
		sleep "0.${IN_GUEST:+3}05" # an emulated fork is no small thing
	done
}

# Debian's Go has pprof ready. Later ones would first compile it, for a minute.
go_pprof() {
	GOROOT='' /usr/bin/go tool pprof "$@"
}

# The group that a container with no name of its own is shown as.
group_of() {
	local id

	id=$(id_of "$1")
	echo "${id:0:12}"
}

pid_of() {
	echo "$(<"$SCRATCH/$1/pid")"
}

has_started() {
	[[ $(<"$LOG") == *"sampling has started"* ]] && return
	[[ -e /proc/$PROFILER ]] || { cat "$LOG" >&2 && exit 1; }
	return 1
}

# until_test_ends COMMAND... &: the kernel kills it when the test's shell exits, even after a failure.
until_test_ends() {
	exec setpriv --pdeathsig KILL "$@" 3>&-
}

# profile_start NAME COMMAND [OPTION...]: sets OUT, LOG and PROFILER, and returns once sampling runs.
profile_start() {
	local selection=(--cgroup "$PARENT")

	export OUT=$SCRATCH/$1.out LOG=$SCRATCH/$1.log
	[[ -z ${WHOLE_GUEST:-} && " $* " != *" --cgroup "* ]] || selection=()
	: >"$LOG" # or an earlier run's start might pass for this one's
	until_test_ends "$CTRPROF" "$2" -v -d 0 -F 999 --wait "${selection[@]}" "${@:3}" >"$OUT" 2>"$LOG" &
	PROFILER=$!
	eventually has_started
}

profile_stop() {
	kill -INT "$PROFILER"
	wait "$PROFILER" || fail "ctrprof failed:" "$(<"$LOG")"
}

# profile_run NAME COMMAND...: a folded profile of a new container, from its start to its end.
profile_run() {
	profile_start "$1" folded
	container_run "$@"
	profile_stop
	umount "$SCRATCH/$1/rootfs" # its image stays, for another run
}

# sample_until FEWEST PATTERN COMMAND...: for code whose share of a workload depends on the processor.
# While $OUT has too few samples that match, COMMAND takes another folded profile, which is added to it.
sample_until() {
	local runs count

	for ((runs = 0; ; runs++)); do
		count=$(samples "$2") || return
		((count < $1)) || break
		((runs < ${MOST_RUNS:-20})) || fail "after $runs more runs, only $count of $1 samples match: $2" "$(show_stacks .)" || return
		cp "$OUT" "$SCRATCH/earlier-runs"
		"${@:3}"
		cat "$SCRATCH/earlier-runs" >>"$OUT"
	done
}

# run_unseen NAME BINARY MS: it runs as `gone`, and is removed, while ctrprof cannot look.
# The runtime is done by then, or its deferred unwinds would fill the ring that nobody reads.
run_unseen() {
	image "$1" "$2:/bin/gone"
	mkfifo "$SCRATCH/$1/layer/go"
	container_start "$1" sh -c "read -r _ </go; exec gone $3"
	sleep 2 # ctrprof holds a new container's root for a second
	kill -STOP "$PROFILER"
	echo >"$SCRATCH/$1/rootfs/go"
	eventually is_gone "$(pid_of "$1")"
	container_remove "$1"
	kill -CONT "$PROFILER"
}

# samples [PATTERN [WITHIN]]: the samples in $OUT whose lines match both extended expressions.
# For a bad expression or a missing file it prints nothing, which no comparison accepts.
samples() {
	local sum

	sum=$(
		grep -aE -- "${2:-}" "$OUT" | grep -aE -- "${1:-}" | awk '{ n += $NF } END { printf "%.0f", n }'
		((PIPESTATUS[0] < 2 && PIPESTATUS[1] < 2))
	) && echo "$sum"
}

show_stacks() {
	{ grep -aE -- "$1" "$OUT" || true; } | { grep -avE -- "${2:-^$}" || true; } | awk '{ print $NF, length <= 600 ? $0 : substr($0, 1, 200) "..." substr($0, length - 399) }' | sort -rn | head -12
	grep -av 'debug file' "$LOG" | tail -n 25
}

# assert_share PERCENT PATTERN WITHIN [FEWEST]: of the samples within, at least that share match.
assert_share() {
	local all matching tenths=${1/./}

	[[ $1 == *.* ]] || tenths+=0
	all=$(samples "$3") || return
	matching=$(samples "$2" "$3") || return
	((all >= ${4:-20})) || fail "only $all samples match: $3" "$(show_stacks .)" || return
	((matching * 1000 >= tenths * all)) ||
		fail "$matching of $all samples, under $1%, match: $2" "the others:" "$(show_stacks "$3" "$2")"
}

# assert_percent EXPECTED POINTS PART ALL: the part is that percentage, give or take those points.
# It is for times and totals. A share of samples goes through assert_sampled_percent.
assert_percent() {
	local tenths=$(($3 * 1000 / ($4 ? $4 : 1)))

	report "$((tenths / 10)).$((tenths % 10))%, where $1% is expected"
	((tenths >= ($1 - $2) * 10 && tenths <= ($1 + $2) * 10)) || fail "$3 of $4 is not $1%" "$(show_stacks .)"
}

# samples_needed PERCENT BOUND: how many samples it takes before a share that is truly PERCENT reaches BOUND
# in under one run of 100,000. By Chernoff's bound, which also holds near 0% and 100%, the chance
# for n samples is at most exp(-n * divergence). Each side gets half of it.
samples_needed() {
	awk -v p="$1" -v q="$2" 'function term(a, b) { return a > 0 ? a * log(a / b) / 100 : 0 }
		BEGIN { print int(log(200000) / (term(q, p) + term(100 - q, 100 - p))) + 1 }'
}

# assert_sampled_percent EXPECTED POINTS PART ALL: as assert_percent, for a share of samples.
# It fails if they are so few that chance alone could exceed those points.
assert_sampled_percent() {
	local bound needed

	for bound in $(($1 - $2)) $(($1 + $2)); do
		needed=$(samples_needed "$1" "$bound") || return
		(($4 >= needed)) || fail "$4 samples are too few to tell $1% from $bound%: it takes $needed" || return
	done
	assert_percent "$@"
}

# stolen_us [BEFORE]: the time that a hypervisor has taken from this machine's CPUs, since an earlier reading.
# The sampling timer runs on through stolen time, but a cgroup's or a thread's CPU time leaves it out.
stolen_us() {
	local ticks

	read -r _ _ _ _ _ _ _ _ ticks _ </proc/stat && echo $((ticks * 10000 - ${1:-0}))
}

# assert_sampled COUNT MICROSECONDS HZ STOLEN: that is the number of samples for that much CPU time,
# plus any part of the time that was stolen meanwhile.
#
# A timer's count varies no more than a Poisson count, whose variance is its mean. The tolerance is
# 4.5 standard deviations, which a correct count exceeds less than once in 100,000 runs. That is 15%
# of 900 samples, 10% of 2,025 and 5% of 8,100.
assert_sampled() {
	local fewest=$(($2 * $3 / 1000000)) most=$((($2 + $4) * $3 / 1000000)) expected

	expected=$(($1 < fewest ? fewest : $1 > most ? most : $1))
	report "$1 samples, where CPU time makes $fewest and stolen time up to $((most - fewest)) more"
	((4 * ($1 - expected) ** 2 <= 81 * expected)) ||
		fail "$1 samples at $3 Hz for $2 us of CPU time, with $4 us stolen" "$(show_stacks .)"
}

# How long the run was, by its summary, in microseconds.
run_us() {
	[[ $(<"$LOG") =~ \ in\ ([0-9]+)\.([0-9])\ s, ]] && echo $((BASH_REMATCH[1] * 1000000 + BASH_REMATCH[2] * 100000))
}

assert_some() {
	(($(samples "$1") >= ${2:-1})) || fail "too few samples match: $1" "$(show_stacks .)"
}

# assert_none PATTERN [WITHIN]: there are samples within, and none of them matches.
assert_none() {
	(($(samples "${2:-}") > 0)) || fail "no samples to check within: ${2:-.}" "$(show_stacks .)" || return
	(($(samples "$1" "${2:-}") == 0)) || fail "no sample should match: $1" "$(show_stacks "${2:-}.*$1|$1.*${2:-}")"
}

# is_entry FILE OFFSET: by readelf, a thread starts there. It is in the few instructions at the
# ELF entry point, or is a function whose unwind data says that it has no caller, as clone3's does.
is_entry() {
	local type offset address size rest entry wanted=-1

	while read -r type offset address _ size rest; do
		[[ $type != Entry ]] || entry=$size
		[[ $type != LOAD ]] || (($2 < offset || $2 >= offset + size)) || wanted=$(($2 - offset + address))
	done < <(LC_ALL=C readelf -lW "$1" | sed 's/^Entry point/Entry - - -/')
	((wanted >= 0)) || return
	((wanted >= entry && wanted < entry + 64)) && return
	# The new thread runs the few instructions between clone's system call and that function, too.
	for address in $(readelf --debug-dump=frames,no-follow-links "$1" |
		awk -F 'pc=|[.][.]' '/ CIE/ { at = "" } / FDE / { at = $2 } /DW_CFA_undefined: r(16|30) / { print at }'); do
		((wanted < 16#$address - 16 || wanted > 16#$address)) || return 0
	done
	return 1
}

# What comes before a line's frames: the group and the process. --threads adds a field.
LINE_START='^[^;]*;[^;]*;'
# The C library's and the loader's; then Go's, whose scheduler drops the caller at mcall and morestack.
THREAD_ENTRIES='_start|_dl_start_user|_*clone3?|runtime\.(goexit|mcall|morestack|mstart|clone|rt0_go)'
# A task has no user stack if it is the kernel's own, has not run yet, is exiting or is inside execve.
# In code that it generated, such as a branch thunk, the kernel's own unwinder skips the frames that show this.
KERNEL_ONLY='ret_from_fork(_asm)?|kthread|do_(group_)?exit|bprm_execve|__[a-z0-9]+_sys_(exit|execve)|\[kernel\]'

# assert_complete PERCENT WITHIN [FEWEST]: that share starts at a thread's entry, whatever ctrprof marks.
# ENTRY is the pattern of another one, such as musl's main. A stripped file is looked for by its
# name: in the directories of BINARIES, then of PATH, then among the system's libraries.
assert_complete() {
	local entries=$THREAD_ENTRIES${ENTRY:+|$ENTRY} directories directory frame

	IFS=: read -ra directories <<<"${BINARIES:+$BINARIES:}$PATH:/lib/$HOSTTYPE-linux-gnu"
	while read -r frame; do
		for directory in "${directories[@]}"; do
			[[ -f $directory/${frame%+0x*} ]] || continue
			! is_entry "$directory/${frame%+0x*}" "${frame##*+}" || entries+="|${frame//[.+]/.}"
			break
		done
	done < <(grep -aE -- "$2" "$OUT" | sed -nE "s/$LINE_START([^;]*\+0x[0-9a-f]+)[; ].*/\1/p" | sort -u)
	assert_share "$1" "$LINE_START(($entries)(;|$END)|([^;]*_\[k\];)*($KERNEL_ONLY)_\[k\])" "$2" "${3:-}"
}

# without_kernel_cuts ASSERTION...: the kernel's own unwinder cuts a few stacks to one frame. This leaves
# them out, if they are marked, have no user frame and are under 1%. A check of 100% needs it wherever
# a task may have no user stack: on Linux 5.10, any process's exit can give such a sample.
without_kernel_cuts() {
	local cut=";\[truncated\];[^;]*_\[k\]$END"

	((100 * $(samples "$cut") < $(samples))) || fail "too many kernel stacks are truncated" "$(show_stacks "$cut")" || return
	grep -avE "$cut" "$OUT" >"$OUT.rest"
	OUT=$OUT.rest "$@"
}

assert_has() {
	[[ $1 == *"$2"* ]] || fail "expected: $2" "in: $1"
}

assert_logged() {
	assert_has "$(<"$LOG")" "$1"
}

# assert_json FILTER [JQ OPTION...]: it is true of $OUT.
assert_json() {
	# By itself, jq -e accepts an empty file, and looks only at the last result.
	jq -en "${@:2}" "[inputs | ($1)] | length > 0 and all" "$OUT" >/dev/null ||
		fail "not true: $1" "$(jq 'del(.[].functions[5:]?, .[].stack[:-20]?, .[].other_stack[:-20]?)' "$OUT" | head -n 150)" "$(<"$LOG")"
}

# assert_accounted [FEWEST-LOST]: the sampler's own count is what the output reports and marks as lost.
assert_accounted() {
	local all lost

	all=$(samples)
	lost=$(samples ';\[lost\][; ]')
	((all > 0 && lost >= ${1:-0})) || fail "the output has $all samples, and $lost are lost" "$(<"$LOG")" || return
	grep -aq "taken $all = reported $((all - lost)) + lost $lost\$" "$LOG" ||
		fail "the output has $((all - lost)) reported and $lost lost" "$(<"$LOG")"
}

# The patterns of a complete stack up to main, and of the end of one.
export MAIN='^[^;]*;[^;]*;_start;([^;]*;)*main;' END=' [0-9]+$'

# join_cgroup DIRECTORY COMMAND...: runs a plain process there.
join_cgroup() {
	mkdir -p "$1"
	# shellcheck disable=SC2016 # the inner shell expands these
	sh -c 'echo $$ >"$0/cgroup.procs" && exec "$@"' "$@"
}

# The mount point of the hierarchy that has a controller: its own in v1, else v2's.
mount_of() {
	local v1

	v1=$(cgroup_mounts "$1")
	echo "${v1:-$(awk '$3 == "cgroup2" { print $2; exit }' /proc/self/mounts)}"
}

# split_job NAME [GCC OPTION...]: $SCRATCH/NAME.bin, stripped, and NAME.debug. Sets ID_PATH.
split_job() {
	local id

	gcc -O2 -g -fno-optimize-sibling-calls "-DLEAF=leaf_$1" "${@:2}" -o "$SCRATCH/$1.full" "$ROOT/tests/workloads/job.c"
	objcopy --only-keep-debug "$SCRATCH/$1.full" "$SCRATCH/$1.debug"
	strip -o "$SCRATCH/$1.bin" "$SCRATCH/$1.full"
	id=$(readelf -n "$SCRATCH/$1.bin" | awk '/Build ID/ { print $3 }')
	export ID_PATH=.build-id/${id:0:2}/${id:2}.debug
}

# Each template's arguments are the one before it, twice: demangling this name would take for ever.
demangling_bomb() {
	local name=_Z1f1AIiE digit i

	for i in {0..2}; do
		for digit in {0..9} {A..Z}; do
			name+="S_IS${i/0/}${digit}_S${i/0/}${digit}_E"
		done
	done
	echo "$name"
}

# check_gopher BINARY: profiles a stripped build of the Go workload.
check_gopher() {
	local name=go$RANDOM from_main='runtime\.goexit;runtime\.main;main\.main;' frames

	image "$name" "$1:/gopher"
	profile_run "$name" /gopher 3000
	sample_until 50 ';main\.mix_' profile_run "$name" /gopher 3000
	sample_until 5 ';runtime\.gcBgMarkWorker;.*runtime\.gcDrain' profile_run "$name" /gopher 3000
	[[ $1 != *cgo* ]] || sample_until 100 ';main\.backInGo.*main\.leaf' profile_run "$name" /gopher 3000
	rm -r "${SCRATCH:?}/$name"
	frames=$(awk -F ';' '$2 == "gopher" { n = split($NF, last, " "); for (i = 3; i <= NF; i++) if ($i !~ /_\[k\]/) {
		all += last[n]; if ($i ~ /^gopher\+0x/) bare += last[n] } } END { print bare + 0, all }' "$OUT")
	report "${1##*/}: $(samples '\[truncated\]' ';gopher;') of $(samples ';gopher;') samples truncated; ${frames/ / of } frames unnamed"
	assert_complete 99.5 ';gopher;' 2500
	assert_some "${from_main}main\.middle;main\.leaf;main\.mix_\[i\]" 50
	assert_some ';runtime\.gcBgMarkWorker;runtime\.systemstack;.*runtime\.gcDrain'
	if [[ $1 == *cgo* ]]; then
		# The C half of a stripped program has names only if they are exported.
		assert_some "${from_main}main\.throughC;.*runtime\.asmcgocall;(in_c|gopher\+0x)" 50
		assert_share 99 "${from_main}main\.throughC;.*runtime\.asmcgocall;(in_c|gopher\+0x).*runtime\.cgocallback;" ';main\.backInGo.*main\.leaf' 50
	else
		((${frames% *} * 100 <= ${frames#* }))
	fi
}

# line_of WORKLOAD TEXT: the number of the line of its source that has the text.
line_of() {
	grep -nF -m 1 -- "$2" "$ROOT/tests/workloads/$1" | cut -d : -f 1
}

# assert_inlined WITHIN: the samples in inlined.c's hot loop have both inlined calls, and every line.
assert_inlined() {
	local name frames=""

	for name in store checksum mix; do
		frames+=";$name \(inlined\.c:$(line_of inlined.c "in $name */")\)"
		[[ $name == store ]] || frames+='_\[i\]'
	done
	assert_share 90 "${frames}[; ]" "$1.*;store[; ]" 50
}

# run_and_stay NAME SCRIPT: the container outlives its script, as a service would. Remove it afterwards.
run_and_stay() {
	container_start "$1" sh -ec "$2; : >/done; exec busybox sleep 9999"
	eventually test -e "$SCRATCH/$1/upper/done"
}

# check_go_lines BINARY: the Go workload's inlined call has its own line, and its caller the call's.
check_go_lines() {
	local name=go$RANDOM

	image "$name" "$1:/gopher"
	profile_start "$name" folded --lines
	container_run "$name" /gopher 500
	profile_stop
	container_remove "$name"
	assert_some ";main\.leaf \(main\.go:$(line_of gopher/main.go 'x = mix(x, i)')\);main\.mix \(main\.go:$(line_of gopher/main.go 'func mix(')\)_\[i\]" 5
	[[ $(<"$LOG") != *"Go tables"* ]] || fail "$(<"$LOG")"
}

# Gives this mount namespace its own places for recorders, so that the machine's are left alone.
private_recorders() {
	[[ -n ${IN_GUEST:-} || $(readlink /proc/self/ns/mnt) != "$(readlink /proc/1/ns/mnt)" ]] || fail "run this through tools/test" || return
	[[ -n ${IN_GUEST:-} ]] || mount -t tmpfs run /run
	mount -t tmpfs -o mode=755 lib /var/lib
	mount -t bpf bpf /sys/fs/bpf
}

end_recorders() {
	local name

	for name in /run/ctrprof/*; do
		[[ ! -e $name ]] || "$CTRPROF" stop -q "${name##*/}"
	done
	umount /var/lib /sys/fs/bpf
	[[ -n ${IN_GUEST:-} ]] || umount /run
}

# start_recorder NAME [OPTION...]
start_recorder() {
	"$CTRPROF" start -q "$@" 3>&-
}

daemon_of() {
	local pid

	pid=$(sed -n 's/^  keeper   running, pid //p' <("$CTRPROF" status "$1"))
	echo "${pid:?}"
}

is_gone() {
	! grep -qs "^State:.[^Z]" "/proc/${1:?}/status"
}

# What a process holds in the kernel: a kind and an id on each line.
bpf_objects_of() {
	cat "/proc/$1"/fdinfo/* 2>/dev/null | sed -n 's/^\(prog\|map\|link\)_id:\s*/\1 /p' | sort -u
}

# is_unloaded prog|map|link ID: the kernel says that it has no such object. No other error counts.
is_unloaded() {
	[[ $(LC_ALL=C bpftool "$1" show id "$2" 2>&1) == Error:*"$2"*": No such file or directory" ]]
}

# as_nobody COMMAND...: with GROUP as its only group, if that is set.
as_nobody() {
	setpriv --reuid 65534 --regid "${GROUP:-65534}" --clear-groups "$@"
}

# read_cpu_used DIRECTORY: sets REPLY to a cgroup's CPU time. It does not fork, which is slow in a guest.
read_cpu_used() {
	if [[ -e $1/cpuacct.usage ]]; then
		read -r <"$1/cpuacct.usage" && REPLY=$((REPLY / 1000))
	else
		read -r <"$1/cpu.stat" && [[ $REPLY == usage_usec* ]] && REPLY=${REPLY#* }
	fi
}

# The CPU time of everything below a cgroup, in microseconds.
cpu_used() {
	read_cpu_used "$(mount_of cpuacct)$1" && echo "$REPLY"
}

# has_used DIRECTORY MICROSECONDS
has_used() {
	read_cpu_used "$1" && ((REPLY >= $2))
}

# wait_for_cpu MS [CONTAINER...]: until each has used that much more CPU time, or else the test's cgroup has.
# Unlike a sleep, this gives as many samples on a busy machine as on an idle one.
wait_for_cpu() {
	local parent name directory directories=()
	local -A goals

	parent=$(mount_of cpuacct)$PARENT
	for name in "${@:2}"; do
		directories+=("$parent/$(id_of "$name")")
	done
	for directory in "${directories[@]:-$parent}"; do
		read_cpu_used "$directory" || return
		goals[$directory]=$((REPLY + $1 * 1000))
	done
	for directory in "${!goals[@]}"; do
		eventually has_used "$directory" "${goals[$directory]}" || return
	done
}

# process_has_used PID MS: of CPU time, since it started.
process_has_used() {
	local stat

	stat=$(<"/proc/$1/stat") && read -ra stat <<<"${stat##*) }" && (((stat[11] + stat[12]) * 10 >= $2))
}

# set_weight V1-SHARES V2-WEIGHT: of the test's cgroup, against the test itself and all else on the machine.
set_weight() {
	local directory

	directory=$(mount_of cpu)$PARENT
	if [[ -e $directory/cpu.shares ]]; then echo "$1" >"$directory/cpu.shares"; else echo "$2" >"$directory/cpu.weight"; fi
}

# For checks of CPU%, throttling and queueing: the containers get the CPU that they ask for.
raise_weight() {
	set_weight 262144 10000
}

reset_weight() {
	set_weight 1024 100
}

# How long a cgroup's limit has throttled it, in microseconds.
throttled_us() {
	awk '$1 == "throttled_usec" { print $2 } $1 == "throttled_time" { printf "%.0f\n", $2 / 1000 }' "$(mount_of cpu)$1/cpu.stat"
}

# browser ARGUMENT...: root, which these tests are, cannot have Chromium's sandbox.
browser() {
	HOME=$SCRATCH chromium --headless --no-sandbox --disable-gpu --no-first-run --disable-background-networking --no-proxy-server \
		--disable-component-update --disable-sync --user-data-dir="$SCRATCH/chromium" "$@" 2>"$SCRATCH/chromium.log" 3>&-
}
