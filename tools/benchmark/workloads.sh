# shellcheck shell=bash
# shellcheck disable=SC2034,SC2016 # the profilers read these variables, and containers' shells expand those
# bench_NAME sets a workload up and measures it. work_NAME is its part that runs beside each profiler.

HZ=999

# A profiler may take a second to start, so a workload is timed over what surely is profiled.
in_container() {
	sleep 1
	oci exec "$@"
}

start_idle() {
	TARGET=$PARENT
	container_start "$1" busybox sleep 86400
}

# The container has this machine's programs, and not its debug files.
on_hosts_files() {
	image "$2" /dev/null:/usr/lib/debug
	BASE=/ "$@"
}

bench_deep() {
	# At its path on the host, or perf could not open the program once it has ended.
	image deep "$W/deep:$W/deep"
	start_idle deep
	compare deep "${PEERS[@]}"
	container_remove deep
}

# This one runs for the whole time, so that there are 999 samples in each second.
work_deep() {
	oci exec deep "$W/deep" $((LENGTH * 1000)) | awk '{ print "stolen-%", $1 / 1e4 }'
}

bench_unselected() {
	container_start one deep 86400000
	container_start two deep 86400000
	TARGET=$PARENT/$(id_of one)/empty
	mkdir "$(cgroup_mounts | sed -n 1p)$TARGET"
	compare unselected floor ctrprof record
	# Here one of them always waits for the CPU, so `record` looks down the run queue.
	taskset -p 1 "$(<"$SCRATCH/one/pid")" >/dev/null
	taskset -p 1 "$(<"$SCRATCH/two/pid")" >/dev/null
	compare unselected-queued record
	container_remove one
	container_remove two
}

start_redis() {
	TARGET=$PARENT
	on_hosts_files container_start redis redis-server --bind 127.0.0.1 --save '' --dir /tmp
}

work_redis() {
	in_container redis sh -c 'redis-cli config resetstat; timeout "$0" redis-benchmark -n 1000000000 -t get -q >/dev/null; redis-cli info stats' \
		$((LENGTH - 1)) | awk -F : -v seconds=$((LENGTH - 1)) '$1 == "total_commands_processed" { print "work/s", $2 / seconds }'
}

bench_redis() {
	start_redis
	compare redis "${PEERS[@]}"
	container_remove redis
}

# The client and the server share one CPU, which makes them switch most, and is far steadier.
bench_waits() {
	local options

	on_hosts_files container_start redis taskset 2 sh -c 'redis-server --bind 127.0.0.1 --save "" --dir /tmp --unixsocket /dev/redis &
		until redis-cli ping; do sleep 0.1; done; exec redis-benchmark -n 2000000000 -t get -q >/dev/null'
	sleep 1
	for options in --off-cpu '--wall --wakers'; do
		# shellcheck disable=SC2086 # they are words
		echo "redis under $options: $(python3.11 "$ROOT/tools/benchmark/slowdown.py" "/proc/$(<"$SCRATCH/redis/pid")/root/dev/redis" \
			$((10 * ROUNDS)) "$CTRPROF" record -v -d 0 $options --cgroup "$PARENT" -o "$SCRATCH/recording")"
	done
	TARGET=$PARENT HZ=99 ROUNDS=1 compare waits off-cpu wall
	container_remove redis
}

# With BASELINE set to another build, this is what a change costs a recording, in CPU time and in size.
bench_record() {
	start_redis
	compare redis record ${BASELINE:+baseline}
	container_remove redis
}

work_build() {
	in_container build sh -c 'rm -rf /tmp/out; timeout "$0" make -s -C "$1" -j4 O=/tmp/out 2>/dev/null; find /tmp/out -name "*.o" | wc -l' \
		$((LENGTH - 1)) "$ROOT" | awk -v seconds=$((LENGTH - 1)) '{ print "work/s", $1 / seconds }'
}

bench_build() {
	on_hosts_files start_idle build
	compare build "${PEERS[@]}"
	container_remove build
}

# A fixed part of the build: with its pages sampled, and with those of an empty cgroup.
bench_memory() {
	local sources=(src/{profile,analysis,view}/*.c) objects record="$CTRPROF record -v -d 0 --memory -o $SCRATCH/recording"

	objects=("${sources[@]/%.c/.o}")
	on_hosts_files start_idle build
	mkdir "$(cgroup_mounts | sed -n 1p)$PARENT/empty"
	echo "--memory, selected and not: $(python3.11 -B "$ROOT/tools/benchmark/paired.py" $((2 * ROUNDS)) \
		"runc --root $SCRATCH/runc exec build sh -c 'rm -rf /tmp/out; make -s -C $ROOT -j4 O=/tmp/out ${objects[*]/#//tmp/out/}'" \
		"$record --cgroup $PARENT" "$record --cgroup $PARENT/empty")"
	container_remove build
}

work_python() {
	in_container python /usr/bin/python3.11 -c 'import difflib, itertools, sys, time
a = open(difflib.__file__).readlines()[:30]
end = time.time() + float(sys.argv[1])
for n in itertools.count():
    list(difflib.ndiff(a, [line.replace("e", "a") for line in a]))
    if time.time() > end:
        sys.exit(print("work/s", n / float(sys.argv[1])))' $((LENGTH - 1))
}

bench_python() {
	on_hosts_files start_idle python
	compare python "${PEERS[@]}"
	container_remove python
}

# Each has 35 frames in its own language, beside the native ones.
bench_java() {
	deep_in_runtime java /usr/lib/jvm/java-17-openjdk-amd64/bin/java -cp "$W" Shop deep 86400
}

bench_node() {
	deep_in_runtime node /usr/bin/node "$ROOT/tests/workloads/scripts/shop.js" deep 86400
}

# These have 29.
bench_ruby() {
	deep_in_runtime ruby /usr/bin/ruby "$ROOT/tests/workloads/scripts/shop.rb" deep
}

bench_php() {
	deep_in_runtime php /usr/bin/php "$ROOT/tests/workloads/scripts/shop.php" deep
}

bench_perl() {
	deep_in_runtime perl /usr/bin/perl "$ROOT/tests/workloads/scripts/shop.pl" deep
}

bench_luajit() {
	deep_in_runtime luajit /usr/bin/luajit "$ROOT/tests/workloads/scripts/shop.lua" deep
}

bench_erlang() {
	erlc -o "$W" "$ROOT/tests/workloads/scripts/shop.erl"
	deep_in_runtime erlang /usr/bin/erl -noshell -pa "$W" -s shop deep
}

deep_in_runtime() {
	TARGET=$PARENT
	on_hosts_files container_start "$@"
	sleep 2
	compare "$1" floor ctrprof record
	container_remove "$1"
}

# start_many COUNT: that many containers from 20 images, each limited so that together they use one CPU.
start_many() {
	local n

	TARGET=$PARENT
	for ((n = 0; n < $1; n++)); do
		image "m$n" "$W/job-$((101 + n % 20)):/bin/job"
		RESOURCES="\"cpu\": {\"quota\": $((1000000 / $1)), \"period\": 1000000}" container_start "m$n" job 86400000
	done
}

remove_many() {
	local n

	for ((n = 0; n < $1; n++)); do
		container_remove "m$n"
	done
}

# many COUNT PROFILER...
many() {
	start_many "$1"
	HZ=99 compare "$1-containers" "${@:2}"
	remove_many "$1"
}

bench_1() {
	many 1 ctrprof
}

bench_20() {
	many 20 "${PEERS[@]:2}"
}

bench_200() {
	many 200 "${PEERS[@]:2}"
}

bench_500() {
	start_many 500
	HZ=19 LENGTH=$((9 * LENGTH)) ROUNDS=1 compare 500-containers recorder
	remove_many 500
}

# As many samples a second as 256 busy CPUs give at 19 Hz and at 99, from this machine's few.
bench_256() {
	local hz name

	mixed_node_start
	sleep 10 # for the JITs
	for hz in 19 99; do
		TARGET=$PARENT HZ=$((256 * hz / $(nproc))) LENGTH=$((3 * LENGTH)) ROUNDS=1 compare "256-CPUs-at-$hz-Hz" recorder
	done
	for name in "${MIXED_WORKLOADS[@]}"; do
		container_remove "$name"
	done
	remove_cgroup "$(cgroup_mounts | sed -n 1p)$PARENT/clients"
}

bench_screen() {
	local round

	start_many 1
	for ((round = 0; round < ROUNDS; round++)); do
		python3.11 "$ROOT/tools/benchmark/first_screen.py" leaf_101 "$CTRPROF" top --cgroup "$PARENT" >"$SCRATCH/figures"
		note screen top
	done
	remove_many 1
}

# Ten times the processes, the threads, the distinct stacks, the compiled methods, and the stored hours.
bench_scale() {
	local size

	TARGET=$PARENT
	for size in 100 1000; do
		container_start crowd sh -c 'for i in $(busybox seq "$0"); do work forks 1000000 & done; wait' "$size"
		LENGTH=3 compare "$size-processes" ctrprof
		container_remove crowd
	done
	for size in 1000 10000; do
		container_start crowd waits crowd "$size"
		until grep -q waiting "$SCRATCH/crowd/log"; do sleep 0.1; done
		LENGTH=3 compare "$size-threads" wall
		container_remove crowd
	done
	container_start distinct work distinct 86400000
	for size in 999 9999; do
		HZ=$size LENGTH=3 compare "$((3 * (size + 1)))-stacks" ctrprof
	done
	container_remove distinct
	for size in 1000 10000; do
		scale_methods "$size"
	done
	for size in 1 10; do
		scale_hours "$size"
	done
}

# scale_methods COUNT: Java and Node call that many in turn. Each is sampled about once.
scale_methods() {
	local runtime

	python3.11 "$ROOT/tools/benchmark/many_methods.py" "$1" "$W"
	javac -d "$W" "$W/Many.java"
	for runtime in "java /usr/lib/jvm/java-17-openjdk-amd64/bin/java -cp $W Many" "node /usr/bin/node $W/many.js"; do
		# shellcheck disable=SC2086 # they are words
		on_hosts_files container_start $runtime
		sleep 20 # for the JIT
		HZ=$(($1 / 5)) LENGTH=5 compare "$1-methods-in-${runtime%% *}" ctrprof
		container_remove "${runtime%% *}"
	done
}

# scale_hours COUNT: of two busy CPUs at 19 Hz, whose stacks leave the usual way at one call in ten.
scale_hours() {
	local round command

	"$ROOT/build/make_store" "$SCRATCH/$1-hours" $((3600 * $1)) 38 10
	for ((round = 0; round < ROUNDS; round++)); do
		for command in flame why; do
			LENGTH=0 meter "$CTRPROF" $command -q --attach busy --dir "$SCRATCH/$1-hours"
			note "$1-hours" $command
		done
	done
}

# An hour of 18 busy CPUs at 19 Hz, in which nearly all stacks are distinct.
bench_readers() {
	local round store=(-q --attach busy --dir "$SCRATCH/stores") command

	"$ROOT/build/make_store" "$SCRATCH/stores" 3600 334 100
	"$CTRPROF" folded "${store[@]}" 2>/dev/null | shuf -n 300000 >"$SCRATCH/lines"
	for ((round = 0; round < ROUNDS; round++)); do
		for command in flame folded why report; do
			LENGTH=0 meter "$CTRPROF" $command "${store[@]}"
			note hour $command
		done
		mv "$SCRATCH/stacks" "$SCRATCH/page.html"
		{ node "$ROOT/tools/benchmark/page.js" time "$SCRATCH/page.html" && stat -c 'size-MB %se-6' "$SCRATCH/page.html"; } >"$SCRATCH/figures"
		note page Chromium
		LENGTH=0 meter "$CTRPROF" flame -q -i "$SCRATCH/lines"
		note 300000-lines flame
	done
}

# A minute of each node, with one busy CPU in 40 containers.
bench_fleet() {
	local nodes round command inputs

	for nodes in 100 1000; do
		"$ROOT/build/make_store" "$SCRATCH/$nodes" 60 19 10 "$nodes"
		mapfile -t inputs < <(printf -- '--input=%s\n' "$SCRATCH/$nodes"/*)
		for ((round = 0; round < ROUNDS; round++)); do
			for command in flame 'flame --memory' 'top --by=namespace' why record; do
				# shellcheck disable=SC2086 # they are words
				LENGTH=0 meter "$CTRPROF" $command -q "${inputs[@]}"
				note "$nodes-nodes" "${command// /}"
			done
		done
	done
}

# What a node costs the fleet, with real programs that keep all of its CPUs busy. The recorder
# has --wall --memory in the second half.
bench_push() {
	local options home=$SCRATCH/pushed receiver name seconds=$((6 * LENGTH)) url
	local scripts=$ROOT/tests/workloads/scripts

	hide_recorders
	on_hosts_files container_start web sh -c 'gunicorn -w 2 -b 127.0.0.1:80 wsgiref.simple_server:demo_app & sleep 2; exec wrk -c 4 -t 1 -d 24h http://127.0.0.1/'
	on_hosts_files container_start redis sh -c 'redis-server --save "" --dir /tmp & sleep 1; exec redis-benchmark -l -q >/dev/null'
	on_hosts_files container_start javac sh -c 'while :; do /usr/lib/jvm/java-17-openjdk-amd64/bin/javac -encoding UTF-8 -d /tmp "$0"/*.java; done' "$scripts"
	on_hosts_files container_start tsc sh -c 'while :; do /usr/bin/node /usr/bin/tsc --noEmit --allowJs --target es2022 "$0"/src/view/web/*.js; done' "$ROOT"
	for options in '' '--wall --memory'; do
		rm -rf "$home"
		mkdir "$home"
		python3.11 "$ROOT/tests/lib/receiver.py" "$home" &
		receiver=$!
		until [[ -s $home/port ]]; do sleep 0.1; done
		url=http://127.0.0.1:$(<"$home/port") name=recorder${options// /}
		(
			sleep 3
			SCRATCH=$home LENGTH=$((seconds - 5)) meter timeout --preserve-status $((seconds - 5)) "$CTRPROF" serve --attach bench --listen "$home/socket"
			SCRATCH=$home note push "serve${options// /}"
		) &
		# shellcheck disable=SC2086 # they are words
		LENGTH=$seconds meter timeout --preserve-status $seconds "$CTRPROF" start bench --foreground --dir "$home" --cgroup "$PARENT" $options \
			--pyroscope "$url" --tenant Pyroscope
		note push "$name"
		"$CTRPROF" push --attach bench --once --otlp "$url" --tenant OTLP 2>/dev/null
		"$CTRPROF" push --attach bench --once --pyroscope "$url" --tenant Pyroscope-each-minute --push-interval 70s 2>/dev/null
		"$CTRPROF" status bench --json | jq -r --argjson seconds $seconds '.[0] | "samples/s \(.samples / $seconds)",
			([["store", .bytes]] + (.push | map([(.target | split(" as ")[1]), .bytes])) |
			.[] | "\(.[0])-MB/day \(.[1] * 86400 / $seconds / 1e6)")' >"$SCRATCH/sizes"
		mv "$SCRATCH/sizes" "$SCRATCH/figures"
		note bytes "$name"
		"$CTRPROF" stop -q bench --dir "$home"
		kill $receiver
	done
	for name in web redis javac tsc; do
		container_remove $name
	done
	umount /run /sys/fs/bpf
}
