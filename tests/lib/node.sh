# shellcheck shell=bash
# The checks that every Node must pass. NODE is its command, with any flags.

SHOP_JS=$ROOT/tests/workloads/scripts/shop.js

# functions NAME...: the pattern of those functions of the script, each called by the one before.
functions() {
	printf ';%s \\(shop\\.js\\)_\\[j\\]' "$@"
}

FROM_MODULE="^[^;]*;[^;]*;[^;[]*;.*node::Start;.* \\(loader\\)_\\[j\\]$(functions '\(anonymous\)')"
SPIN_JS="$(functions spin)$NATIVE$LEAF"

# start_script MODE [FLAG...]
start_script() {
	start_app env "ADDON=$W/addon.node" "${NODE[@]}" "${@:2}" "$SHOP_JS" "$1" 600
}

js_line() {
	printf ';%s \\(shop\\.js:%d\\)_\\[j\\]' "$1" "$(line_of scripts/shop.js "$2")"
}

# check_node_split [FLAG...]
check_node_split() {
	local order

	order=$FROM_MODULE$(functions split order)
	start_script split "$@"
	wait_for_cpu 500 app
	sample_app record 2500 -F 2999
	unfold
	assert_split 'shop\.js' "$order$(functions half)$SPIN_JS" "$order$(functions third)$SPIN_JS" "$order$(functions fifth)$SPIN_JS"
	assert_none 'Builtins_(Interpreter|JSEntry|[A-Za-z]*Handler)' '_\[j\]'
	unfold --lines
	assert_share 99 "$(js_line order "order's call")$(js_line half "half's call");spin " ';half .*;spin ' 1000
	assert_share 95 "$(js_line spin 'the hot loop')" ';spin '
}

NODE_CHAINS="$(functions 'shelf\.inferred' größe_𝒙)$SPIN_JS"
NODE_CHAINS+="|($(functions recurse)){150}$SPIN_JS"
NODE_CHAINS+="|$(functions throughBuiltin)$NATIVE$(functions compare)$SPIN_JS"
NODE_CHAINS+="|$(functions throughScript);runInThisContext \\(node:vm\\)_\\[j\\]$NATIVE;v8::Script::Run$NATIVE;\\(anonymous\\) \\(inner\\.js\\)_\\[j\\]$(functions 'globalThis\.fromScript')$SPIN_JS"
NODE_CHAINS+="|;crowded \\(crowded\\.js\\)_\\[j\\]$SPIN_JS"
NODE_CHAINS+="|$(functions '(match|inWasm)')$NATIVE(;\\[jit\\]_\\[j\\]){0,2}$NATIVE$LEAF"

# check_node_chains [FLAG...]
check_node_chains() {
	local known=$NODE_CHAINS

	start_script chains "$@"
	wait_for_cpu 2000 app
	sample_app_warm 1000
	report "${*:+$*: }$(samples "$FROM_MODULE$(functions chains)($known)") of $(samples '_\[j\]') chains right"
	assert_share 98 "$FROM_MODULE$(functions chains)($known)" '_\[j\]' "$(samples_needed 99.2 98)"
}

# check_node_calls [FLAG...]: no sample in a prologue, an epilogue or a builtin may skip a frame.
check_node_calls() {
	start_script calls "$@"
	wait_for_cpu 300 app
	sample_app_warm 1000
	assert_share 99 "$FROM_MODULE$(functions calls)" '_\[j\]|\[truncated\]' 2000
	assert_share 100 "$(functions calls total);price \\(items\\.js\\)_\\[j\\]($(functions tax))?$NATIVE$LEAF" ';price ' 50
}

check_node_threads_and_addons() {
	start_script worker
	sample_app folded 700
	assert_share 98 ";start_thread;.*node::worker::Worker::Run;.*$(functions fetchPrice)$SPIN_JS" ';spin ' 300
	start_script addon
	wait_for_cpu 300 app
	sample_app folded 700
	assert_share 98 "$FROM_MODULE$(functions addon)$NATIVE;through_c;napi_call_function$NATIVE$(functions fromC)$SPIN_JS" ';spin ' 300
}

check_node_waits() {
	start_script wait
	profile_start app folded --off-cpu
	sleep 1
	profile_stop
	assert_some "$FROM_MODULE$(functions wait nap);.*FutexEmulation.*\\[sleep\\]" 500000
}

check_node_churn() {
	local digit known=none callers=(even odd)

	for digit in {0..7}; do
		known+="|$(functions "${callers[digit % 2]}");run$digit \\(tenant$digit\\.js\\)_\\[j\\];step$digit \\(tenant$digit\\.js\\)"
	done
	start_script churn --expose-gc --stress-compaction
	sample_app_warm 1500
	assert_share 100 "$known" ';(even|odd) [^;]*;run[0-9] [^;]*;step[0-9] ' 300
	assert_share 95 "$known" ';spin '
}
