#!/usr/bin/env bats
# shellcheck disable=SC2034 # the library reads NODE
# Each version of Node, in each tier, and real programs against its own profiler.

load ../lib/helpers.sh
load ../lib/shop.sh
load ../lib/node.sh

PACKAGES=$ROOT/build/full/js/node_modules
CPU_PROF=(--cpu-prof --cpu-prof-dir=/tmp --cpu-prof-name=app.cpuprofile)

setup_file() {
	containers_begin
}

teardown() {
	end_app
}

# check_node VERSION [--no-maglev]: the flag is for a version that has that compiler.
check_node() {
	NODE=("$ROOT/build/full/node$1/bin/node")
	check_node_split
	check_node_split --jitless
	check_node_split --always-sparkplug --no-opt "${@:2}"
	(($# == 1)) || check_node_split --no-turbofan
	check_node_chains
	check_node_calls --max-inlined-bytecode-size=0
	check_node_threads_and_addons
	check_node_waits
	check_node_churn
}

@test "Node 18" {
	check_node 18
}

@test "Node 19" {
	check_node 19
}

@test "Node 20" {
	check_node 20
}

@test "Node 21" {
	check_node 21
}

@test "Node 22" {
	check_node 22
}

@test "Node 23" {
	check_node 23 --no-maglev
}

@test "Node 24" {
	check_node 24 --no-maglev
}

@test "Node 25" {
	check_node 25 --no-maglev
}

@test "Node 26" {
	check_node 26 --no-maglev
}

@test "a stripped Node, with V8 linked in or in a library" {
	local file

	for file in "$ROOT"/build/full/node{20/bin/node,26/lib/libnode.so.*}; do
		strip -o "$SCRATCH/stripped" "$file"
		image app "$SCRATCH/stripped:$(realpath "$file")"
		NODE=("${file%/*/*}/bin/node")
		check_node_split
		end_app
	done
}

# V8 samples by the wall clock, so it would count the time that tsc waits for a CPU behind V8's compiler threads.
@test "tsc agrees with --cpu-prof" {
	local version

	for version in 20 26; do
		profile_start app folded
		# It finds a few errors in RxJS, which was written for an older TypeScript, and goes on.
		BASE=/ container_run app "$ROOT/build/full/node$version/bin/node" --single-threaded "${CPU_PROF[@]}" "$PACKAGES/typescript/bin/tsc" \
			--outDir /tmp/out --declaration --strict --target es2020 --moduleResolution node "$PACKAGES/rxjs/src/index.ts" >/dev/null || true
		profile_stop
		assert_some ';checkSourceFile ' 1000
		assert_agrees "$SCRATCH/app/upper/tmp/app.cpuprofile"
		end_app
	done
}

@test "Express under load agrees with --cpu-prof" {
	local version

	for version in 22 24; do
		profile_start app folded
		start_app env "NODE_PATH=$PACKAGES" "$ROOT/build/full/node$version/bin/node" "${CPU_PROF[@]}" "$ROOT/tests/workloads/scripts/store.js"
		load_app python3 "$ROOT/tests/workloads/scripts/bursts.py" 30
		profile_stop
		kill -TERM "$(pid_of app)"
		eventually is_gone "$(pid_of app)"
		assert_some ';handle \(layer\.js\).*;listItems \(store\.js\)' 1000
		assert_agrees "$SCRATCH/app/upper/tmp/app.cpuprofile"
	done
}
