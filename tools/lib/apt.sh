# shellcheck shell=bash
# Debian's sources and other architectures' packages, with no change to this machine's apt.

# private_apt DIRECTORY ARCHITECTURE ARGUMENT...: apt-get, with its lists and downloads kept there.
private_apt() {
	local home=$1 options

	options=(-qq -o "APT::Architecture=$2" -o "APT::Architectures=$2" -o APT::Sandbox::User=root
		-o "Dir::State=$home/state" -o "Dir::State::status=$home/state/status" -o "Dir::Cache=$home/cache"
		-o "Dir::Etc::SourceList=$home/sources.list" -o "Dir::Etc::SourceParts=$home/none")
	if [[ ! -e $home/updated ]]; then
		mkdir -p "$home"/{state/lists/partial,cache/archives/partial,none}
		touch "$home/state/status"
		apt-get update -qq
		# shellcheck disable=SC2016 # apt expands these
		apt-get indextargets --format '$(REPO_URI) $(RELEASE) main' 'Origin: Debian' | sort -u |
			sed 's/.*/deb &\ndeb-src &/' >"$home/sources.list"
		apt-get "${options[@]}" update
		touch "$home/updated"
	fi
	apt-get "${options[@]}" "${@:3}"
}
