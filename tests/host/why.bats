#!/usr/bin/env bats
# shellcheck disable=SC2016 # jq's variables, and those of the containers' shells
# Staged incidents on real services. Each is judged live, and afterwards from a recorder at its default rate.

load ../lib/helpers.sh

setup_file() {
	containers_begin
	export BASE=/ OUT=$SCRATCH/out LOG=$SCRATCH/log SCRIPTS=$ROOT/tests/workloads/scripts
	echo 'function delay() return 4 end' >"$SCRATCH/paced.lua"
	private_recorders
	start_recorder r --wall --wakers --wait --cgroup "$PARENT/in"
}

teardown_file() {
	end_recorders
	containers_end
}

teardown() {
	stop_containers
	[[ -z ${ON_DISK:-} ]] || rm -r "$ON_DISK"
}

# service NAME COMMAND...: it has the files of this machine, but not its debug files.
service() {
	image "$1" /dev/null:/usr/lib/debug "$SCRATCH/paced.lua:/paced.lua"
	CGROUP=$PARENT/${AREA:-in}/$(id_of "$1") container_prepare "$@"
	mount -t tmpfs tmp "$SCRATCH/$1/rootfs/tmp"
	[[ -z ${ON_DISK:-} ]] || mount --bind "$ON_DISK" "$SCRATCH/$1/rootfs/mnt"
	container_launch "$1"
	set_weight 4096 400 # ahead of other tests, but ctrprof must get its turn too
}

# web NAME SERVER: a server on port 8080, with a client beside it. LOAD has the client's options.
web() {
	service "$1" ${ON_CPU:+taskset -c $ON_CPU} sh -c "$2 &
		until curl -s -o /dev/null --noproxy '*' 127.0.0.1:8080; do sleep 0.1; done;
		wrk -t1 -c2 -d1 -s /paced.lua http://127.0.0.1:8080; echo ready; exec wrk -t1 -d600 ${LOAD:--c2 -s /paced.lua} http://127.0.0.1:8080"
	await "$1"
}

# A recorder takes only a few dozen samples in a test. With many ITEMS, nearly all are in the application.
gunicorn() {
	web "$1" "gunicorn --bind 127.0.0.1:8080 --chdir $SCRIPTS --env PYTHONDONTWRITEBYTECODE=1 --env ITEMS=${ITEMS:-600} orders"
}

# postgres NAME SCRIPT
postgres() {
	service "$1" setpriv --reuid=nobody --regid=nogroup --clear-groups sh -ec "cd /tmp; PATH=/usr/lib/postgresql/15/bin:\$PATH;
		export PGDATA=/tmp/data PGHOST=/tmp PGDATABASE=postgres; initdb --no-sync;
		pg_ctl start -o '-k /tmp -c jit=off -c listen_addresses= -c fsync=off';
		psql -c 'create table stock (id int primary key, n int); insert into stock select generate_series(1, 1000), 0'; $2"
	await "$1"
}

await() {
	eventually grep -q '^ready' "$SCRATCH/$1/log"
}

# plant NAME [FILE]: the service starts to misbehave.
plant() {
	touch "$SCRATCH/$1/rootfs/tmp/${2:-fault}"
}

now() {
	date +%FT%T.%3N
}

# judge SECONDS FILTER [JQ OPTION...]: it is true of the findings, both live and from the recorder.
judge() {
	SINCE=$(now)
	"$CTRPROF" why --json -d "$1" --cgroup "$PARENT/in" >"$OUT" 2>"$LOG"
	UNTIL=$(now)
	assert_json "$HAS $2" "${@:3}"
	"$CTRPROF" why --json --attach r --since "$SINCE" --until "$UNTIL" >"$OUT" 2>"$LOG"
	assert_json "$HAS $2" "${@:3}"
	jq -r '.[] | "# " + .text' "$OUT" >&3
}

# For jq: whether a stack has such a frame.
HAS='def has_frame($pattern): any(.[]; test($pattern));'

# judge_stalls NAME FUNCTION [SLACK]: a stall in that function comes first, at the times that the service logged.
judge_stalls() {
	plant "$1"
	judge 5 '.[0] | .cause == "stall" and .name == $name and (.stack | has_frame($function)) and
		(.evidence | .["waiting in"] // .["running in"] | test($function)) and (.times | length) >= 2 and
		all(.times[]; .start as $start | .end as $until |
			any($began | split("\n")[:-1][] | tonumber; $start > . - $slack and $until < . + 0.25 + $slack))' \
		--arg name "$(group_of "$1")" --arg function "$2" --argjson slack "${3:-0.03}" --rawfile began "$SCRATCH/$1/rootfs/tmp/stalls"
}

@test "gunicorn: nothing when healthy, then a 200 ms blocking call with its times" {
	local next

	gunicorn shop
	judge 3 '. == []'
	"$CTRPROF" why -q --attach r --since "$SINCE" >"$OUT"
	assert_has "$(<"$OUT")" 'Nothing stands out.'
	assert_has "$(<"$OUT")" 'locks, disk waits, stalls'

	judge_stalls shop '^refresh_rates '
	# The command that it suggests shows just that call.
	next=$(jq -r '.[0].next' "$OUT")
	eval "\$CTRPROF folded ${next#ctrprof flame }" >"$OUT" 2>"$LOG"
	assert_some ';refresh_rates .*;\[sleep\];\[woken by\];\[timer\] ' 190000
	assert_none cache_get

	"$CTRPROF" top -q --json --off-cpu --attach r --since "$SINCE" >"$OUT"
	assert_json '.[0].waits_in | test("^(cache_get|refresh_rates|SocketUnreader.chunk) ")'
}

# bats test_tags=full
@test "gunicorn: the blocking call is found in a worker that never waits for a request" {
	LOAD=-c16 gunicorn full
	judge_stalls full '^refresh_rates '
}

@test "Node: nothing when healthy, then a 200 ms CPU burst with its times" {
	web api "node $SCRIPTS/orders.js"
	judge 3 '. == []'
	judge_stalls api '^rebuildIndex ' 0.12
}

# bats test_tags=full
@test "Node: the burst comes before the busy CPU in a service that is saturated" {
	LOAD=-c32 web flat "node $SCRIPTS/orders.js"
	judge_stalls flat '^rebuildIndex ' 0.12
}

@test "Java: nothing when healthy, then a contended monitor with its holder, then a deadlock" {
	service ledger /usr/lib/jvm/java-17-openjdk-amd64/bin/java -cp "$W" Ledger
	await ledger
	judge 3 '. == []'

	plant ledger
	judge 4 '.[0] | .cause == "lock" and .other == .name and (.stack | has_frame("^Ledger.lookup")) and
		(.evidence["held by"] | test("^Ledger.compact < Ledger.maintenance.*\\(thread [0-9]+\\), on the CPU"))'
	"$CTRPROF" top -q --off-cpu --attach r --since "$SINCE" >"$OUT"
	grep -q ' Ledger\.lookup_\[j\]$' "$OUT"

	rm "$SCRATCH/ledger/rootfs/tmp/fault"
	plant ledger deadlock
	eventually test ! -e "$SCRATCH/ledger/rootfs/tmp/deadlock"
	judge 4 '.[0] | .cause == "lock" and (.text | test("deadlock")) and
		([.stack, .other_stack | map(select(test("^Ledger.(debit|credit)")))[0]] | sort) == ["Ledger.credit_[j]", "Ledger.debit_[j]"]'
}

@test "PostgreSQL: nothing when healthy, then a convoy on a row with the backend that keeps it" {
	postgres db "echo 'update stock set n = n + 1 where id = 1' >sale.sql;
		echo 'begin; update stock set n = 0 where id = 1; select count(*) from generate_series(1, 400000); commit;' >audit.sql;
		pgbench -n -c 8 -R 300 -T 600 -f sale.sql & echo ready; until [ -e fault ]; do sleep 0.2; done;
		echo 'select pg_sleep(0.05);' >>audit.sql; exec pgbench -n -T 600 -f audit.sql"
	judge 3 '. == []'

	plant db
	judge 4 '.[0] | .cause == "lock" and (.stack | has_frame("^heap_(update|lock_tuple)") and has_frame("^ProcSleep")) and
		(.other_stack | has_frame("^ExecMakeTableFunctionResult|^ExecScan|^tuplestore_")) and (.evidence["held by"] | test("\\(pid [0-9]+\\), on the CPU"))'
	"$CTRPROF" top -q --json --off-cpu --attach r --since "$SINCE" >"$OUT"
	assert_json '.[0].waits_in | test("^heap")'
}

@test "redis: nothing when healthy, then waits for fsync" {
	ON_DISK=$(mktemp -d "$ROOT/build/fsync-XXXXXX")
	service cache sh -c 'redis-server --bind 127.0.0.1 --dir /mnt --save "" --appendonly yes & until redis-cli ping; do sleep 0.1; done;
		redis-cli -r -1 -i 0.002 incr visits >/dev/null & echo ready; until [ -e /tmp/fault ]; do sleep 0.2; done;
		redis-cli config set appendfsync always; exec redis-benchmark -q -c 1 -n 100000000 -t set >/dev/null'
	await cache
	judge 2 '. == []'

	plant cache
	judge 3 '.[0] | .cause == "io" and (.stack | has_frame("^flushAppendOnlyFile")) and .evidence.call == "fdatasync"'
}

@test "gunicorn under a CPU limit is throttled, with the function that uses the CPU" {
	RESOURCES='"cpu": {"quota": 20000, "period": 100000}' ITEMS=20000 LOAD=-c8 gunicorn tight
	judge 4 '.[0] | .cause == "throttled" and (.evidence.limit | test("^0.20 CPUs")) and (.stack | has_frame("^application "))'
	"$CTRPROF" why -q --json -e cpu-clock --attach r --since "$SINCE" >"$OUT"
	assert_json '.[0].cause == "throttled"'
}

@test "a neighbour on the same CPU is named, and not the busier bystander on the other" {
	local filter='.[0] | .cause == "neighbour" and .name == $victim and .other == $neighbour and (.stack | has_frame("^application "))'

	# With an equal CPU request, its neighbour would wait as long for it, and either could come first.
	RESOURCES='"cpu": {"shares": 400}' ITEMS=20000 LOAD=-c8 ON_CPU=0 gunicorn victim
	service bystander taskset -c 1 "$W/job-102" 600000
	# One that is outside the selection is named too.
	AREA=out service stranger taskset -c 0 "$W/waits" spinners 1
	judge 3 "$filter and .other_stack == null" --arg victim "$(group_of victim)" --arg neighbour "$(group_of stranger)"
	oci delete --force stranger

	service noisy taskset -c 0 "$W/job-101" 600000
	judge 3 "($filter and (.other_stack | has_frame(\"^leaf_101\"))) and
		(map(select(.name == \$bystander) | .cause) - [\"cpu\"] == [])" \
		--arg victim "$(group_of victim)" --arg neighbour "$(group_of noisy)" --arg bystander "$(group_of bystander)"
}
