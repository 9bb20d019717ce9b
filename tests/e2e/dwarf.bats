#!/usr/bin/env bats
# Forms of DWARF that ctrprof prepares for libdw. So this also runs with later releases of that.

load ../lib/helpers.sh

setup_file() {
	containers_begin
}

@test "DWARF that is compressed with zstd, or split, gives inlined calls and lines" {
	local build

	objcopy --compress-debug-sections=zstd "$W/inlined-plain" "$SCRATCH/inlined-zstd"
	readelf --section-details "$SCRATCH/inlined-zstd" | grep -q ZSTD
	image forms "$SCRATCH/inlined-zstd" "$W"/inlined-{split4,split5}{,.dwo}
	profile_start forms folded --lines
	run_and_stay forms 'inlined-zstd 100; inlined-split4 100; inlined-split5 100'
	profile_stop
	container_remove forms
	for build in zstd split4 split5; do
		assert_inlined ";inlined-$build;"
	done
}
