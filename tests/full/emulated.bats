#!/usr/bin/env bats
# shellcheck disable=SC2034 # the libraries read JAVA and NODE
# Each runtime in a guest: on an old kernel, or on arm64. Emulation is too slow for shares.

load ../lib/helpers.sh
load ../lib/shop.sh
load ../lib/java.sh
load ../lib/node.sh
load ../lib/languages.sh

JAVA=("/usr/lib/jvm/java-${APP_JDK:-17}-openjdk-$([[ $HOSTTYPE == aarch64 ]] && echo arm64 || echo amd64)/bin/java" -XX:+UseSerialGC)
NODE=(/usr/bin/node)

setup_file() {
	containers_begin
	[[ -z ${APP_ROOT:-} ]] || cp --parents "$W"/*.class "$W/libshop.so" "$SHOP_JS" "$APP_ROOT"
}

teardown() {
	end_app
}

sample_slowly() {
	wait_for_cpu 3000 app
	sample_app folded "$1" -F 199 "${@:2}"
	report "$(samples '\[truncated\]') of $(samples) samples truncated"
}

@test "Java: lambdas, recursion and JNI" {
	start_shop chains
	sample_slowly 5000
	assert_share 95 "$FROM_MAIN$(methods chains)($JAVA_CHAINS)$(methods spin)" 'Shop\.spin' 200
}

# This and Node's take enough samples to land on each instruction of a prologue.
@test "Java: no frame is skipped in the interpreter, in compiled code, or between them" {
	local flags

	for flags in -Xint -XX:-Inline '-XX:CompileCommand=exclude,Shop*::price'; do
		start_shop calls "$flags"
		sample_slowly 5000 -F 999
		assert_java_calls 95 200 20
	done
}

@test "Node: built-in functions, C++, regular expressions and Wasm" {
	start_script chains
	sample_slowly 5000
	assert_share 95 "$(functions chains)($NODE_CHAINS)" ';(spin|match|inWasm) ' 200
	assert_complete 95 'shop\.js'
}

@test "Node: no frame is skipped, and inlined functions have their lines" {
	start_script calls --max-inlined-bytecode-size=0
	sample_slowly 5000 -F 999
	assert_complete 95 . 200
	assert_share 100 "$(functions calls total);price " ';price ' 500
	assert_none ';price .*;price '
	start_script split
	sample_slowly 3000 --lines
	assert_share 95 "$(js_line order "order's call")$(js_line half "half's call");spin " ';half .*;spin ' 100
}

# check_slowly: the chains of the language in use.
check_slowly() {
	[[ -z ${APP_ROOT:-} ]] || cp --parents "$SCRIPTS/$SOURCE" "$APP_ROOT"
	start_mode chains
	sample_slowly 4000 --lines
	assert_share 90 "$(at_line "${SPLIT[5]}" 'the hot loop')" "${SPLIT[5]}[ _]" 200
	sed -i -E 's/(\.[a-z]+):[0-9]+\)/\1)/g; s/ \([^; ]*\.[chS]\)//g; s/\(eval:[0-9]+\)/(eval)/g; s/code:[0-9]+\)/code)/g' "$OUT"
	assert_share 97 "$CHAINS" "${SPLIT[5]}[ _]" 200
}

@test "Ruby: chains and lines" {
	use_ruby /usr/bin/ruby
	check_slowly
}

@test "PHP: chains and lines" {
	local php=("${APP_ROOT:-}"/usr/bin/php[0-9]*) # a root that was only unpacked has no link to it

	use_php "/usr/bin/${php[0]##*/}"
	check_slowly
}

@test "Perl: chains and lines" {
	use_perl /usr/bin/perl
	check_slowly
}

# bats test_tags=x86
@test "Erlang: chains and lines" {
	use_erlang /usr/bin
	check_slowly
}

# bats test_tags=x86
@test "LuaJIT: chains and lines" {
	use_luajit /usr/bin/luajit
	check_slowly
}
