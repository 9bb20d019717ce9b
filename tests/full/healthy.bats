#!/usr/bin/env bats
# Real servers whose requests come and go. `why` must find nothing in any of them.

load ../lib/helpers.sh

setup_file() {
	containers_begin
	export BASE=/ OUT=$SCRATCH/out LOG=$SCRATCH/log SCRIPTS=$ROOT/tests/workloads/scripts
	echo 'function delay() return 15 end' >"$SCRATCH/paced.lua"
}

teardown() {
	container_remove app
}

in_app() {
	nsenter --net --target "$(pid_of app)" "$@"
}

load_for() {
	in_app wrk --threads 1 --connections 2 --script "$SCRATCH/paced.lua" --duration "$1" "http://127.0.0.1:8080${PAGE:-/items/7?q=ink}" >/dev/null
}

# is_healthy COMMAND...: it serves on port 8080. It is judged at both default rates.
is_healthy() {
	local first

	container_start app "$@"
	eventually in_app curl --silent --fail --noproxy '*' --output /dev/null "http://127.0.0.1:8080${PAGE:-/items/7?q=ink}"
	load_for 3
	profile_start slow why --json -F 19
	first=$PROFILER
	profile_start usual why --json -F 99
	for _ in 1 2 3 4; do
		load_for 1
		sleep 0.6
	done
	profile_stop
	assert_json '. == []'
	OUT=$SCRATCH/slow.out LOG=$SCRATCH/slow.log PROFILER=$first
	profile_stop
	assert_json '. == []'
}

@test "Tomcat" {
	local jars=/usr/share/java/tomcat10-embed-core.jar:/usr/share/java/tomcat10-annotations-api.jar

	image app
	javac -cp $jars -d "$SCRATCH/app/layer/classes" "$SCRIPTS/Store.java"
	is_healthy java -cp "$jars:/classes" Store
}

@test "Puma" {
	is_healthy puma --threads 2:4 --environment production --bind tcp://127.0.0.1:8080 "$SCRIPTS/store.ru"
}

@test "gunicorn with threads" {
	is_healthy gunicorn --workers 2 --threads 4 --bind 127.0.0.1:8080 --chdir "$SCRIPTS" orders
}

@test "nginx with php-fpm" {
	image app
	echo "daemon off; user root; pid /tmp/nginx.pid; error_log stderr; events {} http { access_log off; server { listen 127.0.0.1:8080;
		location / { fastcgi_pass 127.0.0.1:9000; fastcgi_param REQUEST_METHOD GET; fastcgi_param QUERY_STRING \$args;
		fastcgi_param SCRIPT_FILENAME $SCRIPTS/store.php; } } }" >"$SCRATCH/app/layer/nginx.conf"
	printf '%s\n' '[global]' 'error_log = /tmp/log' '[www]' 'user = root' 'listen = 127.0.0.1:9000' \
		'pm = static' 'pm.max_children = 4' >"$SCRATCH/app/layer/fpm.conf"
	is_healthy sh -c 'php-fpm8.2 --allow-to-run-as-root --fpm-config /fpm.conf && exec nginx -c /nginx.conf'
}

@test "Prometheus" {
	PAGE=/metrics is_healthy prometheus --config.file=/dev/null --storage.tsdb.path=/tmp/data --web.listen-address=127.0.0.1:8080
}

@test "Python's own server, with a thread for each connection" {
	PAGE=/BSD is_healthy /usr/bin/python3.11 -m http.server --protocol HTTP/1.1 --bind 127.0.0.1 --directory /usr/share/common-licenses 8080
}
