# shellcheck shell=bash
# Debian's sources, and other releases' and architectures' packages, with no change to this machine's apt.

DEBIAN_KEYS=/usr/share/keyrings/debian-archive-keyring.gpg

# A line for each of this machine's: its address and its release.
debian_sources() {
	# shellcheck disable=SC2016 # apt expands these
	apt-get indextargets --format '$(REPO_URI) $(RELEASE)' 'Origin: Debian' | sort -u
}

debian_mirror() {
	debian_sources | awk '$2 !~ /-/ && !found++ { print $1 }'
}

debian_release() {
	debian_sources | awk '$2 !~ /-/ && !found++ { print $2 }'
}

# private_apt DIRECTORY ARCHITECTURE ARGUMENT...: apt-get, with its lists and downloads kept there.
# RELEASE names another release than this machine's.
private_apt() {
	local home=$1 options

	options=(-qq -o "APT::Architecture=$2" -o "APT::Architectures=$2" -o APT::Sandbox::User=root
		-o "Dir::State=$home/state" -o "Dir::State::status=$home/state/status" -o "Dir::Cache=$home/cache"
		-o "Dir::Etc::SourceList=$home/sources.list" -o "Dir::Etc::SourceParts=$home/none")
	if [[ ! -e $home/updated ]]; then
		mkdir -p "$home"/{state/lists/partial,cache/archives/partial,none}
		touch "$home/state/status"
		apt-get update -qq
		if [[ -n ${RELEASE:-} ]]; then
			echo "deb [signed-by=$DEBIAN_KEYS] $(debian_mirror) $RELEASE main"
		else
			debian_sources | sed 's/.*/deb & main\ndeb-src & main/'
		fi >"$home/sources.list"
		apt-get "${options[@]}" update
		touch "$home/updated"
	fi
	apt-get "${options[@]}" "${@:3}"
}

# unpack DIRECTORY PACKAGE-FILE...: with /bin and /lib in /usr, and links that stay inside.
unpack() {
	local package link

	mkdir -p "$1"/usr/{bin,sbin,lib}
	ln -sf usr/bin usr/sbin usr/lib "$1/"
	for package in "${@:2}"; do
		dpkg-deb --fsys-tarfile "$package" | tar -x --keep-directory-symlink -C "$1"
	done
	while read -r link; do
		ln -sfnr "$1$(readlink "$link")" "$link"
	done < <(find "$1/usr/lib" -lname '/*')
}
