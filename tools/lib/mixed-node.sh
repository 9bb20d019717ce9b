# shellcheck shell=bash
# shellcheck disable=SC2016 # the containers' shells expand these
# The mixed node of the benchmark and the soak test: nine busy containers. Needs containers.sh.
# The clients of PostgreSQL and nginx run in cgroups of their own, under $PARENT/clients.

MIXED_SCRIPTS=$ROOT/tests/workloads/scripts
# shellcheck disable=SC2034 # read by the scripts that source this
MIXED_WORKLOADS=(java node python ruby php go postgres nginx jobs)

# The container has this machine's programs, and not its debug files.
mixed_container() {
	image "$1" /dev/null:/usr/lib/debug "${@:3}"
	BASE=/ container_start "$1" sh -ec "$2"
}

# mixed_client CONTAINER COMMAND...: on that container's network. containers_end ends it.
mixed_client() {
	local cgroup

	cgroup=$(cgroup_mounts | sed -n 1p)$PARENT/clients/$1
	mkdir -p "$cgroup"
	setsid -f sh -c 'echo $$ >"$0/cgroup.procs" && exec "$@"' "$cgroup" \
		nsenter --net --target "$(<"$SCRATCH/$1/pid")" "${@:2}" </dev/null &>"$SCRATCH/$1/client-log" 3>&-
}

mixed_check_clients() {
	local name

	for name in postgres nginx; do
		grep -q . "$(cgroup_mounts | sed -n 1p)$PARENT/clients/$name/cgroup.procs" ||
			{ tail "$SCRATCH/$name"/{client-log,log} >&2 && return 1; }
	done
}

# mixed_start WORKLOAD: it prints "running" to its log once it is ready.
mixed_start() {
	case $1 in
	java) mixed_container java "exec /usr/lib/jvm/java-17-openjdk-amd64/bin/java -cp $W Mixed" ;;
	node) mixed_container node "exec /usr/bin/node $MIXED_SCRIPTS/mixed.js" ;;
	python) mixed_container python "exec /usr/bin/python3.11 $MIXED_SCRIPTS/mixed.py" ;;
	ruby) mixed_container ruby "exec /usr/bin/ruby $MIXED_SCRIPTS/mixed.rb" ;;
	php) mixed_container php "exec /usr/bin/php $MIXED_SCRIPTS/mixed.php" ;;
	go) mixed_container go "echo running; exec $W/gopher 86400000" ;;
	jobs) mixed_container jobs "echo running; while :; do $W/job-101 20; done" ;;
	postgres)
		mixed_container postgres 'PATH=/usr/lib/postgresql/15/bin:$PATH; cd /tmp; export PGDATA=/tmp/data PGHOST=/tmp;
			exec setpriv --reuid=nobody --regid=nogroup --clear-groups sh -ec "initdb --no-sync --username postgres;
			pg_ctl start -t 3600 -o \"-k /tmp -c jit=off -c fsync=off -c max_wal_size=64MB\"; pgbench -i -q -U postgres postgres; echo running; exec busybox sleep 86400"'
		;;
	nginx)
		echo 'daemon off; pid /tmp/pid; error_log stderr; events {} http { access_log off; gzip on; gzip_types *;
			server { listen 127.0.0.1:8080; root /usr/share/common-licenses; } }' >"$SCRATCH/nginx.conf"
		mixed_container nginx 'nginx -c /nginx.conf & until [ -s /tmp/pid ]; do sleep 1; done; echo running; wait' "$SCRATCH/nginx.conf:/nginx.conf"
		;;
	esac
}

mixed_await() {
	until grep -qx running "$SCRATCH/$1/log"; do
		[[ -e /proc/$(<"$SCRATCH/$1/pid") ]] || { cat "$SCRATCH/$1/log" >&2 && return 1; }
		sleep 0.5
	done
}

# One at a time, from the slowest to start, since each takes its share of the CPU from then on.
mixed_node_start() {
	local name

	for name in postgres nginx java node ruby python php go jobs; do
		mixed_start $name
		mixed_await $name
	done
	mixed_client postgres /usr/lib/postgresql/15/bin/pgbench -n -b simple-update -c 4 -T 86400 -h 127.0.0.1 -U postgres postgres
	mixed_client nginx wrk -t 1 -c 8 -d 24h -H 'Accept-Encoding: gzip' http://127.0.0.1:8080/BSD
}
