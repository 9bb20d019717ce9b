#!/usr/bin/env bats
# Stripped programs from every Go version that ctrprof knows.

load ../lib/helpers.sh

setup_file() {
	containers_begin
}

check_version() {
	local go=$ROOT/build/full/go$1/go build built=$ROOT/build/full/built-$1

	GOROOT=$go make -s -C "$ROOT" GO="$go/bin/go" O="$built" "$built"/workloads/gopher{,-pie,-cgo,-cgopie,-debug} >/dev/null
	for build in gopher gopher-pie gopher-cgo gopher-cgopie; do
		check_gopher "$built/workloads/$build"
	done
	check_go_lines "$built/workloads/gopher"
	GOROOT=$go GO=$go/bin/go run -0 python3 "$ROOT/tests/oracles/compare_names.py" "$ROOT/build/tests/oracles/names" 10000 "$built/workloads/gopher" - "$built/workloads/gopher-debug"
	report "$output"
}

@test "Go 1.18" { check_version 1.18; }
@test "Go 1.19" { check_version 1.19; }
@test "Go 1.20" { check_version 1.20; }
@test "Go 1.21" { check_version 1.21; }
@test "Go 1.22" { check_version 1.22; }
@test "Go 1.23" { check_version 1.23; }
@test "Go 1.24" { check_version 1.24; }
@test "Go 1.25" { check_version 1.25; }
@test "Go 1.26" { check_version 1.26; }
@test "Go 1.27" { check_version 1.27; }
