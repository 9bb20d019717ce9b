#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2030,SC2031 # a test changes FILES for itself alone
# Each version of Ruby, PHP, Perl, Erlang, LuaJIT and .NET, with and without its JIT.

load ../lib/helpers.sh
load ../lib/shop.sh
load ../lib/languages.sh

PHP_JIT=(-d opcache.enable_cli=1 -d opcache.file_update_protection=0 -d opcache.jit_buffer_size=16M)

setup_file() {
	containers_begin
}

teardown() {
	end_app
}

check_all() {
	check_split
	check_chains
	check_calls
	[[ -z ${WAIT:-} ]] || check_wait
	[[ -z ${TENANT:-} ]] || check_churn
}

# ---- Ruby ----

# check_ruby COMMAND [JIT-FLAG]
check_ruby() {
	use_ruby "$1"
	check_all
	start_mode threads
	sample_app_warm 1000
	assert_share 99 ";start_thread$NATIVE$(calling 'block in Object#threads' Object#squeeze);Zlib::Deflate\\.deflate_\\[j\\]$NATIVE;deflate;" ';deflate;' 300
	(($# > 1)) || return 0
	use_ruby "$@"
	check_chains
	check_calls
}

@test "Ruby 3.1, as Debian strips it" { check_ruby /usr/bin/ruby --yjit; }
@test "Ruby 3.2" { check_ruby "$FETCHED/ruby3.2/bin/ruby"; }
@test "Ruby 3.3" { check_ruby "$FETCHED/ruby3.3/bin/ruby" --yjit; }
@test "Ruby 3.4" { check_ruby "$FETCHED/ruby3.4/bin/ruby" --yjit; }
@test "Ruby 4.0" { check_ruby "$FETCHED/ruby4.0/bin/ruby" --yjit; }

@test "Ruby 4.0, stripped, with ZJIT" {
	local library=$FETCHED/ruby4.0/lib/libruby.so

	strip -o "$SCRATCH/stripped" "$library"
	use_ruby "$FETCHED/ruby4.0/bin/ruby" --zjit
	FILES=("$SCRATCH/stripped:$(realpath "$library")")
	check_chains
}

# ---- PHP ----

# check_php COMMAND...: it has opcache.
check_php() {
	local mode

	use_php "$@"
	check_all
	for mode in tracing function; do
		use_php "$@" "${PHP_JIT[@]}" -d "opcache.jit=$mode"
		check_chains
		check_calls
	done
	[[ -n ${APP_ROOT:-} ]] || "$@" -m | grep -qx zlib || return 0 # conda-forge's earlier builds lack it
	start_mode library
	sample_app_warm 500
	assert_share 99 "$FROM_LIBC$(calling '\{main\}' library squeeze);gzdeflate_\\[j\\];deflate;" ';deflate;' 300
}

@test "PHP 8.0" { check_php "$FETCHED/php8.0/bin/php" -d zend_extension=opcache; }
@test "PHP 8.1" { check_php "$FETCHED/php8.1/bin/php" -d zend_extension=opcache; }
@test "PHP 8.2" { check_php /usr/bin/php; }
@test "PHP 8.5" { check_php "$FETCHED/php8.5/bin/php"; }

@test "PHP 8.4, from Debian 13" {
	APP_ROOT=$FETCHED/trixie-languages
	cp --parents "$SCRIPTS/shop.php" "$APP_ROOT"
	check_php /usr/bin/php8.4 -d zend_extension=opcache
}

# ---- Perl ----

check_perl_with_threads() {
	use_perl "$1"
	check_all
	start_mode threads
	sample_app_warm 1000
	assert_share 99 "${LINE_START}[^;[]*$NATIVE$(calling main::digest)(;[^;]*[^]])+$LEAF" 'MD5' 300
}

@test "Perl 5.32" { check_perl_with_threads "$FETCHED/perl5.32/bin/perl"; }
@test "Perl 5.36" { check_perl_with_threads /usr/bin/perl; }
@test "Perl 5.44" { check_perl_with_threads "$FETCHED/perl5.44/bin/perl"; }

@test "Perl 5.40, from Debian 13" {
	APP_ROOT=$FETCHED/trixie-languages
	cp --parents "$SCRIPTS/shop.pl" "$APP_ROOT"
	check_perl_with_threads /usr/bin/perl
}

@test "Perl 5.36 without threads" {
	use_perl "$FETCHED/perl-unthreaded/bin/perl"
	check_all
}

# ---- Erlang ----

check_erlang() {
	local in_c

	use_erlang "$1"
	check_all
	in_c="${SPLIT[0]}$(calling '-library/0-fun-0-/2' in_c/2)"
	start_mode library
	sample_app_warm 1000
	assert_share 99 "$in_c$(calling multiply/1);erts_" ';erts_(mixed_times|mul_add|int_div_rem)[; ]' 300
	assert_share 99 "$in_c$(calling digest/1);" ';(MD5|md5_)' 20
}

@test "OTP 25, as Debian strips it" { check_erlang /usr/bin; }
@test "OTP 26" { check_erlang "$FETCHED/erlang26/bin"; }
@test "OTP 27" { check_erlang "$FETCHED/erlang27/bin"; }
@test "OTP 28" { check_erlang "$FETCHED/erlang28/bin"; }
@test "OTP 29" { check_erlang "$FETCHED/erlang29/bin"; }

@test "Elixir's functions read as its own stack traces have them" {
	printf '%s\n' 'defmodule Shop.Cart do' 'def total(0), do: 0' 'def total(n), do: rem(n, 7) + total(n - 1)' 'end' \
		'IO.puts("running")' 'Enum.each(Stream.cycle([100]), &Shop.Cart.total/1)' >"$SCRATCH/cart.exs"
	image app "$SCRATCH/cart.exs:/cart.exs"
	start_app env HOME=/tmp LANG=C.UTF-8 elixir /cart.exs
	sample_app_warm 500
	assert_share 97 ';Enum\.each/2 \(enum\.ex\)_\[j\];.*;Shop\.Cart\.total/1 \(cart\.exs\)_\[j\]' 'total/1' 500
}

# ---- LuaJIT ----

check_luajit() {
	use_luajit "$1"
	check_all
	start_mode library
	sample_app_warm 500
	# Which of the inlined functions have a snapshot depends on the version.
	assert_share 99 "$FROM_LIBC$(calling 'main chunk' 'modes\.library')($(calling scan)($(calling search))?)?;[_a-z]*memchr" 'memchr' 500
	use_luajit "$1" -joff
	check_split
	check_chains
	check_calls
}

@test "LuaJIT, as Debian strips OpenResty's" { check_luajit /usr/bin/luajit; }
@test "LuaJIT of 2025" { check_luajit "$FETCHED/luajit/bin/luajit"; }
@test "OpenResty's LuaJIT of 2026" { check_luajit "$FETCHED/luajit-openresty/bin/luajit"; }

# ---- .NET ----

check_dotnet() {
	use_dotnet "$1"
	check_all
	# No method is then called often enough to be compiled again: the framework's stay ReadyToRun.
	use_dotnet "$1" DOTNET_TC_CallCountingDelayMs=ffffff
	check_chains
	use_dotnet "$1" DOTNET_TieredCompilation=0 DOTNET_ReadyToRun=0
	check_chains
}

@test ".NET 8" { check_dotnet dotnet; }
@test ".NET 9" { check_dotnet dotnet9; }
@test ".NET 10" { check_dotnet dotnet10; }

# ---- All of them ----

use() {
	unset FILES HAS_UNWINDER START
	case $1 in
	erlang) use_erlang /usr/bin ;;
	dotnet) use_dotnet dotnet ;;
	*) "use_$1" "/usr/bin/$1" ;;
	esac
}

@test "names outlive a short job in each language" {
	local language

	for language in ruby php perl erlang luajit dotnet; do
		use $language
		check_short_job
	done
}

# set_byte FILE SYMBOL VALUE: in a copy, which takes the file's place in the container.
set_byte() {
	local address

	address=$(nm -D "$1" | awk -v name="$2" '$3 ~ "^" name "(@|$)" { print $1 }')
	cp "$1" "$SCRATCH/edited"
	printf %b "$3" | dd of="$SCRATCH/edited" bs=1 seek=$((16#$address)) conv=notrunc status=none
}

# replace_text FILE OLD NEW: likewise.
replace_text() {
	LC_ALL=C sed "s|$2|$3|g" "$1" >"$SCRATCH/edited"
}

# check_unknown LANGUAGE NAME EDIT FILE ARGUMENT...
check_unknown() {
	use "$1"
	"${@:3}"
	chmod +x "$SCRATCH/edited"
	FILES+=("$SCRATCH/edited:$(realpath "$4")")
	start_mode split
	sample_app folded 700
	assert_none "${SOURCE/./\\.}|Shop\\.Program"
	grep -qE "^ctrprof: $(group_of app): .*$2" "$LOG" || fail "no note names $2:" "$(<"$LOG")"
}

@test "Ruby 2.7 gets native frames and a note" {
	start_app "$FETCHED/ruby2.7/bin/ruby" -e 'puts "running"; $stdout.flush; loop { 1000.times { |n| n * n } }'
	sample_app folded 700
	assert_none '_\[j\]'
	assert_logged "$(group_of app): ctrprof cannot name the methods of this version or build of Ruby"
}

@test "a version that is not known gets native frames, and a note that names its runtime" {
	check_unknown perl Perl set_byte /usr/bin/perl PL_version '\x60'
	check_unknown erlang Erlang replace_text /usr/lib/erlang/erts-*/bin/beam.smp 'current (Erlang/OTP 25' 'current (Erlang/OTP 95'
	check_unknown php PHP replace_text /usr/bin/php 'Powered-By: PHP/8' 'Powered-By: PHP/9'
	check_unknown dotnet '\.NET' replace_text "$FETCHED"/dotnet/lib/dotnet/shared/*/*/libcoreclr.so '(#)Version 8' '(#)Version 7'
	# Two instructions that enter a trace change places.
	check_unknown luajit Lua replace_text /usr/bin/luajit '\x48\x8b\x04\xc1\x48\x8b\x40\x58\x48\x8b\x6c\x24\x10' '\x48\x8b\x04\xc1\x48\x8b\x6c\x24\x10\x48\x8b\x40\x58'
}
