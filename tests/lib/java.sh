# shellcheck shell=bash
# shellcheck disable=SC2016 # the names of Java's inner classes and lambdas have dollar signs
# The checks that every JVM must pass. JAVA is its command, with any flags.

# methods NAME...: the pattern of those methods of Shop, each called by the one before.
methods() {
	printf ';Shop\\.%s_\\[j\\]' "$@"
}

# The arm64 root has no debug file for the C library.
FROM_MAIN="^[^;]*;[^;]*;((__)?clone3?;start_thread;|(libc\\.so\\.6\\+[^;]*;){2})([^;]*[^]];)+JavaCalls::call_helper$(methods main)"
SPIN="$(methods spin)$LEAF"

# start_shop MODE [FLAG...]
start_shop() {
	start_app "${JAVA[@]}" "${@:2}" "-Djava.library.path=$W" -cp "$W" Shop "$1" 600
}

java_line() {
	printf ';Shop\\.%s \\(Shop\\.java:%d\\)_\\[j\\]' "$1" "$(line_of scripts/Shop.java "$2")"
}

check_java_split() {
	local order

	order=$FROM_MAIN$(methods split order)
	start_shop split
	sample_app record 2500 -F 2999
	unfold
	assert_split 'Shop\.' "$order$(methods half)$SPIN" "$order$(methods third)$SPIN" "$order$(methods fifth)$SPIN"
	unfold --lines
	assert_share 100 "$(java_line order "order's call")$(java_line half "half's call");Shop\\.spin " 'Shop\.half .*Shop\.spin ' 1000
	assert_share 95 "$(java_line spin "loop's safepoint")|$(java_line spin "loop's body")" 'Shop\.spin '
}

JAVA_CHAINS="$(methods each);Shop\\\$\\\$Lambda\\.accept_\\[j\\]$(methods 'lambda\$chains\$0' größe_𝒙)"
JAVA_CHAINS+="|($(methods recurse)){150}"
JAVA_CHAINS+="|$(methods throughC);Java_Shop_throughC;call_back;jni_CallStaticVoidMethod;([^;]*[^]];)*JavaCalls::call_helper$(methods fromC)"

check_java_chains() {
	local known=$JAVA_CHAINS

	start_shop chains "$@"
	wait_for_cpu 500 app
	sample_app_warm 1000
	report "$(samples "$FROM_MAIN$(methods chains)($known)$SPIN") of $(samples 'Shop\.|\[jit\]') chains right"
	assert_share 98 "$FROM_MAIN$(methods chains)($known)$SPIN" 'Shop\.|\[jit\]' "$(samples_needed 99.2 98)"
}

# assert_java_calls PERCENT FEWEST FEWEST-IN-CALLEES: no sample in a prologue, an epilogue, an adapter or
# a stub may skip a frame.
assert_java_calls() {
	local price=';Shop\$(Book|Pen|Ink)\.price_\[j\]' other='(;java\.lang\.System\.[a-zA-Z]+_\[j\])?(;[^;.]*|;[^;]*[^]])*'

	assert_share "$1" "$FROM_MAIN$(methods calls)" 'Shop[.$]|\[truncated\]' "$2"
	assert_share 100 "$FROM_MAIN$(methods calls total)$price($(methods tax))?$other$LEAF" "^[^[]*JavaMain.*($price|$(methods tax))" "$3"
}

# check_java_calls [FLAG...]
check_java_calls() {
	start_shop calls "$@"
	sample_app_warm 1000
	report "${*: -1}: $(samples '\[truncated\]') of $(samples) samples truncated"
	assert_java_calls 99 2000 100
}

check_java_monitor() {
	start_shop monitor
	profile_start app folded --off-cpu
	sleep 1
	profile_stop
	assert_some ";java\\.lang\\.Thread\\.run_\\[j\\].*$(methods 'lambda\$monitor\$[0-9]' checkout);.*ObjectMonitor::enter" 500000
	assert_share 95 "$FROM_MAIN$(methods monitor hold);java\\.lang\\.Thread\\.sleep.*\\[sleep\\]" "Shop\\.hold" 500000
}

# check_java_unloading [FLAG...]
check_java_unloading() {
	local digit known=none callers=(even odd)

	for digit in {2..9}; do
		known+="|$(methods "${callers[digit % 2]}");Shop\\\$Tenant$digit\\.run_\\[j\\](;Shop\\\$Tenant$digit\\.spin${digit}_|;[^S]|$END)"
	done
	start_shop unload "$@"
	sample_app_warm 1500
	assert_share 100 "$known" 'Tenant[0-9]\.run.*Loader\.work' 200
}

check_java_deoptimising() {
	start_shop deoptimise -Xbatch -XX:CompileCommand=quiet -XX:CompileCommand=dontinline,Shop::stay
	sample_app_warm 300
	assert_share 99 "$FROM_MAIN$(methods deoptimise assume inner stay)" 'Shop\.' 300
}

# check_virtual_threads [FLAG...]
check_virtual_threads() {
	start_shop virtual "$@"
	wait_for_cpu 500 app
	sample_app_warm 1000
	assert_share 98 ";start_thread;.*Continuation\\.enterSpecial.*$(methods serve)($(methods descend)){100}$SPIN" 'Shop\.spin' 500
}
