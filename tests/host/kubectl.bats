#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # jq's variables, and those that `run` sets
# The kubectl plugin over several nodes, with a stand-in for kubectl. tests/full/cluster.bats has a real cluster.

load ../lib/helpers.sh

setup_file() {
	containers_begin
	export OUT=$SCRATCH/out LOG=$SCRATCH/log CLUSTER=$SCRATCH/cluster PATH=$SCRATCH/bin:$PATH
	mkdir "$SCRATCH/bin"
	ln -s "$CTRPROF" "$SCRATCH/bin/kubectl-ctrprof"
	ln -s "$ROOT/tests/lib/kubectl" "$SCRATCH/bin/"
	image busy "$W/job-101"
	RESOURCES='"cpu": {"quota": 30000, "period": 100000}' container_start busy job-101 6000000
}

# Node a has the DaemonSet, and b does not. Neither c nor d will work.
setup() {
	rm -rf "$CLUSTER"
	mkdir "$CLUSTER"
	echo '{"matchLabels": {"app": "web"}, "matchExpressions": [{"key": "tier", "operator": "In", "values": ["x", "y"]},
		{"key": "old", "operator": "DoesNotExist"}]}' >"$CLUSTER/selector"
	printf 'shop\tweb-%s\t%s\t%s\n' 1 a Running 2 a Running 3 b Running 4 c Running 5 d Running 6 '' Pending 7 e Succeeded >"$CLUSTER/pods"
	printf 'ctrprof\t%s\t%s\tRunning\texample.test/ctrprof:2\trecorder\n' agent a broken d >"$CLUSTER/agents"
	touch "$CLUSTER/image-error-c"
}

@test "nodes are sampled together and merged, and those that fail are named" {
	local plugin

	VERBOSE=1 until_test_ends kubectl-ctrprof folded -n shop deploy/web -d 0 -F 999 --by host >"$OUT" 2>"$LOG" &
	plugin=$!
	eventually eval '(($(grep -sc "sampling has started" "$CLUSTER/sampler.log" || true) + 0 == 2))'
	wait_for_cpu 100
	kill -INT "$plugin"
	wait "$plugin"
	assert_some '^agent;job-101;.*leaf_101' 50
	assert_some '^ctrprof-[0-9a-f]+-1;job-101;.*leaf_101' 50
	assert_logged "node c: it cannot pull the image example.test/ctrprof:2: not found"
	assert_logged "node d: error: unable to upgrade connection"
	assert_logged "this shows only 2 of 4 nodes"
	grep -qF -- '--namespace=shop --selector=app=web,tier in (x,y),!old' "$CLUSTER/calls"
	grep -qE -- '^exec .* agent --container recorder .* --pod shop/web-1 --pod shop/web-2 --frequency=999 --duration=0ms$' "$CLUSTER/calls"
	[[ ! -e $CLUSTER/created ]]
}

@test "a temporary pod has the DaemonSet's privileges, and Ctrl-C while it starts removes it" {
	local plugin status=0

	STATE=Pending until_test_ends kubectl-ctrprof flame -n shop -l app=web >"$OUT" 2>"$LOG" &
	plugin=$!
	eventually test -s "$CLUSTER/created"
	kill -INT "$plugin"
	wait "$plugin" || status=$?
	[[ $status == 130 && ! -e $CLUSTER/created ]]
	run -1 grep '^exec' "$CLUSTER/calls"
	/usr/bin/python3 -c 'import json, sys, yaml; json.dump(yaml.safe_load(sys.stdin), sys.stdout)' <"$ROOT/deploy/daemonset.yaml" >"$CLUSTER/daemonset"
	OUT=$CLUSTER/manifest assert_json '.items | map(.spec.nodeName) == ["b", "c"] and
		all(.spec.containers[0].securityContext == $set[0].spec.template.spec.initContainers[0].securityContext)' --slurpfile set "$CLUSTER/daemonset"
}

@test "--since asks the recorders, in UTC, and makes no pod; wrong usage asks nothing" {
	TZ=EST5 run -1 kubectl-ctrprof report -n shop deploy/web --since 2026-01-31T14:05:00 --max-nodes 2 -o "$OUT"
	assert_has "$output" "3 pods are left out"
	assert_has "$output" "node b: --since needs the DaemonSet's recorder, which does not run there"
	grep -qE -- '^exec .* --attach=node --since=2026-01-31T19:05:00.000Z$' "$CLUSTER/calls"
	run -1 grep ^create "$CLUSTER/calls"
	rm "$CLUSTER/calls"
	run -2 kubectl-ctrprof flame -n shop
	run -2 kubectl-ctrprof flame web-1 -l app=web
	run -1 kubectl-ctrprof flame web-1 -o /none/web.svg
	run -2 kubectl-ctrprof serve web-1
	run -0 "$CTRPROF" kubectl top --help
	[[ $output == *"-n, --namespace NAME"*"     --rows COUNT"* && ! -e $CLUSTER/calls ]]
}
