#!/usr/bin/env bats
# Native stacks through the code of runtimes that Debian 12 lacks.

load ../lib/helpers.sh
load ../lib/programs.sh

FULL=$ROOT/build/full
SCRIPTS=$ROOT/tests/workloads/scripts

setup_file() {
	containers_begin
	export BASE=/
}

@test ".NET's small optimized method keeps no frame, and no caller is skipped" {
	local home=$FULL/dotnet/lib/dotnet

	export DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1
	"$home/dotnet" "$home"/sdk/*/Roslyn/bincore/csc.dll -nologo -optimize "-out:$SCRATCH/Chain.dll" \
		"-r:$(echo "$home"/packs/Microsoft.NETCore.App.Ref/*/ref/*/System.Runtime.dll)" "$SCRIPTS/Chain.cs"
	echo '{"runtimeOptions": {"framework": {"name": "Microsoft.NETCore.App", "version": "8.0.0"}}}' >"$SCRATCH/config"
	image dotnet "$SCRATCH/Chain.dll:/Chain.dll" "$SCRATCH/config:/Chain.runtimeconfig.json"
	export BINARIES=$home
	measure dotnet env DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1 DOTNET_TieredCompilation=0 "$home/dotnet" /Chain.dll
	assert_complete 99.5 'Chain\.Leaf' 1000
	assert_share 99.5 ';coreclr_execute_assembly;.*Chain\.Main[^;]*;[^;]*Chain\.Outer[^;]*;[^;]*Chain\.Middle[^;]*;[^;]*Chain\.Leaf' 'Chain\.Leaf' 1000
}

@test "CPython's own JIT leaves its stacks as they are without it" {
	local python=$FULL/python3.14/bin/python3.14

	PYTHON_JIT=1 "$python" -c 'import sys; assert sys._jit.is_enabled()'
	measure sorter env PYTHON_JIT=1 "$python" "$SCRIPTS/sorter.py"
	assert_share 99 ';_start;.*;sort_rows [^;]*;.*;qsort.*;compare [^;]*;weigh ' ';weigh ' 1500
	assert_none '\[jit\]' ';weigh '
}

@test "OCaml 5 is complete across its switches of stack" {
	local home=$FULL/ocaml lib=$FULL/ocaml/usr/lib/x86_64-linux-gnu

	cp "$SCRIPTS/shop.ml" "$SCRATCH/"
	# Its runtime was built against a later C library, which has this name.
	gcc -O2 -c -o "$SCRATCH/later.o" -x c - <<<'long strtol(); long __isoc23_strtol(char *s, char **e, int b) { return strtol(s, e, b); }'
	"$lib/ld-linux-x86-64.so.2" --library-path "$lib" "$home/usr/bin/ocamlopt.opt" -nostdlib -I "$(echo "$lib"/ocaml/5*)" \
		-o "$SCRATCH/shop.bin" "$SCRATCH/later.o" "$SCRATCH/shop.ml"
	image shop "$SCRATCH/shop.bin:/usr/bin/shop"
	# A deferred sample has a copy of one stack only, so a first run loads the tables.
	measure shop sh -c 'ln -s /usr/bin/shop /tmp/warming && /tmp/warming && shop'
	check_complete 99.5 ';shop;'
	assert_share 98 "${MAIN}.*;caml_start_program;.*checkout[^;]*;[^;]*label.*;caml_c_call;caml_format_int" ';shop;.*;caml_format_int' 200
}
