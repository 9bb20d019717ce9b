#!/usr/bin/env bats
# Real programs in Ruby, PHP, Perl, Erlang, Lua and C#, each against its language's usual profiler.

load ../lib/helpers.sh
load ../lib/shop.sh
load ../lib/languages.sh

URL='http://127.0.0.1:8080/items/7?q=ink'
SHARED=app/upper/tmp # the container's /tmp, under $SCRATCH

setup_file() {
	containers_begin
}

teardown() {
	end_app
}

in_app() {
	nsenter --net --target "$(pid_of app)" "$@"
}

# start_server COMMAND...: returns once it answers.
start_server() {
	BASE=/ container_start app "$@"
	eventually in_app curl --silent --fail --output /dev/null "$URL"
}

# load_server SECONDS [CONNECTIONS]
load_server() {
	load_app wrk --threads 1 --connections "${2:-4}" --duration "$1" "$URL"
}

# nginx_with HTTP-DIRECTIVES SERVER-DIRECTIVES [MAIN-DIRECTIVES]: puts /nginx.conf in the image.
nginx_with() {
	echo "${3:-} daemon off; user root; pid /tmp/nginx.pid; error_log stderr; events {}
		http { access_log off; $1 server { listen 127.0.0.1:8080; $2 } }" >"$SCRATCH/nginx.conf"
	image app "$SCRATCH/nginx.conf:/nginx.conf"
}

# beside_perf SUFFIX COMMAND...: both profilers sample while it runs. perf follows frame pointers.
beside_perf() {
	local perf

	until_test_ends perf record --quiet --call-graph fp --freq 997 --event cpu-clock --all-cpus --cgroup "${PARENT#/}/$(id_of app)" \
		--no-buildid-cache --output "$SCRATCH/perf.data" &
	perf=$!
	profile_start app folded
	"${@:2}"
	profile_stop
	kill -INT $perf
	wait $perf || (($? == 130))
	perf script --input "$SCRATCH/perf.data" --fields ip,sym >"$SCRATCH/oracle.$1" 2>/dev/null
}

@test "Puma with a Rack application agrees with rbspy" {
	local rbspy

	start_server /usr/bin/puma --threads 1:1 --environment production --bind tcp://127.0.0.1:8080 "$SCRIPTS/store.ru"
	# If it had to wait for Puma's CPU, it would sample where Puma's time slices end.
	until_test_ends chrt --fifo 1 "$FETCHED/rbspy/bin/rbspy" record --pid "$(pid_of app)" --on-cpu --rate 300 --duration 20 --silent --format collapsed \
		--file "$SCRATCH/oracle.rbspy" --raw-file "$SCRATCH/raw.gz" 2>/dev/null &
	rbspy=$!
	profile_start app folded
	load_server 21 1
	profile_stop
	wait $rbspy
	assert_some 'Puma::Request#handle_request .*;REXML::Document#initialize ' 1000
	assert_agrees "$SCRATCH/oracle.rbspy"
}

@test "nginx with php-fpm and Twig agrees with Excimer, with opcache and with functions that each request frees" {
	local opcache

	for opcache in 1 0; do
		nginx_with '' "location / { fastcgi_pass 127.0.0.1:9000; fastcgi_param REQUEST_METHOD GET;
			fastcgi_param QUERY_STRING \$args; fastcgi_param SCRIPT_FILENAME $SCRIPTS/store.php; }"
		printf '%s\n' '[global]' 'error_log = /tmp/log' '[www]' 'user = root' 'listen = 127.0.0.1:9000' \
			'pm = static' 'pm.max_children = 2' 'pm.max_requests = 100' >"$SCRATCH/app/layer/fpm.conf"
		start_server sh -c "php-fpm8.2 --allow-to-run-as-root -d opcache.enable=$opcache --fpm-config /fpm.conf && exec nginx -c /nginx.conf"
		profile_start app folded
		load_server 15 1
		profile_stop
		assert_some ';php-fpm[^;]*;.*\{main\} \(store\.php\)_\[j\];Twig\\Environment->render \(Environment\.php\)' 5000
		cp "$SCRATCH/$SHARED/excimer.txt" "$SCRATCH/oracle.excimer"
		assert_agrees "$SCRATCH/oracle.excimer"
		end_app
	done
}

@test "pod2man agrees with NYTProf" {
	profile_start app folded
	BASE=/ container_run app sh -c 'for n in 1 2 3 4 5 6; do cat /usr/share/perl/5.36/[A-Z]*/*.pm; done >/tmp/all.pod;
		NYTPROF=file=/tmp/nytprof.out:stmts=0:slowops=0:calls=0 perl -d:NYTProf /usr/bin/pod2man --errors=none /tmp/all.pod /tmp/all.man'
	profile_stop
	perl "$ROOT/tests/oracles/nytprof.pl" "$SCRATCH/$SHARED/nytprof.out" >"$SCRATCH/oracle.nytprof"
	assert_some ';Pod::Man::parse_from_file \(Man\.pm\).*;Pod::Simple::BlackBox::parse_lines ' 1000
	assert_agrees "$SCRATCH/oracle.nytprof"
}

@test "RabbitMQ agrees with perf and +JPperf" {
	BASE=/ container_start app env HOME=/tmp RABBITMQ_{MNESIA,LOG}_BASE=/tmp/rabbit RABBITMQ_NODENAME=rabbit@localhost \
		RABBITMQ_NODE_IP_ADDRESS=127.0.0.1 ERL_EPMD_ADDRESS=127.0.0.1 'RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS=+JPperf true' \
		/usr/lib/rabbitmq/bin/rabbitmq-server
	eventually grep -q 'Starting broker.*completed' "$SCRATCH/app/log"
	beside_perf erlang load_app /usr/bin/python3 "$SCRIPTS/publish.py" 20
	assert_some ';rabbit_channel:handle_cast/2 \(rabbit_channel\.erl\)' 300
	ENTRY='proc_lib:[^;]*|erts_schedule' assert_agrees "$SCRATCH/oracle.erlang"
}

@test "nginx's Lua module with dkjson agrees with LuaJIT's profiler, and with no sources a function has its line for a name" {
	local handler server=

	for handler in items start stop; do
		server+="location /$handler { content_by_lua_block { require('store').$handler() } } "
	done
	nginx_with "lua_package_path '/?.lua;;';" "$server" \
		"$(printf 'load_module /usr/lib/nginx/modules/%s_module.so; ' ndk_http ngx_http_lua)"
	image app "$SCRIPTS/store.lua:/store.lua"
	start_server nginx -c /nginx.conf
	rm -r "$SCRATCH"/app/rootfs/{store.lua,usr/share/lua}
	# The profilers take turns, since LuaJIT's makes traces take more snapshots than they do without it.
	# Each turn compiles new traces, which moves a share by several points, so several are added up.
	profile_start app folded
	for _ in {1..8}; do
		move_app first
		in_app curl --silent http://127.0.0.1:8080/start
		load_server 4
		in_app curl --silent http://127.0.0.1:8080/stop >"$SCRATCH/oracle.luajit" # all of its turns so far
		load_server 1
		move_app app
		load_server 3
	done
	profile_stop
	keep_only app
	assert_some ';ngx_http_lua_run_thread;.*;function <[0-9]+> \(store\.lua\)_\[j\];function <[0-9]+> \(dkjson\.lua\)' 5000
	assert_agrees "$SCRATCH/oracle.luajit"
}

@test "ASP.NET agrees with perf and its own perf map" {
	local home=$FETCHED/dotnet9/lib/dotnet

	FRAMEWORK=AspNetCore compile_dotnet Store "$home"/shared/*/*/{System,Microsoft}*.dll
	image app "${FILES[@]}"
	# perf uses the map only for anonymous memory.
	start_app env DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1 DOTNET_PerfMapEnabled=3 DOTNET_EnableWriteXorExecute=0 DOTNET_HOSTBUILDER__RELOADCONFIGONCHANGE=false \
		"$home/dotnet" /Store.dll
	load_server 15 # its perf map has only what the JIT has compiled
	beside_perf dotnet load_server 20
	assert_some 'Kestrel\.Core\.Internal\.Http\.HttpProtocol\.ProcessRequests.*;System\.Text\.Json\.' 1000
	assert_agrees "$SCRATCH/oracle.dotnet"
}
