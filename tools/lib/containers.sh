# shellcheck shell=bash
# Real runc containers on overlay roots, for the demo and the tests. All that they leave is under
# $SCRATCH and the cgroup $PARENT, and containers_end removes both.

containers_begin() {
	SCRATCH=$(mktemp -d /tmp/ctrprof-XXXXXX)
	PARENT=/${SCRATCH##*/}
	export SCRATCH PARENT
	mount -t tmpfs -o mode=755 ctrprof "$SCRATCH"
	mkdir -p "$SCRATCH"/base/{bin,proc,dev,tmp}
	cp /bin/busybox "$SCRATCH/base/bin/"
	ln -s busybox "$SCRATCH/base/bin/sh"
	if [[ $HOSTTYPE == aarch64 ]]; then
		cp --parents /lib/ld-linux-aarch64.so.1 /lib/aarch64-linux-gnu/libc.so.6 "$SCRATCH/base"
	else
		cp --parents /lib64/ld-linux-x86-64.so.2 /lib/x86_64-linux-gnu/libc.so.6 "$SCRATCH/base"
	fi
}

stop_containers() {
	local state

	for state in "$SCRATCH"/runc/*; do
		[[ ! -e $state ]] || oci delete --force "${state##*/}"
	done
}

containers_end() {
	local mount

	stop_containers
	for mount in $(cgroup_mounts); do
		[[ ! -d $mount$PARENT ]] || remove_cgroup "$mount$PARENT"
	done
	umount --recursive --lazy "$SCRATCH"
	rmdir "$SCRATCH"
}

# cgroup_mounts [OPTION]: the mount points, of all hierarchies or of those with a v1 controller.
# shellcheck disable=SC2120
cgroup_mounts() {
	local point type options

	while read -r _ point type options _; do
		if [[ $type == cgroup* && ,$options, == *,${1:-rw},* ]]; then
			echo "$point"
		fi
	done </proc/self/mounts
}

# Ends what runs in a cgroup of ours, given by its directory, and removes it.
remove_cgroup() {
	local pids tries

	for ((tries = 0; tries < 100; tries++)); do
		find "$1" -depth -type d -delete 2>/dev/null && return 0 # in a trap, a bare return gives the failure that set it off
		mapfile -t pids < <(find "$1" -name cgroup.procs -exec cat {} +)
		((${#pids[@]} == 0)) || kill -KILL "${pids[@]}" 2>/dev/null || true
		sleep 0.1
	done
	return 1
}

oci() {
	runc --root "$SCRATCH/runc" "$@"
}

# A container's id: its name, as hex digits.
id_of() {
	local hex

	hex=$(printf %s "$1" | od -An -v -tx1)
	printf -v hex '%-64s' "${hex//[[:space:]]/}"
	echo "${hex// /0}"
}

# image NAME [FILE[:PATH]...]: gives a container a layer of its own. A file goes to /bin by default.
image() {
	local layer=$SCRATCH/$1/layer file path

	mkdir -p "$SCRATCH/$1"/{layer,upper,work,rootfs}
	for file in "${@:2}"; do
		[[ $file == *:* ]] || file+=:/bin/${file##*/}
		path=$layer${file#*:}
		[[ -d ${path%/*} ]] || mkdir -p "${path%/*}"
		cp "${file%%:*}" "$path"
	done
}

# Writes the bundle. CGROUP, BASE (the lowest layer), READ_ONLY and RESOURCES (JSON) may be set for the call.
container_prepare() {
	local name=$1 bundle=$SCRATCH/$1 word args="" id

	id=$(id_of "$name")
	[[ -d $bundle ]] || image "$name"
	mount -t overlay ctrprof -o "lowerdir=$bundle/layer:${BASE:-$SCRATCH/base},upperdir=$bundle/upper,workdir=$bundle/work" "$bundle/rootfs"
	for word in "${@:2}"; do
		word=${word//\\/\\\\}
		word=${word//\"/\\\"}
		args+="${args:+, }\"${word//[$'\n\t']/ }\""
	done
	printf '%s\n' "{\"ociVersion\": \"1.0.2\", \"root\": {\"path\": \"rootfs\", \"readonly\": ${READ_ONLY:-false}}," \
		'"process": {"cwd": "/", "env": ["PATH=/bin:/usr/bin:/usr/sbin"], "user": {"uid": 0, "gid": 0},' \
		"\"capabilities\": {\"bounding\": [$CAPABILITIES], \"permitted\": [$CAPABILITIES], \"effective\": [$CAPABILITIES]}," \
		"\"args\": [$args]}," \
		'"mounts": [{"destination": "/proc", "type": "proc", "source": "proc"},' \
		'{"destination": "/dev", "type": "tmpfs", "source": "tmpfs"}],' \
		"\"linux\": {\"cgroupsPath\": \"${CGROUP:-$PARENT/$id}\", \"resources\": {${RESOURCES:-}}," \
		'"namespaces": [{"type": "pid"}, {"type": "mount"}, {"type": "ipc"}, {"type": "uts"}, {"type": "network"}]}}' \
		>"$bundle/config.json"
}

CAPABILITIES='"CAP_CHOWN", "CAP_DAC_OVERRIDE", "CAP_SETUID", "CAP_SETGID"'

# container_run NAME COMMAND...: runs it to its end. Its cgroup is gone afterwards.
container_run() {
	container_prepare "$@"
	oci run --no-new-keyring --bundle "$SCRATCH/$1" "$1" </dev/null
}

# container_start NAME COMMAND...: leaves it running.
container_start() {
	container_prepare "$@"
	container_launch "$1"
}

# container_launch NAME: starts one that is prepared.
container_launch() {
	oci run --no-new-keyring --detach --bundle "$SCRATCH/$1" --pid-file "$SCRATCH/$1/pid" "$1" </dev/null &>"$SCRATCH/$1/log" 3>&- ||
		{ cat "$SCRATCH/$1/log" >&2 && return 1; }
}

# Removes a container and its files, as a runtime does. It fails if the unmount does.
container_remove() {
	[[ ! -e $SCRATCH/runc/$1 ]] || oci delete --force "$1"
	umount "$SCRATCH/$1/rootfs"
	rm -r "${SCRATCH:?}/$1"
}
