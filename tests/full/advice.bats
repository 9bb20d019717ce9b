#!/usr/bin/env bats
# shellcheck disable=SC2016 # the interpreters' variables
# What the summary says of real interpreters and JITs whose frames are not read, and that each fix works.

load ../lib/helpers.sh

PHP='function leaf($n) { $s = 0; for ($i = 0; $i < $n; $i++) $s += $i * $i % 7; return $s; }
	while (getrusage()["ru_utime.tv_sec"] < 1) leaf(100000);'
PHP_JIT=(php -d opcache.enable_cli=1 -d opcache.file_update_protection=0 -d opcache.jit_buffer_size=16M -d opcache.jit=tracing)
LUA='while os.clock() < 1 do local s = 0; for i = 1, 100000 do s = s + i * i % 7 end end'

setup_file() {
	containers_begin
}

# judge COMMAND...: leaves the container's row in $OUT. Files that were put in its image are there.
judge() {
	profile_start app top --json --tune native-only=1
	BASE=/ container_run app "$@"
	profile_stop
	umount "$SCRATCH/app/rootfs"
	rm -rf "$SCRATCH/app/upper/tmp"
}

# assert_note PATTERN [FILTER]
assert_note() {
	assert_json "length == 1 and (.[0] | (.notes | any(test(\$note))) and ${2:-true})" --arg note "$1"
}

assert_no_note() {
	assert_json "length == 1 and (.[0] | .samples > 500 and (.notes | any(test(\$note)) | not) and ${2:-true})" --arg note "$1"
}

assert_not_named() {
	assert_note "$1's (functions|methods) are named" '.named_percent < 30'
	assert_no_note 'debug file'
}

@test "interpreters whose frames are not read are said to be unnamed, and are not sent for debug files" {
	judge ruby -e '(1..10000).sum { |i| i * i % 7 } while Process.times.utime < 1'
	assert_not_named Ruby
	judge php -r "$PHP"
	assert_not_named PHP
	judge lua5.4 -e "$LUA"
	assert_not_named Lua
	judge luajit -e "$LUA"
	assert_note "Lua's functions are named" '.named_percent < 30'
	judge bash -c 'for ((i = 0; i < 1000000; i++)); do :; done'
	assert_note 'bash, which is an interpreter'
}

@test "PHP's JIT: the setting names its code" {
	echo "<?php $PHP" >"$SCRATCH/leaf.php"
	image app "$SCRATCH/leaf.php:/leaf.php"
	judge "${PHP_JIT[@]}" /leaf.php
	assert_note 'opcache.jit_debug=0x10' '.complete_percent > 95'
	judge "${PHP_JIT[@]}" -d opcache.jit_debug=0x10 /leaf.php
	assert_no_note 'jit_debug' '(.functions[0].name | test("leaf"))'
	judge "${PHP_JIT[@]}" -d opcache.jit=off -d pcre.jit=0 /leaf.php
	assert_no_note 'jit=off' '.complete_percent > 95'
}

@test "Erlang: the flag names its functions" {
	printf '%s\n' '-module(fib). -export([main/0]).' 'fib(N) when N < 2 -> N; fib(N) -> fib(N - 1) + fib(N - 2).' \
		'main() -> fib(30), case statistics(runtime) of {MS, _} when MS < 2000 -> main(); _ -> halt() end.' >"$SCRATCH/fib.erl"
	erlc -o "$SCRATCH" "$SCRATCH/fib.erl"
	image app "$SCRATCH/fib.beam:/fib.beam"
	judge erl -noshell -s fib main
	assert_note 'start Erlang with \+JPperf true' '.named_percent < 50'
	judge env ERL_FLAGS='+JPperf true' erl -noshell -s fib main
	assert_no_note 'start Erlang' '.named_percent > 90 and (.functions[0].name | test("fib:fib/1"))'
}
