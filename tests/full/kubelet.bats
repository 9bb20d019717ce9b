#!/usr/bin/env bats
# shellcheck disable=SC2016 # jq's variables
# A real kubelet with static pods, on containerd's CRI. Only ever run in a guest.

load ../lib/helpers.sh
load ../lib/runtimes.sh

setup_file() {
	[[ -n ${IN_GUEST:-} ]] || fail "the kubelet changes the machine: run this through tools/guest"
	containers_begin
	export PATIENCE=400 WHOLE_GUEST=1 OUT=$SCRATCH/out LOG=$SCRATCH/log
	mount --make-rshared /
	hostname node
	make_image example.test/web:1 "$W"/job-10[12]
	start_containerd '[plugins."io.containerd.grpc.v1.cri"]
		sandbox_image = "example.test/web:1"
		disable_apparmor = true
		disable_hugetlb_controller = true'
	ctr --namespace k8s.io images import "$SCRATCH/web.tar"

	mkdir "$SCRATCH/pods"
	cat >"$SCRATCH/kubelet.json" <<-EOF
		{"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration",
		"staticPodPath": "$SCRATCH/pods", "containerRuntimeEndpoint": "unix://$CONTAINERD_ADDRESS",
		"cgroupDriver": "cgroupfs", "enableServer": false, "healthzPort": 0, "readOnlyPort": 0, "failSwapOn": false,
		"makeIPTablesUtilChains": false, "localStorageCapacityIsolation": false, "resolvConf": "", "fileCheckFrequency": "2s",
		"authentication": {"webhook": {"enabled": false}}, "authorization": {"mode": "AlwaysAllow"}}
	EOF
	add_pod shop web job-101
	start_daemon kubelet "$ROOT/build/full/kubelet/bin/kubelet" --config "$SCRATCH/kubelet.json" --root-dir "$SCRATCH/kubelet"
	eventually is_running job-101 || fail "$(tail -n 20 "$SCRATCH/kubelet.log")"
}

# The guest ends with this file, and the pods with it. The daemons would keep its output open.
teardown_file() {
	remove_cgroup "$(mount_of pids)$PARENT/daemons"
}

# add_pod NAMESPACE NAME PROGRAM: the kubelet adds its node's name to the pod's.
add_pod() {
	cat >"$SCRATCH/pods/$2.json" <<-EOF
		{"apiVersion": "v1", "kind": "Pod", "metadata": {"namespace": "$1", "name": "$2"}, "spec": {"hostNetwork": true,
		"containers": [{"name": "app", "image": "example.test/web:1", "imagePullPolicy": "Never",
		"command": ["$3", "6000000"], "resources": {"limits": {"cpu": "300m"}}}]}}
	EOF
}

is_running() {
	pgrep --exact "$1" >/dev/null || ! sleep 2
}

@test "ps lists the pod's container, and its pause container only with --all" {
	"$CTRPROF" ps --json >"$OUT"
	assert_json 'map([.name, .namespace, .pod, .image, .runtime, (.cgroup | startswith("/kubepods/burstable/pod"))]) ==
		[["shop/web-node/app", "shop", "web-node", "example.test/web:1", "containerd", true]]'
	"$CTRPROF" ps --json --all --namespace shop >"$OUT"
	assert_json 'map(.name) == ["shop/web-node/app", "shop/web-node/pause"]'
}

@test "flame --pod NAMESPACE/NAME draws that pod alone" {
	"$CTRPROF" flame --pod shop/web-node -F 499 -d 3s -o "$OUT"
	grep -qE '<title>shop/web-node/app \([0-9]+ samples, total 100.00%' "$OUT"
	grep -q '<title>leaf_101 ' "$OUT"
}

@test "top --cgroup /kubepods/... shows its limit and throttling" {
	"$CTRPROF" top --json --cgroup /kubepods/... -d 3s >"$OUT" 2>"$LOG"
	assert_json '.[0] | .name == "shop/web-node/app" and .cpu_limit == 0.3 and .throttled_percent > 20'
}

@test "--namespace takes in a pod that starts later" {
	profile_start later folded --namespace bank -F 199
	add_pod bank ledger job-102
	eventually is_running job-102
	eventually process_has_used "$(pgrep --exact job-102)" 1000
	profile_stop
	assert_share 100 '^bank/ledger-node/(app|pause);' .
	assert_some "^bank/ledger-node/app;job-102;_start;.*;leaf_102[; ]" 50
}

@test "where the runtime's files and the links to logs give nothing, the pod's log directory names it" {
	local config

	config=$(echo "$SCRATCH"/containerd-state/*/k8s.io)
	mount -t tmpfs empty /var/log/containers
	"$CTRPROF" ps --json --all --namespace shop >"$OUT.before"
	find "$config" -name config.json -execdir mv {} hidden.json \;
	"$CTRPROF" ps --json --namespace shop >"$OUT" || true
	find "$config" -name hidden.json -execdir mv {} config.json \;
	umount /var/log/containers
	# Nothing there tells of the pause container, which goes by its id.
	assert_json 'all(.image == null) and (map(.name) | sort) ==
		(["shop/web-node/app", "shop/web-node/" + $before[0][1].id[:12]] | sort)' --slurpfile before "$OUT.before"
}

pod_logs() {
	cat /var/log/pods/"$1"_*/*/*.log
}

has_printed() {
	pod_logs debug 2>/dev/null | grep -q ' samples in ' || ! sleep 3
}

@test "top names another pod, from a pod like the one that kubectl debug makes for a node" {
	ctr --namespace k8s.io images import "$ROOT/build/full/image.tar"
	cat >"$SCRATCH/pods/debug.json" <<-EOF
		{"apiVersion": "v1", "kind": "Pod", "metadata": {"namespace": "debug", "name": "debug"}, "spec": {"restartPolicy": "Never",
		"hostPID": true, "hostNetwork": true, "hostIPC": true, "volumes": [{"name": "host", "hostPath": {"path": "/"}}],
		"containers": [{"name": "debugger", "image": "localhost/ctrprof:latest", "imagePullPolicy": "Never", "command": ["/ctrprof", "top"],
		"securityContext": {"privileged": true}, "volumeMounts": [{"name": "host", "mountPath": "/host"}]}]}}
	EOF
	PATIENCE=200 eventually has_printed || fail "$(pod_logs debug)"
	pod_logs debug | grep -qE 'shop/web-node/app +[0-9.]+ +30% .* leaf_101'
}
