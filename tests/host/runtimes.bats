#!/usr/bin/env bats
# shellcheck disable=SC2016 # jq's variables
# Names from real containerd and podman, whose directories are not in the usual places.

load ../lib/helpers.sh
load ../lib/runtimes.sh

setup_file() {
	containers_begin
	export CONTAINERD_ADDRESS=$SCRATCH/containerd.sock
	# Both write here whatever they are told. The suite runs in a mount namespace of its own.
	[[ $(readlink /proc/self/ns/mnt) != "$(readlink /proc/1/ns/mnt)" ]] || fail "run this through tools/test"
	mount -t tmpfs run /run
	mount -t tmpfs lib /var/lib
	mount -t tmpfs shm /dev/shm
	make_image example.test/shop/web:1 "$W"/job-10[1-4]
	start_containerd "" unshare --net
	ctr --namespace k8s.io images import "$SCRATCH/web.tar"
	pm load --input "$SCRATCH/web.tar"
	export OUT=$SCRATCH/out LOG=$SCRATCH/log

	pod_container --detach shop web-7d9f app job-101 6000000
	pod_container --detach shop web-7d9f POD busybox sleep 6000
	pod_container --detach bank ledger-0 app job-102 6000000
	raise_weight
}

teardown_file() {
	local id

	for id in $(ctr --namespace k8s.io tasks list --quiet); do
		ctr --namespace k8s.io tasks delete --force "$id"
	done
	pm rm --all --force --time 0
	containers_end
	umount --recursive --lazy /run /var/lib /dev/shm
}

pm() {
	podman --root "$SCRATCH/podman" --runroot "$SCRATCH/podman-run" --tmpdir "$SCRATCH/podman-tmp" --storage-driver overlay \
		--network-config-dir "$SCRATCH/podman-net" --cgroup-manager cgroupfs --events-backend none --runtime runc "$@" 3>&-
}

pm_run() {
	pm run --pull never --network none --ulimit nofile=1024:1024 --ulimit nproc=1024:1024 --cgroup-parent "$PARENT" "$@"
}

# pod_container MODE NAMESPACE POD NAME COMMAND...: with the annotations of containerd's CRI.
pod_container() {
	local id cri=--annotation=io.kubernetes.cri kind

	id=$(id_of "$2$3$4")
	kind=("$cri.container-type=container" "$cri.container-name=$4" "$cri.image-name=example.test/$2:1")
	[[ $4 != POD ]] || kind=("$cri.container-type=sandbox")
	ctr --namespace k8s.io run "$1" --null-io --cpu-quota 40000 --cpu-period 100000 --cgroup "$PARENT/kubepods/besteffort/pod$3/$id" \
		"$cri.sandbox-namespace=$2" "$cri.sandbox-name=$3" "${kind[@]}" example.test/shop/web:1 "$id" "${@:5}" 3>&-
}

take() {
	"$CTRPROF" "$1" -v --cgroup "$PARENT/kubepods" -F 499 -d 600ms "${@:2}" >"$OUT" 2>"$LOG" || fail "$(<"$LOG")"
}

groups() {
	cut -d ';' -f 1 "$OUT" | sort -u | xargs
}

@test "containerd: ps has name, pod, namespace, image and runtime, and pause containers only with --all" {
	"$CTRPROF" ps --cgroup "$PARENT/kubepods" --json >"$OUT"
	assert_json 'map([.name, .pod, .namespace, .image, .runtime]) == [
		["bank/ledger-0/app", "ledger-0", "bank", "example.test/bank:1", "containerd"],
		["shop/web-7d9f/app", "web-7d9f", "shop", "example.test/shop:1", "containerd"]]'
	"$CTRPROF" ps --cgroup "$PARENT/kubepods" --json --all >"$OUT"
	assert_json '.[2].name == "shop/web-7d9f/pause"'
}

@test "containerd: every --by" {
	local expected

	for expected in "container bank/ledger-0/app shop/web-7d9f/app" "pod bank/ledger-0 shop/web-7d9f" "namespace bank shop" \
		"image example.test/bank:1 example.test/shop:1"; do
		take folded --by "${expected%% *}"
		[[ $(groups) == "${expected#* }" ]] || fail "--by $expected: $(groups)"
	done
}

@test "containerd: --pod, --namespace and --container select, widen and narrow" {
	take folded --pod 'shop/web-*'
	[[ $(groups) == shop/web-7d9f/app ]]
	take folded --pod ledger-0 --pod web-7d9f
	[[ $(groups) == "bank/ledger-0/app shop/web-7d9f/app" ]]
	take folded --container app --namespace bank
	[[ $(groups) == bank/ledger-0/app ]]
	run -1 take folded --pod shop/web-7d9g
	assert_logged "near match: shop/web-7d9f"
}

@test "containerd: a pod that starts later is selected and keeps its name when gone, and the others stop being sampled" {
	local used

	profile_start later folded --pod shop/late
	used=$(cpu_used "$PARENT/kubepods")
	pod_container --rm shop late job job-103 800
	eventually has_used "$(mount_of cpuacct)$PARENT/kubepods" $((used + 800000 + 2400000))
	profile_stop
	[[ $(groups) == shop/late/job ]]
	assert_some "${MAIN}outer;leaf_103[; ]" 600
	# The two others used 2.4 s of CPU time, which would be 2,400 samples.
	[[ $(<"$LOG") =~ ([0-9]+)\ samples\ were\ of\ containers\ that\ were\ then\ rejected ]]
	report "${BASH_REMATCH[1]} samples taken before rejection"
	((BASH_REMATCH[1] < 500))
}

@test "containerd: a recorder and a recording keep the labels of a pod that is gone" {
	local label

	mount -t bpf bpf /sys/fs/bpf
	start_recorder pods --cgroup "$PARENT/kubepods" -F 499
	pod_container --rm shop web-old app job-103 300
	"$CTRPROF" record --attach pods --since 10m -o "$SCRATCH/pods.pb.gz"
	"$CTRPROF" folded --attach pods --since 10m --pod 'shop/web-o*' >"$OUT"
	"$CTRPROF" stop pods
	umount /sys/fs/bpf
	assert_share 100 '^shop/web-old/app;' . 100

	"$CTRPROF" folded -i "$SCRATCH/pods.pb.gz" --namespace shop --by image >"$OUT"
	assert_some '^example\.test/shop:1;job-103;.*;leaf_103[; ]' 100
	for label in "container app" "pod web-old" "namespace bank" "image example.test/shop:1" "runtime containerd"; do
		assert_has "$(go_pprof -tags -tagshow "^${label% *}\$" "$SCRATCH/pods.pb.gz")" "): ${label#* }"
	done
}

@test "containerd: a half-written file gives the short id, and the name once it is complete" {
	local id config

	id=$(id_of shopweb-7d9fapp)
	config=$SCRATCH/containerd-state/io.containerd.runtime.v2.task/k8s.io/$id/config.json
	cp "$config" "$SCRATCH/complete.json"
	truncate -s 500 "$config"
	take folded
	[[ $(groups) == "${id:0:12} bank/ledger-0/app" ]]
	profile_start retry folded --cgroup "$PARENT/kubepods"
	wait_for_cpu 400
	cp "$SCRATCH/complete.json" "$config"
	wait_for_cpu 1200
	profile_stop
	[[ $(groups) == "bank/ledger-0/app shop/web-7d9f/app" ]]
}

@test "containerd: a ctr container, whose cgroup shows no id, has its own name" {
	profile_start ctr folded --container batch
	ctr --namespace k8s.io run --rm --null-io --cgroup "$PARENT/k8s.io/batch" example.test/shop/web:1 batch job-104 300
	profile_stop
	assert_share 100 '^batch;' . 200
}

# bats test_tags=full
@test "podman: names and images, also with --rm, and restarts merge" {
	pm_run --detach --name worker example.test/shop/web:1 job-103 6000000
	"$CTRPROF" ps --cgroup "$PARENT" --container worker --json >"$OUT"
	assert_json 'map([.name, .image, .runtime, .id]) == [["worker", "example.test/shop/web:1", "podman", $id]]' \
		--arg id "$(pm inspect --format '{{.Id}}' worker)"
	profile_start exec folded --container worker
	pm exec worker job-104 500
	profile_stop
	assert_some '^worker;job-104;.*;leaf_104[; ]' 200
	pm rm --force --time 0 worker

	profile_start podman folded --container 'once*'
	pm_run --rm --name once example.test/shop/web:1 job-103 300
	pm_run --rm --name once example.test/shop/web:1 job-104 300
	profile_stop
	[[ $(groups) == once ]]
	assert_some ';leaf_103[; ]' 200
	assert_some ';leaf_104[; ]' 200
}
