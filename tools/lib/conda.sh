# shellcheck shell=bash
# Programs that Debian 12 lacks, from conda-forge into build/full. Nothing is installed on the machine.

# from_conda DIRECTORY [OPTION...] PACKAGE...
from_conda() {
	local prefix=$PWD/build/full/$1

	[[ ! -e $prefix/fetched ]] || return 0
	echo "Fetching ${*: -1} from conda-forge" >&2
	micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "${@:2}" >/dev/null
	touch "$prefix/fetched"
}
