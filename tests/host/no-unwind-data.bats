#!/usr/bin/env bats
# shellcheck disable=SC2016 # the containers' shells expand these
# Debian's programs and libraries that lack unwind data, or have it in unusual forms.

load ../lib/helpers.sh
load ../lib/programs.sh

setup_file() {
	containers_begin
	export BASE=/
}

LIBC='([^;]*;)+'

# check_shapes PROGRAM: those of tests/workloads/stacks.c that lead through its C library.
check_shapes() {
	local shape

	image "$1" "$W/$1:/usr/bin/$1"
	measure "$1" "$1" 200 in_qsort in_thread in_signal on_altstack in_kernel realigned jit_anonymous
	need 10 ';compare[; ]'
	assert_share 100 "${MAIN}in_qsort;${LIBC}compare[; ]" ';compare[; ]' 10
	assert_share 100 ";in_thread;[^[]${LIBC}thread_entry;burn;leaf[; ]" ';in_thread;.*;leaf[; ]' 100
	assert_share 100 "${MAIN}in_kernel;" ';in_kernel;.*_\[k\]' 20
	for shape in in_signal on_altstack realigned jit_anonymous; do
		assert_share 100 "$MAIN$shape;(.*;)?burn;leaf[; ]" "^[^;]*;$shape;.*;leaf[; ]" 100
	done
}

@test "a musl program is complete in its C library, in callbacks, signal handlers and threads" {
	check_shapes stacks-musl
	assert_complete 100 ';in_qsort;' 100
}

@test "a 32-bit program is complete in the same places" {
	check_shapes stacks-32
}

@test "a 32-bit vDSO is read although the thread that was sampled in it has ended" {
	image lender "$W/stacks-32:/usr/bin/stacks-32"
	mkfifo "$SCRATCH/lender/layer/go"
	container_start lender sh -c 'read -r _ </go; exec stacks-32 50 outlive_thread'
	profile_start lender folded
	kill -STOP "$PROFILER"
	echo >"$SCRATCH/lender/rootfs/go"
	eventually grep -q ^ready "$SCRATCH/lender/log"
	kill -CONT "$PROFILER"
	profile_stop
	container_remove lender
	assert_some ';enter_kernel;in_kernel;.*__kernel_vsyscall' 5
}

# bats test_tags=full
@test "both sides of musl's clone are complete" {
	image clone "$W/stacks-musl:/usr/bin/stacks-musl"
	measure clone stacks-musl 1000 in_clone
	need 5 ';in_clone;.*ret_from_fork'
	need 1000 ';in_clone;'
	without_kernel_cuts assert_none '\[truncated\]' ';in_clone;'
}

@test "busybox's awk is 98% complete" {
	measure awk busybox awk 'BEGIN { for (i = 0; i < 1e5; i++) { s = sprintf("%d", i); gsub(/1/, "x", s); a[i % 1000] = s } }'
	check_complete 98 ';busybox;'
}

# bats test_tags=full
@test "busybox's sh is 98% complete" {
	measure sh busybox sh -c 'f() { case $1 in *77) x=$(echo $1);; *) x=${1#1};; esac; };
		i=0; while [ $i -lt 100000 ]; do i=$((i + 1)); f $i; done'
	check_complete 98 ';busybox;'
}

@test "OpenSSL's AES-GCM is under its caller" {
	image seal "$W/seal:/usr/bin/seal"
	measure seal seal aes-128-gcm 800
	need 700 ';libcrypto'
	assert_share 98 "${MAIN}(seal_record;)?EVP_" ';libcrypto' 700
	assert_some "${MAIN}seal_record;EVP_EncryptUpdate;" 500
}

# bats test_tags=full
@test "openssl speed is 98% complete for each common cipher, digest and key" {
	local name

	for name in aes-128-{gcm,ctr,xts} aes-256-cbc chacha20-poly1305 sha{1,256,512,3-256} md5; do
		measure "$name" /usr/bin/openssl speed -seconds 1 -bytes 16384 -evp "$name"
		check_complete 98 ';openssl;'
	done
	for name in rsa{2048,4096} ecdsap256 ecdhx25519; do
		measure "$name" /usr/bin/openssl speed -seconds 1 "$name"
		check_complete 98 ';openssl;'
	done
}

# bats test_tags=full
@test "GMP's assembly is under its C caller" {
	gcc -O2 -fno-optimize-sibling-calls -o "$SCRATCH/power.bin" "$ROOT/tests/workloads/power.c" -lgmp
	image power "$SCRATCH/power.bin:/usr/bin/power"
	measure power power 2000
	check_complete 98 ';power;'
	assert_share 98 "${MAIN}sign_token;__gmpz_powm;__gmpn_powm;" ';__gmpn_(redc|sqr|mul)' 1000
}

# bats test_tags=full
@test "x264 is 98% complete" {
	measure x264 x264 --quiet --threads 2 --frames 60 --input-res 640x360 --demuxer raw -o /tmp/out.264 /usr/lib/x86_64-linux-gnu/libLLVM-14.so.1
	check_complete 98 ';x264;'
	assert_share 98 ';x264;(clone3?;start_thread|libc[^;]*|[^;]*;__libc_start_main);' ';libx264' 700
}

# bats test_tags=full
@test "a PostgreSQL query under its JIT is 98% complete, with the generated code under the executor" {
	local query='select sum(a * b % 7 + case when a > b then a - b else b / (a + 1) end) from generate_series(1, 3000) a, generate_series(1, 3000) b'

	measure postgres setpriv --reuid postgres --regid postgres --clear-groups sh -ec "PATH=/usr/lib/postgresql/15/bin:\$PATH;
		initdb --no-sync /tmp/data; for i in 1 2 3; do echo '$query'; done |
		postgres --single -D /tmp/data -c jit_above_cost=0 -c jit_optimize_above_cost=0 -c jit_inline_above_cost=0"
	need 300 ';postgres;.*\[jit\]'
	check_complete 98 ';postgres;'
	assert_share 98 ';_start;.*;standard_ExecutorRun;.*\[jit\]' ';postgres;.*\[jit\]' 300
}
