#!/usr/bin/env bats
# Binaries that are built oddly, damaged, or missed. None of this depends on the kernel.

load ../lib/helpers.sh

setup_file() {
	containers_begin
}

@test "every linker, kind of executable and C library gives the same stack" {
	local variant variants=(bfd gold lld mold nopie static staticpie debugframe fp musl muslstatic)

	image linkers "${variants[@]/#/$W/job-}" /lib/ld-musl-x86_64.so.1:/lib/ld-musl-x86_64.so.1
	profile_start linkers folded
	container_run linkers sh -c "for v in ${variants[*]}; do job-\$v 200; done"
	profile_stop
	for variant in "${variants[@]}"; do
		assert_share 100 ";main;outer;leaf[; ]" ";job-$variant;.*;leaf[; ]" 100
		ENTRY=$([[ $variant != musl* ]] || echo main) assert_complete 100 ";job-$variant;.*;leaf[; ]"
	done
}

@test "a stripped library's hidden function is its file and start, never its neighbour's name" {
	local start

	start=$(nm "$W/library.so" | awk '$3 == "library_hidden" { sub(/^0+/, "", $1); print $1 }')
	image stripped "$W/work" "$W/library-stripped.so:/lib/lib.so"
	profile_start stripped folded
	container_run stripped work load 300 /lib/lib.so
	profile_stop
	assert_share 90 ";load;library_entry;lib\.so\+0x${start}[; ]" ';library_entry' 200
	assert_none library_neighbour
}

@test "a binary that is truncated after its code, or has garbage for sections, neither hangs nor crashes anything" {
	local bin=$SCRATCH/damaged/layer/bin offset

	image damaged "$W/job-109:/bin/cut" "$W/job-110:/bin/garbage"
	offset=$(readelf -h "$bin/cut" | awk '/Start of section headers/ { print $5 }')
	truncate -s $((offset - 700)) "$bin/cut"
	head -c 1900 /bin/busybox | tail -c 1800 | dd of="$bin/garbage" bs=1 seek=$((offset + 64)) conv=notrunc status=none
	profile_start damaged folded
	container_run damaged sh -c '/bin/cut 200; /bin/garbage 200'
	profile_stop
	# The loader's own headers still lead to the unwind data.
	assert_share 95 ';cut;cut\+0x[0-9a-f]+;.*;cut\+0x' ';cut;.*cut\+0x' 100
	assert_some ';garbage;.*garbage\+0x' 100
	assert_accounted
}

@test "a FIFO or a symlink out of the root where a debug file should be is not read" {
	local layer=$SCRATCH/traps/layer id

	cp "$W/job-debug" "$SCRATCH/secret.debug"
	strip -o "$SCRATCH/bare" "$W/job-debug"
	objcopy --add-gnu-debuglink="$SCRATCH/secret.debug" "$SCRATCH/bare"
	id=$(readelf -n "$SCRATCH/bare" | awk '/Build ID/ { print $3 }')
	image traps "$SCRATCH/bare"
	mkdir -p "$layer/usr/lib/debug/.build-id/${id:0:2}" "$layer/bin/.debug"
	mkfifo "$layer/usr/lib/debug/.build-id/${id:0:2}/${id:2}.debug"
	ln -s "$SCRATCH/secret.debug" "$layer/bin/secret.debug"
	ln -s "../../../../../../..$SCRATCH/secret.debug" "$layer/bin/.debug/secret.debug"
	profile_start traps folded
	container_run traps bare 200
	profile_stop
	assert_some ';bare;.*bare\+0x' 100
	assert_none ';outer'
}

# bats test_tags=full
@test "a file that was missed once is read when another container maps it" {
	local shared=$SCRATCH/base/bin/job-112

	cp "$W/job-112" "$shared"
	profile_start missed folded --tune ring-kib=32768
	kill -STOP "$PROFILER"
	container_run missed job-112 100
	container_remove missed
	kill -CONT "$PROFILER"
	container_start again job-112 600000
	wait_for_cpu 5000 again
	profile_stop
	container_remove again
	assert_some "^$(group_of again);job-112;_start;.*;leaf_112[; ]" 500
}

# bats test_tags=full
@test "with no section headers, a build id still finds the debug file, and Go and Python have their frames" {
	local file

	split_job bare
	cp "$W/gopher" /usr/bin/python3.11 "$SCRATCH/"
	for file in bare.bin gopher python3.11; do
		llvm-objcopy --strip-sections "$SCRATCH/$file"
	done
	check_go_lines "$SCRATCH/gopher"
	printf '%s\n' 'import time' 'def spin(): sum(range(9999))' 'while time.process_time() < 0.3: spin()' >"$SCRATCH/spin.py"
	image headerless "$SCRATCH/spin.py:/spin.py" "$SCRATCH/bare.bin:/bare" "$SCRATCH/bare.debug:/usr/lib/debug/$ID_PATH" "$SCRATCH/python3.11:/usr/bin/python3.11"
	BASE=/ profile_run headerless sh -c '/bare 100; /usr/bin/python3.11 -I /spin.py'
	assert_some ';bare;.*;main;outer;leaf_bare[; ]' 50
	assert_some ';python3\.11;.*;spin \(spin\.py\)_\[j\]' 50
}
