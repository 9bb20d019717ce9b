# shellcheck shell=bash
# What every bats file loads. Profiles are of the test's own cgroup, $PARENT, and of nothing else.

ROOT=$(cd "${BASH_SOURCE[0]%/*}/../.." && pwd)
CTRPROF=${CTRPROF:-$ROOT/${BUILD:-build}/ctrprof}
W=$ROOT/${BUILD:-build}/workloads
export ROOT CTRPROF W
unset DEBUGINFOD_URLS

# shellcheck source=../../tools/lib/containers.sh
source "$ROOT/tools/lib/containers.sh"

bats_require_minimum_version 1.8.0

teardown_file() {
	[[ ! -e $SCRATCH/profiler ]] || kill -KILL "$(<"$SCRATCH/profiler")" 2>/dev/null || true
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

# profile_start NAME COMMAND [OPTION...]: sets OUT, LOG and PROFILER, and returns once sampling runs.
profile_start() {
	local selection=(--cgroup "$PARENT")

	export OUT=$SCRATCH/$1.out LOG=$SCRATCH/$1.log
	[[ -z ${WHOLE_GUEST:-} && " $* " != *" --cgroup "* ]] || selection=()
	: >"$LOG" # or an earlier run's start might pass for this one's
	"$CTRPROF" "$2" -v -d 0 -F 999 --wait "${selection[@]}" "${@:3}" >"$OUT" 2>"$LOG" 3>&- &
	PROFILER=$!
	echo $PROFILER >"$SCRATCH/profiler"
	eventually has_started
}

profile_stop() {
	kill -INT "$PROFILER"
	wait "$PROFILER" || fail "ctrprof failed:" "$(<"$LOG")"
	rm "$SCRATCH/profiler"
}

# run_unseen NAME BINARY MS: it runs as `gone`, and is removed, while ctrprof cannot look.
# The runtime is done by then, or its first sights would fill the ring that nobody reads.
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
samples() {
	{ grep -aE -- "${2:-}" "$OUT" || true; } | { grep -aE -- "${1:-}" || true; } | awk '{ n += $NF } END { print n + 0 }'
}

show_stacks() {
	{ grep -aE -- "$1" "$OUT" || true; } | { grep -avE -- "${2:-^$}" || true; } | awk '{ print $NF, substr($0, 1, 600) }' | sort -rn | head -12
	grep -av 'debug file' "$LOG" | tail -n 25
}

# assert_share PERCENT PATTERN WITHIN [FEWEST]: of the samples within, at least that share match.
assert_share() {
	local all matching tenths=${1/./}

	[[ $1 == *.* ]] || tenths+=0
	all=$(samples "$3")
	matching=$(samples "$2" "$3")
	((all >= ${4:-20})) || fail "only $all samples match: $3" "$(show_stacks .)" || return
	((matching * 1000 >= tenths * all)) ||
		fail "$matching of $all samples, under $1%, match: $2" "the others:" "$(show_stacks "$3" "$2")"
}

# assert_percent EXPECTED POINTS PART ALL: the part is that percentage, give or take those points.
assert_percent() {
	local tenths=$(($3 * 1000 / ($4 ? $4 : 1)))

	report "$((tenths / 10)).$((tenths % 10))%, where $1% is expected"
	((tenths >= ($1 - $2) * 10 && tenths <= ($1 + $2) * 10)) || fail "$3 of $4 is not $1%" "$(show_stacks .)"
}

# How long the run was, by its summary, in microseconds.
run_us() {
	[[ $(<"$LOG") =~ \ in\ ([0-9]+)\.([0-9])\ s, ]] && echo $((BASH_REMATCH[1] * 1000000 + BASH_REMATCH[2] * 100000))
}

assert_some() {
	(($(samples "$1") >= ${2:-1})) || fail "too few samples match: $1" "$(show_stacks .)"
}

assert_none() {
	(($(samples "$1" "${2:-}") == 0)) || fail "no sample should match: $1" "$(show_stacks "${2:-}.*$1|$1.*${2:-}")"
}

# assert_whole PERCENT WITHIN [FEWEST]
assert_whole() {
	assert_share "$1" '^[^;]*;[^;]*;([^[]|\[jit|\[vdso)' "$2" "${3:-}"
}

assert_has() {
	[[ $1 == *"$2"* ]] || fail "expected: $2" "in: $1"
}

assert_logged() {
	assert_has "$(<"$LOG")" "$1"
}

# assert_json FILTER [JQ OPTION...]: it is true of $OUT.
assert_json() {
	jq -e "${@:2}" "$1" "$OUT" >/dev/null || fail "not true: $1" "$(jq 'del(.[].functions[5:]?)' "$OUT" | head -n 150)" "$(<"$LOG")"
}

# The sampler's own count of samples taken is what the output accounts for.
assert_accounted() {
	[[ $(<"$LOG") =~ taken\ ([0-9]+)\ = ]] || fail "no accounts in: $(<"$LOG")" || return
	((BASH_REMATCH[1] == $(samples))) || fail "$(samples) samples in the output" "$(<"$LOG")"
}

# The patterns of a whole stack up to main, and of the end of one.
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

# check_gopher BINARY: profiles a stripped build of the Go workload.
check_gopher() {
	local name=go$RANDOM from_main='runtime\.goexit;runtime\.main;main\.main;' frames

	image "$name" "$1:/gopher"
	profile_start "$name" folded
	container_run "$name" /gopher 3000
	profile_stop
	container_remove "$name"
	frames=$(awk -F ';' '$2 == "gopher" { n = split($NF, last, " "); for (i = 3; i <= NF; i++) if ($i !~ /_\[k\]/) {
		all += last[n]; if ($i ~ /^gopher\+0x/) bare += last[n] } } END { print bare + 0, all }' "$OUT")
	report "${1##*/}: $(samples '\[truncated\]' ';gopher;') of $(samples ';gopher;') samples truncated; ${frames/ / of } frames unnamed"
	assert_whole 99.5 ';gopher;' 1000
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

keeper_of() {
	local pid

	pid=$(sed -n 's/^  keeper   running, pid //p' <("$CTRPROF" status "$1"))
	echo "${pid:?}"
}

is_gone() {
	! grep -qs "^State:.[^Z]" "/proc/$1/status"
}

# as_nobody COMMAND...: with GROUP as its only group, if that is set.
as_nobody() {
	setpriv --reuid 65534 --regid "${GROUP:-65534}" --clear-groups "$@"
}

# The CPU time of everything below a cgroup, in microseconds.
cpu_used() {
	local directory

	directory=$(mount_of cpuacct)$1
	if [[ -e $directory/cpuacct.usage ]]; then
		echo $(($(<"$directory/cpuacct.usage") / 1000))
	else
		awk '$1 == "usage_usec" { print $2 }' "$directory/cpu.stat"
	fi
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
