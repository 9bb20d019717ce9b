#!/usr/bin/env bats
# shellcheck disable=SC2016 # the containers' shells and Perl expand these
# Debian's own stripped programs, each in a container whose lowest layer is this machine's root.

load ../lib/helpers.sh
load ../lib/programs.sh

setup_file() {
	containers_begin
	export BASE=/
}

@test "perl is 99.5% complete" {
	measure perl perl -e 'while ((times)[0] < 2) { my %h = map { $_ => sprintf "%f", sin } 1 .. 1000;
		my @s = sort { $h{$a} cmp $h{$b} } keys %h; "@s" =~ s/(\d)\1/$1/gr }'
	check_complete 99.5 ';perl;'
	need 100 ';_start;.*;\(main\) \(-e\)_\[j\];Perl_regexec_flags'
}

@test "python3.11 is 99.5% complete" {
	measure python /usr/bin/python3.11 -c 'import hashlib, itertools, json, re, time, zlib;
		[hashlib.sha256(zlib.compress(re.sub("1+", lambda m: m[0] * 2, json.dumps(sorted(range(999), key=str))).encode()))
		for _ in itertools.takewhile(lambda _: time.process_time() < 2, itertools.count())]'
	check_complete 99.5 ';python3.11;'
	need 100 ';_start;.*;<module> \(<string>\)_\[j\];.*;deflate'
}

# bats test_tags=full
@test "redis-server under redis-benchmark is 99.5% complete" {
	measure redis sh -ec 'redis-server --bind 127.0.0.1 --save "" --dir /tmp & until redis-cli ping; do sleep 0.1; done;
		redis-benchmark -n 80000 -t set,get,lpush,zadd,lrange_100; redis-cli eval "for i = 1, 1e7 do end" 0; redis-cli shutdown'
	check_complete 99.5 ';redis-server;'
	need 50 ';main;aeMain;.*;processCommand;'
}

@test "nginx under wrk is 99.5% complete" {
	echo 'pid /tmp/pid; error_log stderr; events {} http { access_log off; gzip on; gzip_types *;
		server { listen 127.0.0.1:8080; root /usr/share/common-licenses; } }' >"$SCRATCH/nginx.conf"
	image nginx "$SCRATCH/nginx.conf:/nginx.conf"
	measure nginx sh -ec 'nginx -c /nginx.conf; wrk -t1 -c8 -d2 http://127.0.0.1:8080/BSD;
		wrk -t1 -c8 -d1 -H "Accept-Encoding: gzip" http://127.0.0.1:8080/GPL-3'
	check_complete 99.5 ';nginx;'
	need 100 ';main;ngx_master_process_cycle;.*;ngx_http_core_run_phases;'
}

# bats test_tags=full
@test "threaded xz is 99.5% complete" {
	measure xz sh -c 'xz -T2 --block-size=1M -c /usr/bin/python3.11 >/dev/null'
	check_complete 99.5 ';xz;'
	need 500 ';xz;(clone3?|libc[^;]*);[^;]*;liblzma'
}

# bats test_tags=full
@test "stripped Go programs, PIE and cgo too, are 99.5% complete and 99% named" {
	local build

	for build in gopher gopher-pie gopher-cgo gopher-cgopie; do
		check_gopher "$W/$build"
	done
}

# bats test_tags=full
@test "a parallel make of this project is 98% complete from a cold start" {
	mkdir -p "$SCRATCH/make/layer/project"
	cp -r "$ROOT"/{Makefile,bpf,deploy,src,tests,vmlinux} "$SCRATCH/make/layer/project/"
	image make
	measure make make -C /project -j4 CFLAGS=-O1
	export BINARIES=/usr/lib/gcc/x86_64-linux-gnu/12:/usr/lib/llvm-14/bin
	check_complete 98 . 5000
	MOST_RUNS=2 need 200 ';clang;'
	report "clang: $(samples '\[truncated\]' ';clang;') of $(samples ';clang;') truncated"
	assert_complete 98 ';clang;' 200
	assert_some ';clang;_start;.*;main;.*llvm::' 100
}
