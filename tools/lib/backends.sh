# shellcheck shell=bash
# The receivers in tests/oracles/backends, which need a later Go than Debian 12's. Needs conda.sh.

# build_backends PACKAGE OUTPUT
build_backends() {
	from_conda go1.26 --no-deps go=1.26
	GOROOT='' GOPATH=$PWD/build/go-path GOCACHE=$PWD/build/go-cache GOFLAGS=-modcacherw CGO_ENABLED=0 \
		build/full/go1.26/bin/go -C tests/oracles/backends build -buildvcs=false -o "$PWD/$2" "$1"
}
