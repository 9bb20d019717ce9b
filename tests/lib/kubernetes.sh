# shellcheck shell=bash
# A cluster of one node inside a guest: etcd, the API server, its controllers and a kubelet. Needs runtimes.sh.

NODE_ADDRESS=10.0.0.1
export PATH=$ROOT/build/full/k8s/bin:$PATH

# write_kubeconfig USER: that is also the token.
write_kubeconfig() {
	cat >"$SCRATCH/$1.kubeconfig" <<-EOF
		{"apiVersion": "v1", "kind": "Config", "current-context": "test",
		"clusters": [{"name": "test", "cluster": {"server": "https://127.0.0.1:6443", "insecure-skip-tls-verify": true}}],
		"users": [{"name": "test", "user": {"token": "$1"}}], "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}]}
	EOF
}

# slowly COMMAND...: for `eventually`, since each kubectl takes seconds here.
slowly() {
	"$@" &>/dev/null || ! sleep 5
}

# The users are admin, and dev, who has no rights yet.
start_control_plane() {
	local common=(--kubeconfig "$SCRATCH/admin.kubeconfig" --leader-elect=false --secure-port 0)

	write_kubeconfig admin
	write_kubeconfig dev
	export KUBECONFIG=$SCRATCH/admin.kubeconfig
	printf '%s\n' admin,admin,1,system:masters dev,dev,2 >"$SCRATCH/tokens"
	openssl ecparam -name prime256v1 -genkey -noout -out "$SCRATCH/accounts.key"
	start_daemon etcd etcd --data-dir "$SCRATCH/etcd" --unsafe-no-fsync --log-level error
	start_daemon apiserver kube-apiserver --etcd-servers http://127.0.0.1:2379 --cert-dir "$SCRATCH/certificates" \
		--advertise-address $NODE_ADDRESS --token-auth-file "$SCRATCH/tokens" --authorization-mode RBAC --allow-privileged \
		--service-account-issuer https://test --service-account-{key,signing-key}-file="$SCRATCH/accounts.key" \
		--service-cluster-ip-range 10.2.0.0/24 --kubelet-preferred-address-types InternalIP --enable-priority-and-fairness=false \
		--disable-admission-plugins ServiceAccount --watch-cache=false
	eventually slowly curl -fk --oauth2-bearer admin https://127.0.0.1:6443/readyz || fail "$(tail "$SCRATCH/apiserver.log")" || return
	start_daemon controllers kube-controller-manager "${common[@]}" --controllers deployment,replicaset,daemonset,garbagecollector
	start_daemon scheduler kube-scheduler "${common[@]}"
}

# start_node PAUSE-IMAGE
start_node() {
	mkdir "$SCRATCH/cni"
	echo '{"cniVersion": "1.0.0", "name": "pods", "plugins": [{"type": "ptp", "ipam": {"type": "host-local", "subnet": "10.1.0.0/24",
		"routes": [{"dst": "0.0.0.0/0"}]}}]}' >"$SCRATCH/cni/pods.conflist"
	start_containerd "[plugins.\"io.containerd.grpc.v1.cri\"]
		sandbox_image = \"$1\"
		disable_apparmor = true
		disable_hugetlb_controller = true
		cni = {bin_dir = \"/usr/lib/cni\", conf_dir = \"$SCRATCH/cni\"}"
	cat >"$SCRATCH/kubelet.json" <<-EOF
		{"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration",
		"containerRuntimeEndpoint": "unix://$CONTAINERD_ADDRESS", "cgroupDriver": "cgroupfs", "healthzPort": 0, "failSwapOn": false,
		"makeIPTablesUtilChains": false, "localStorageCapacityIsolation": false, "resolvConf": "", "evictionHard": {"memory.available": "10Mi"},
		"authentication": {"anonymous": {"enabled": true}, "webhook": {"enabled": false}}, "authorization": {"mode": "AlwaysAllow"}}
	EOF
	start_daemon kubelet kubelet --config "$SCRATCH/kubelet.json" --root-dir "$SCRATCH/kubelet" --cert-dir "$SCRATCH/certificates" \
		--kubeconfig "$KUBECONFIG" --node-ip $NODE_ADDRESS
}

# start_cluster PAUSE-IMAGE
start_cluster() {
	mount --make-rshared /
	hostname node
	/run/busybox ip address add $NODE_ADDRESS/32 dev lo
	start_control_plane
	start_node "$1"
	# No controller of nodes runs, which would take this off.
	eventually slowly kubectl taint node node node.kubernetes.io/not-ready- || fail "$(tail "$SCRATCH/kubelet.log")"
}
