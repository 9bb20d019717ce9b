#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # jq's variables, and those that `run` sets
# The kubectl plugin and the kustomization, on a real API server and kubelet. Only ever run in a guest.

load ../lib/helpers.sh
load ../lib/runtimes.sh
load ../lib/kubernetes.sh

setup_file() {
	[[ -n ${IN_GUEST:-} ]] || fail "the kubelet changes the machine: run this through tools/guest"
	containers_begin
	export PATIENCE=900 OUT=$SCRATCH/out LOG=$SCRATCH/log GOT=$SCRATCH/got PATH=$SCRATCH/bin:$PATH
	mkdir "$SCRATCH/bin" "$GOT"
	ln -s "$CTRPROF" "$SCRATCH/bin/kubectl-ctrprof"
	echo 3 >/proc/sys/kernel/perf_event_paranoid # Debian's own setting, which is the strictest
	make_image example.test/web:1 "$W"/job-10[12]
	start_cluster example.test/web:1
	ctr --namespace k8s.io images import "$SCRATCH/web.tar"
	ctr --namespace k8s.io images import "$ROOT/build/full/image.tar"
	kubectl create namespace shop
	deploy web job-101 2
	deploy other job-102 1
	eventually slowly has_running shop 3 || fail "$(kubectl -n shop describe pods)" "$(tail "$SCRATCH/kubelet.log")"
}

# The guest ends with this file, and the pods with it. The daemons would keep its output open.
teardown_file() {
	remove_cgroup "$(mount_of pids)$PARENT/daemons"
}

# deploy NAME PROGRAM REPLICAS
deploy() {
	kubectl create -n shop -f - <<-EOF
		{"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "$1"}, "spec": {"replicas": $3,
		"selector": {"matchLabels": {"app": "$1"}, "matchExpressions": [{"key": "tier", "operator": "NotIn", "values": ["a", "b"]}]},
		"template": {"metadata": {"labels": {"app": "$1"}}, "spec": {"containers": [{"name": "app", "image": "example.test/web:1",
		"imagePullPolicy": "Never", "command": ["$2", "6000000"], "resources": {"limits": {"cpu": "100m"}}}]}}}}
	EOF
}

# has_running NAMESPACE COUNT
has_running() {
	(($(kubectl -n "$1" get pods -o json | jq '[.items[] | select(.status.containerStatuses[0].ready)] | length') == $2))
}

assert_nothing_left() {
	[[ -z $(kubectl get pods -A -l ctrprof-run -o name) ]]
}

WEB='^shop/web-[a-z0-9]+-[a-z0-9]{5}/app;job-101;_start;.*;main;outer;leaf_101[; ]'

@test "with no DaemonSet, deploy/NAME is sampled from a temporary pod, which is then gone" {
	kubectl ctrprof folded -n shop deploy/web -F 499 -d 20s >"$OUT" 2>"$LOG" || fail "$(<"$LOG")"
	assert_share 70 "$WEB" . 100
	assert_none '^shop/other'
	(($(cut -d ';' -f 1 "$OUT" | grep /app | sort -u | wc -l) == 2))
	assert_nothing_left
	eventually slowly eval '! pgrep --full internal-idle'
}

is_sampling() {
	bpf_objects_of "$(pgrep --oldest --full '^/ctrprof record')" | grep -q ^link
}

@test "Ctrl-C ends the sampling early, keeps its result, and leaves nothing" {
	local plugin

	until_test_ends kubectl ctrprof folded -n shop -l app=other -F 499 -d 0 >"$OUT" 2>"$LOG" &
	plugin=$!
	eventually slowly is_sampling || fail "$(<"$LOG")"
	eventually process_has_used "$(pgrep --exact job-102)" $(($(awk '{ print $14 + $15 }' "/proc/$(pgrep --exact job-102)/stat") * 10 + 1000))
	kill -INT "$plugin"
	wait "$plugin" || fail "$(<"$LOG")"
	assert_some '^shop/other-.*;leaf_102[; ]' 50
	assert_nothing_left
}

@test "missing rights, an image that cannot be pulled and a wrong name each get a plain message" {
	run -1 kubectl ctrprof flame -n shop deploy/web --kubeconfig "$SCRATCH/dev.kubeconfig"
	assert_has "$output" 'User "dev" cannot get resource "deployments"'
	kubectl -n shop create role reader --verb get,list --resource pods,deployments
	kubectl -n shop create rolebinding dev --role reader --user dev
	run -1 kubectl ctrprof flame -n shop deploy/web --kubeconfig "$SCRATCH/dev.kubeconfig"
	[[ $output == *"node node: cannot create a temporary pod: "*"forbidden"*"it takes the right to create pods"* ]] || fail "$output"
	run -1 kubectl ctrprof flame -n shop deploy/web --image 127.0.0.1:1/none:1
	assert_has "$output" "node node: it cannot pull the image 127.0.0.1:1/none:1"
	run -1 kubectl ctrprof flame -n shop -l app=none
	assert_has "$output" "there is no pod of app=none"
	run -1 kubectl ctrprof flame -n shop deploy/web --since 1m
	assert_has "$output" "--since needs the DaemonSet's recorder"
	assert_nothing_left
}

@test "the kustomization records on every node, serves, and pushes with the workload's name" {
	local address

	until_test_ends python3 "$ROOT/tests/lib/receiver.py" "$GOT" &
	eventually test -s "$GOT/port"
	until_test_ends /run/busybox nc -ll -p 4040 -e /run/busybox nc 127.0.0.1 "$(<"$GOT/port")" &
	cp -r "$ROOT/deploy" "$SCRATCH/"
	sed -i 's/^# patches/patches/' "$SCRATCH/deploy/kustomization.yaml"
	sed -i "s/pyroscope.pyroscope/$NODE_ADDRESS/" "$SCRATCH/deploy/push.yaml"
	kubectl apply -k "$SCRATCH/deploy"
	kubectl -n ctrprof create secret generic ctrprof --from-literal=token=s3cret
	eventually slowly has_running ctrprof 1 || fail "$(kubectl -n ctrprof describe pods)" "$(cat /var/log/pods/ctrprof_*/*/*.log)"
	eventually slowly grep -E "$WEB" "$GOT/cpu" || fail "$(cat /var/log/pods/ctrprof_*/*/*.log)"
	jq -es 'map(.series[].labels | select(.namespace == "shop") | [.service_name, .node]) | unique == [["other", "node"], ["web", "node"]]' "$GOT/requests"

	address=$(kubectl -n ctrprof get pods -o 'jsonpath={.items[0].status.podIP}')
	curl -sf --oauth2-bearer s3cret -o "$OUT.pb.gz" "http://$address:6464/debug/pprof/profile?seconds=20&pod=shop/web-*"
	"$CTRPROF" folded -i "$OUT.pb.gz" -o "$OUT" 2>"$LOG"
	assert_share 70 "$WEB" .
	curl -sf --oauth2-bearer s3cret -o "$OUT" "http://$address:6464/metrics"
	grep -qE '^ctrprof_container_cpu_limit\{name="shop/other-.*,container="app"\} 0.1$' "$OUT"
	grep -q '^ctrprof_push_failing{.*} 0$' "$OUT"
	# This etcd is built with Go 1.13, whose tables are not read.
	[[ $(grep -hv '/etcd may lack' /var/log/pods/ctrprof_*/*/*.log) != *warning* ]] || fail "$(cat /var/log/pods/ctrprof_*/*/*.log)"
}

@test "through the DaemonSet, its role is enough, --since looks back, and why gives a command that works" {
	local next as_dev=(--kubeconfig "$SCRATCH/dev.kubeconfig")

	kubectl -n ctrprof create rolebinding dev --role ctrprof-user --user dev
	kubectl ctrprof folded -n shop deploy/web --since 10m "${as_dev[@]}" >"$OUT" 2>"$LOG" || fail "$(<"$LOG")"
	assert_some "$WEB" 5
	assert_none '^shop/other'
	kubectl ctrprof why -n shop -l app=other --json "${as_dev[@]}" >"$OUT" 2>"$LOG" || fail "$(<"$LOG")"
	assert_json '.[0] | .cause == "throttled" and (.next | startswith("kubectl ctrprof flame --namespace shop other-"))'
	next=$(jq -r '.[0].next' "$OUT")
	eval "$next" >"$OUT" 2>"$LOG" || fail "$next" "$(<"$LOG")"
	grep -q '<title>leaf_102 ' "$OUT"
	kubectl ctrprof top node/node --by host --json -d 3s >"$OUT" 2>"$LOG" || fail "$(<"$LOG")"
	assert_json 'map(.name) == ["node"]'
	[[ $(kubectl -n ctrprof get pods -o 'jsonpath={..restartCount}') == "0 0" ]]
}

@test "a node that does not answer gets a message, and the other's result still counts" {
	kubectl create -n shop -f - <<-EOF
		{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "stranded", "labels": {"app": "other"}},
		"spec": {"nodeName": "down", "containers": [{"name": "app", "image": "example.test/web:1"}]}}
	EOF
	kubectl ctrprof folded -n shop -l app=other -F 499 >"$OUT" 2>"$LOG" || fail "$(<"$LOG")"
	assert_logged "node down: its kubelet does not answer"
	assert_logged "this shows only 1 of 2 nodes"
	assert_some '^shop/other-.*;leaf_102[; ]' 50
	assert_nothing_left
}
