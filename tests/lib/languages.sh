# shellcheck shell=bash
# shellcheck disable=SC2034,SC2059 # FRAME is a format
# The checks of Ruby, PHP, Perl, Erlang, LuaJIT and .NET, which all run the same shop. A use_ function
# chooses one: APP is its command, FRAME the format of a function's pattern, and the rest are patterns.

SCRIPTS=$ROOT/tests/workloads/scripts
FETCHED=$ROOT/build/full
FROM_LIBC='^[^;]*;[^;]*;[^;[]*;__libc_start_main'$NATIVE

# calling NAME...: the pattern of those functions of the shop, each called by the one before.
calling() {
	printf ";$FRAME" "$@"
}

use_ruby() {
	local main spin block='block \(2 levels\) in'

	APP=("$@" "$SCRIPTS/shop.rb") SOURCE=shop.rb FRAME='%s \\(shop\\.rb\\)_\\[j\\]'
	main=$FROM_LIBC$(calling '<main>')
	spin="$(calling Object#spin)(;[^;(]*)*"
	SPLIT=("$main$(calling Object#split)" Object#{order,half,third,fifth,spin})
	CHAINS="$main$(calling Object#chains)("
	CHAINS+="$(calling 'Shop::Cart\.build' Shop::Cart#total);Integer#upto_\\[j\\]$(calling 'block in Shop::Cart#total')"
	CHAINS+=";Enumerable#each_entry_\\[j\\];Array#each[^;]*$(calling "$block Shop::Cart#total" Shop::Priced#größe_計算)"
	CHAINS+="|($(calling Object#recurse)){150}|$(calling Object#nameless run)|;Object#long_method \\(long\\.rb\\)_\\[j\\]"
	CHAINS+="|$(calling Object#through_extension);StringIO#each_line_\\[j\\];[^;]*[^]]$NATIVE$(calling 'block in Object#through_extension')"
	CHAINS+=")$spin$LEAF|^[^;]*;[^;]*;[^;[]*$(calling 'block in Object#chains' Object#in_fiber)$spin$LEAF"
	CALLS="$main$(calling Object#calls)($(calling Object#price)($(calling Object#tax))?|$(calling Object#discount)($(calling Object#rebate))?)?(;[^;(]*)*$LEAF"
	WAIT="$main$(calling Object#wait Object#nap);Kernel#sleep_"
	TENANT='%s;Object#%s [^;]*;run%d \\(tenant%d\\.rb\\)'
}

use_php() {
	local main spin

	APP=("$@" "$SCRIPTS/shop.php") SOURCE=shop.php FRAME='%s \\(shop\\.php\\)_\\[j\\]'
	main=$FROM_LIBC$(calling '\{main\}')
	spin=$(calling spin)$NATIVE$LEAF
	SPLIT=("$main$(calling split)" order half third fifth spin)
	CHAINS="$main$(calling chains)($(calling Cart::build 'Cart->größe_計算')|($(calling recurse)){150}"
	CHAINS+="|$(calling throughBuiltin);usort_\\[j\\]$(calling compare)|$(calling withClosure '\{closure[^;]*\}')"
	CHAINS+="|;Generator->next_\\[j\\]$(calling numbers)|$(calling evaluated);\\{main\\} [^;]*eval[^;]*"
	CHAINS+=")$spin|^[^;]*;[^;]*;[^;[]*$(calling inFiber)$spin"
	CALLS="$main$(calling calls)($(calling price)($(calling tax))?|$(calling discount)($(calling rebate))?)?$NATIVE$LEAF"
	WAIT="$main$(calling wait nap);usleep_"
}

use_perl() {
	local main

	APP=("$@" "$SCRIPTS/shop.pl") SOURCE=shop.pl FRAME='%s \\(shop\\.pl\\)_\\[j\\]'
	main=$FROM_LIBC$(calling '\(main\)')
	SPLIT=("$main$(calling main::split_up)" main::{order,half,third,fifth,spin})
	CHAINS="$main$(calling main::chains)($(calling Shop::Cart::größe Shop::Cart::計算)|($(calling main::recurse)){150}"
	CHAINS+="|$(calling main::evaluated '\(eval\)');\\(eval\\) \\(eval\\)_\\[j\\]|$(calling main::sorted main::compare)"
	CHAINS+="|$(calling main::through_xs);[^;]*[^]]$NATIVE$(calling main::__ANON__))$(calling main::spin)$NATIVE$LEAF"
	CALLS="$main$(calling main::calls)($(calling main::price)($(calling main::tax))?|$(calling main::discount)($(calling main::rebate))?)?$NATIVE$LEAF"
	WAIT="$main$(calling main::waiting main::nap)"
	TENANT='%s;main::%s [^;]*;run%d \\(tenant%d\\.pl\\)'
}

# use_erlang DIRECTORY: that has erl and erlc.
use_erlang() {
	local main

	"$1/erlc" +warnings_as_errors -o "$SCRATCH" "$SCRIPTS/shop.erl"
	APP=("$1/erl" -noshell -s shop) SOURCE=shop.erl FRAME='shop:%s \\(shop\\.erl\\)_\\[j\\]'
	FILES=("$SCRATCH/shop.beam:/shop.beam")
	main="^[^;]*;[^;]*(;init:[^;]*)+$(calling loop/1)"
	START=$main
	SPLIT=("$main" order/0 half/1 third/1 fifth/1 spin/1)
	CHAINS="$main$(calling all_in_turn/0)($(calling größe_計算/0)|($(calling recurse/1)){150}|$(calling caught/0)"
	CHAINS+="|$(calling folded/0);lists:foldl/3 \\(lists\\.erl\\)_\\[j\\]$(calling '-folded/0-fun-0-/2'))$(calling spin/1)$NATIVE$LEAF"
	CALLS="$main($(calling total/0)($(calling price/1)($(calling tax/1))?|$(calling discount/2)($(calling rebate/1))?)?)?$NATIVE$LEAF"
	WAIT="$main$(calling nap/0);"
	TENANT='%s;shop:%s/1 [^;]*;tenant%d:run/0 \\(tenant%d\\.erl\\)'
}

use_luajit() {
	local main

	APP=("$@" "$SCRIPTS/shop.lua") SOURCE=shop.lua FRAME='%s \\(shop\\.lua\\)_\\[j\\]'
	main=$FROM_LIBC$(calling 'main chunk')
	SPLIT=("$main$(calling 'modes\.split')" order half third fifth spin)
	CHAINS="$main$(calling 'modes\.chains')($(calling Cart:total)|($(calling recurse)){150}|$(calling protected with_arguments)"
	CHAINS+="|$(calling look_up missing)|$(calling in_coroutine)"
	CHAINS+="|$(calling through_c);[^;]*[^]]$NATIVE$(calling "function <$(line_of scripts/shop.lua 'the comparison')>"))$(calling spin)$NATIVE$LEAF"
	CALLS="$main$(calling 'modes\.calls')($(calling price)($(calling tax))?|$(calling discount)($(calling rebate))?)?$NATIVE$LEAF"
	WAIT="$main$(calling 'modes\.wait')($(calling nap))?;usleep;"
}

# compile_dotnet NAME [REFERENCE...]: leaves an assembly in $SCRATCH, which any later runtime runs too.
compile_dotnet() {
	local sdk=$FETCHED/dotnet/lib/dotnet references=("${@:2}")

	(($# > 1)) || references=("$sdk"/packs/Microsoft.NETCore.App.Ref/*/ref/*/*.dll)
	DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1 DOTNET_EnableDiagnostics=0 "$sdk/dotnet" "$sdk"/sdk/*/Roslyn/bincore/csc.dll -nologo -warnaserror \
		-optimize -debug:portable "-out:$SCRATCH/$1.dll" "${references[@]/#/-r:}" "$SCRIPTS/$1.cs"
	printf '{"runtimeOptions": {"rollForward": "LatestMajor", "framework": {"name": "Microsoft.%s.App", "version": "8.0.0"}}}' \
		"${FRAMEWORK:-NETCore}" >"$SCRATCH/$1.runtimeconfig.json"
	FILES=("$SCRATCH/$1.dll:/$1.dll" "$SCRATCH/$1.pdb:/$1.pdb" "$SCRATCH/$1.runtimeconfig.json:/$1.runtimeconfig.json")
}

# use_dotnet DIRECTORY [VARIABLE=VALUE...]: one in build/full.
use_dotnet() {
	local main framework='(;System\.[^;]*)'

	compile_dotnet Shop
	APP=(env DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1 DOTNET_EnableDiagnostics=0 "${@:2}" "$FETCHED/$1/lib/dotnet/dotnet" /Shop.dll)
	SOURCE=Shop.cs FRAME='Shop\\.Program\\.%s_\\[j\\]' HAS_UNWINDER=
	main="$FROM_LIBC;coreclr_execute_assembly$NATIVE$(calling Main Forever)"
	SPLIT=("$main" Order Half Third Fifth Spin)
	# shellcheck disable=SC2016 # a generic type's name
	CHAINS="$main$(calling Chains)("';Shop\.Cart`1\.Line\.Größe_計算_\[j\]'"|($(calling Recurse)){150}|;Emitted_\\[j\\]"
	CHAINS+="|$(calling Sorted)$framework*;System\\.Collections\\.Generic\\.[^;]*Sort[^;]*$(calling Compare)"
	CHAINS+="|$(calling FetchPrice)$framework*$(calling FetchPrice))$(calling Spin)$NATIVE$LEAF"
	CALLS="$main($(calling Calls)(;Shop\\.(Book|Pen)\\.Price_\\[j\\])?)?(;\\[jit\\]_\\[j\\])?$NATIVE$LEAF"
	WAIT="$main$(calling Nap)$framework*"
}

start_mode() {
	end_app
	image app "${FILES[@]}"
	start_app "${APP[@]}" "$1"
}

# at_line FUNCTION MARK: the pattern of that function, at a line of the shop that has the mark.
at_line() {
	local pattern

	pattern=$(calling "$1")
	pattern=${pattern%_\\\[j\\\]}
	echo "${pattern% \\(*} \\(${SOURCE/./\\.}:($(grep -nF -- "$2" "$SCRIPTS/$SOURCE" | cut -d : -f 1 | paste -sd '|'))\\)_\\[j\\]"
}

# In a recording, with lines.
check_split() {
	local order spin

	order=${SPLIT[0]}$(calling "${SPLIT[1]}")
	spin=$(calling "${SPLIT[5]}")
	start_mode split
	sample_app record 1700 -F 4999
	unfold
	assert_split "$(calling "${SPLIT[1]}")" "$order$(calling "${SPLIT[2]}")$spin" "$order$(calling "${SPLIT[3]}")$spin" "$order$(calling "${SPLIT[4]}")$spin"
	unfold --lines
	assert_share 99 "$(at_line "${SPLIT[2]}" "half's call");" "${SPLIT[2]} .*${SPLIT[5]} " 1000
	assert_share 95 "$(at_line "${SPLIT[5]}" 'the hot loop')" "${SPLIT[5]}[ _]" 1000
}

# The pattern of all samples but those of the runtime's other threads.
own_samples() {
	echo "${SOURCE%.*}\\.|\\[truncated\\]|__libc_start_main"
}

check_chains() {
	local own

	own=$(own_samples)
	start_mode chains
	sample_app_warm 500
	report "${APP[*]##*/}: $(samples "$CHAINS") of $(samples "$own") chains right"
	assert_share 97 "$CHAINS" "$own" "$(samples_needed 99 97)"
}

# No sample that lands as a frame is made or left may show a function in the wrong place.
check_calls() {
	start_mode calls
	sample_app_warm 1000
	assert_share 99 "${START:-$FROM_LIBC}" "$(own_samples)" 2000
	assert_share 99.9 "$CALLS" "${SOURCE%.*}\\.[^;]*;.*${SOURCE%.*}\\." 2000
}

check_wait() {
	start_mode wait
	profile_start app folded --off-cpu
	sleep 1
	profile_stop
	assert_some "$WAIT.*\\[sleep\\]" 500000
}

# Functions are discarded, and others take their addresses.
check_churn() {
	local digit known=none callers=(even odd)

	for digit in {0..7}; do
		printf -v known "$TENANT" "$known|" "${callers[digit % 2]}" "$digit" "$digit"
	done
	start_mode churn
	sample_app_warm 1000
	assert_share 100 "${known//run/(Kernel#send[^;]*;)?run}" '(even|odd)[ /].*run[0-9/]' 300
}

# Its container is removed before the profile is written, and before some names could be read.
check_short_job() {
	image job "${FILES[@]}"
	profile_start job folded
	BASE=/ container_run job timeout -s KILL 1.2 "${APP[@]}" split >/dev/null || (($? == 137))
	container_remove job
	profile_stop
	assert_share 97 "$(calling "${SPLIT[1]}" "(${SPLIT[2]}|${SPLIT[3]}|${SPLIT[4]})" "${SPLIT[5]}")" "${SPLIT[5]}[ _]" 300
}
