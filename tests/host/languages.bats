#!/usr/bin/env bats
# One version each of Ruby, PHP, Perl, Erlang, LuaJIT and .NET, with no flags. tests/full has the rest.

load ../lib/helpers.sh
load ../lib/shop.sh
load ../lib/languages.sh

setup_file() {
	containers_begin
}

teardown() {
	end_app
}

@test "Ruby, stripped: a split with its lines, and chains through blocks, an extension and a fiber" {
	use_ruby /usr/bin/ruby
	check_split
	check_chains
}

@test "Ruby: a pointer to data in a JIT's frame is not taken for its return address" {
	image app
	start_app /usr/bin/ruby "$SCRIPTS/pushes.rb"
	sample_app_warm 300
	assert_share 99 "$FROM_LIBC;<main> \\(pushes\\.rb\\)_\\[j\\];Kernel#generated_" ';ruby;' 300
}

@test "PHP: a split with its lines, and chains through callbacks, a generator and a fiber" {
	use_php /usr/bin/php
	check_split
	check_chains
}

@test "Perl: a split with its lines, and chains through eval, sort and XS" {
	use_perl /usr/bin/perl
	check_split
	check_chains
}

@test "Erlang: a split with its lines, and chains through funs and catches" {
	use_erlang /usr/bin
	check_split
	check_chains
}

@test "LuaJIT: a split with its lines, and chains through traces, C and a coroutine" {
	use_luajit /usr/bin/luajit
	check_split
	check_chains
}

@test ".NET with diagnostics off: a split with its lines, and chains through generics, async and emitted methods" {
	[[ -e $FETCHED/dotnet/fetched ]] || skip ".NET comes from conda-forge: install micromamba"
	use_dotnet dotnet
	check_split
	check_chains
}
