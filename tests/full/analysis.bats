#!/usr/bin/env bats
# The analysis of instructions against real unwind data, which is hidden from it.

load ../lib/helpers.sh
load ../lib/programs.sh

LIB=/usr/lib/x86_64-linux-gnu
FULL=$ROOT/build/full

teardown_file() {
	:
}

@test "over libc, libcrypto, python, perl and a C++ library, as gcc and clang build them" {
	compare_analysis $LIB/{libc.so.6,libcrypto.so.3,libstdc++.so.6} /usr/bin/{python3.11,perl} \
		"$FULL"/clang-{libc/libc.so,libcrypto/libcrypto.so.3,python/python,perl/miniperl} /usr/lib/llvm-14/lib/libclang-cpp.so.14
}
