# shellcheck shell=bash
# Images and daemons of real runtimes, all under $SCRATCH, which is no place that ctrprof knows.

# make_image NAME:TAG FILE...: a docker-archive of the base layer and those files, at $SCRATCH/NAME.tar.
make_image() {
	local name=${1%:*} tree digest

	tree=$SCRATCH/image-${name##*/}
	mkdir "$tree"
	cp -a "$SCRATCH/base" "$tree/root"
	(($# < 2)) || cp "${@:2}" "$tree/root/bin/"
	tar -C "$tree/root" -cf "$tree/layer.tar" .
	digest=$(sha256sum <"$tree/layer.tar")
	printf '{"architecture": "amd64", "os": "linux", "rootfs": {"type": "layers", "diff_ids": ["sha256:%s"]},
		"config": {"Env": ["PATH=/bin"], "Cmd": ["/bin/busybox", "sleep", "86400"]}}' "${digest%% *}" >"$tree/config.json"
	printf '[{"Config": "config.json", "RepoTags": ["%s"], "Layers": ["layer.tar"]}]' "$1" >"$tree/manifest.json"
	tar -C "$tree" -cf "$SCRATCH/${name##*/}.tar" manifest.json config.json layer.tar
}

# start_daemon NAME COMMAND...: in a cgroup below ours, so that containers_end ends it and its children.
start_daemon() {
	join_cgroup "$(mount_of pids)$PARENT/daemons" "${@:2}" &>"$SCRATCH/$1.log" 3>&- 4>&- &
	disown
}

# start_containerd [CONFIGURATION]: without one, its CRI plugin is off.
start_containerd() {
	export CONTAINERD_ADDRESS=$SCRATCH/containerd.sock
	cat >"$SCRATCH/containerd.toml" <<-EOF
		version = 2
		root = "$SCRATCH/containerd-root"
		state = "$SCRATCH/containerd-state"
		disabled_plugins = ["io.containerd.internal.v1.opt"$([[ -n ${1:-} ]] || echo ', "io.containerd.grpc.v1.cri"')]
		[grpc]
		address = "$CONTAINERD_ADDRESS"
		${1:-}
	EOF
	start_daemon containerd "${@:2}" containerd --config "$SCRATCH/containerd.toml"
	eventually test -S "$CONTAINERD_ADDRESS"
}
