#!/usr/bin/env bats
# shellcheck disable=SC2030,SC2031 # a test changes NODE for itself alone
# Node with no flags. tests/full/node.bats has the other versions, and real programs.

load ../lib/helpers.sh
load ../lib/shop.sh
load ../lib/node.sh

NODE=(/usr/bin/node)

setup_file() {
	containers_begin
}

teardown() {
	end_app
}

# The file that holds V8.
v8_file() {
	ldd /usr/bin/node | awk '/libnode/ { print $3; found = 1 } END { if (!found) print "/usr/bin/node" }'
}

@test "a 50/30/20 split among inlined functions, with their lines, in a recording, and under another file name" {
	image app /usr/bin/node:/opt/server
	NODE=(/opt/server)
	check_node_split
}

@test "98% of chains are right through built-in functions, C++, regular expressions and Wasm" {
	check_node_chains
}

# bats test_tags=full
@test "a worker's async function, an add-on, and a wait that began before ctrprof did" {
	check_node_threads_and_addons
	check_node_waits
}

@test "a job of 300 ms has its names, though it was gone before ctrprof could look" {
	run_job_unseen "${NODE[@]}" "$SHOP_JS" split 0.3
	assert_share 90 "$FROM_MODULE$(functions split)" 'shop\.js' 50
}

# bats test_tags=full
@test "the flags that Node once needed change nothing" {
	check_node_split --perf-basic-prof --interpreted-frames-native-stack --no-opt --no-sparkplug
}

# bats test_tags=full
@test "a V8 that is not known gets native frames and one note" {
	LC_ALL=C sed s/v8dbg_CodeKindBaseline/v8dbg_CodeKindBasement/g "$(v8_file)" >"$SCRATCH/v8"
	chmod +x "$SCRATCH/v8"
	image app "$SCRATCH/v8:$(realpath "$(v8_file)")"
	start_script split
	sample_app folded 700
	(($(grep -c 'is no Node that ctrprof knows' "$LOG") == 1))
	assert_none 'shop\.js'
	assert_share 95 'node::Start;.*\[jit\]_\[j\]' '\[jit\]' 300
}
