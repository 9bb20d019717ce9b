# shellcheck shell=bash
# Debian packages, and installing those that are missing.

# shellcheck disable=SC2034 # read by the scripts that source this
BUILD_PACKAGES=(make gcc libc6-dev pkg-config clang bpftool libbpf-dev libelf-dev libdw-dev zlib1g-dev
	liblzma-dev libbz2-dev libiberty-dev libjson-c-dev libncurses-dev libseccomp-dev libsodium-dev libevent-dev
	libzstd-dev libdeflate-dev libmbedtls-dev libcapstone-dev libprotobuf-c-dev protobuf-c-compiler)

# shellcheck disable=SC2034
CONTAINER_PACKAGES=(runc busybox-static)

die() {
	echo "${0##*/}: $*" >&2
	exit 1
}

need_root() {
	((EUID == 0)) || die "this starts containers and loads BPF: run it with sudo"
}

# note_our_packages DIRECTORY, has_our_packages DIRECTORY: a root is fetched again when those lists change.
note_our_packages() {
	echo "${BUILD_PACKAGES[*]} ${CONTAINER_PACKAGES[*]}" >"$1/fetched"
}

has_our_packages() {
	grep -qsxF "${BUILD_PACKAGES[*]} ${CONTAINER_PACKAGES[*]}" "$1/fetched"
}

install_packages() {
	local package missing=()

	command -v dpkg-query >/dev/null || die "not a Debian system: install the equivalents of: $*"
	for package; do
		[[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
	done
	((${#missing[@]})) || return 0

	echo "Installing missing packages: ${missing[*]}" >&2
	apt-get update -qq
	# Some are servers. With this policy, installing does not start them.
	# shellcheck disable=SC2016 # the inner shell expands these
	DEBIAN_FRONTEND=noninteractive bash -ec '
		if [ ! -e /usr/sbin/policy-rc.d ]; then
			trap "rm -f /usr/sbin/policy-rc.d" EXIT
			printf "#!/bin/sh\nexit 101\n" >/usr/sbin/policy-rc.d
			chmod +x /usr/sbin/policy-rc.d
		fi
		apt-get install -y -qq --no-install-recommends "$@" >/dev/null' - "${missing[@]}"
}
