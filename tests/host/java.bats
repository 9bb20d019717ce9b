#!/usr/bin/env bats
# shellcheck disable=SC2030,SC2031 # a test changes JAVA for itself alone
# A HotSpot JVM with no flags. tests/full/java.bats has the other versions, and real programs.

load ../lib/helpers.sh
load ../lib/shop.sh
load ../lib/java.sh

JDK=/usr/lib/jvm/java-17-openjdk-amd64
JAVA=("$JDK/bin/java")

setup_file() {
	containers_begin
}

teardown() {
	end_app
}

was_signalled() {
	[[ -e $SCRATCH/app/upper/tmp/.java_pid1 ]] || grep -q 'Full thread dump' "$SCRATCH/app/log"
}

@test "a 50/30/20 split among inlined methods, with their lines, in a recording; and the JVM gets no signal" {
	check_java_split
	run -1 was_signalled
}

@test "98% of chains are right through lambdas, recursion and JNI: as another user, with a read-only root and attaching disabled" {
	JAVA=(setpriv --reuid 1234 --regid 1234 --clear-groups "${JAVA[@]}" -XX:+DisableAttachMechanism)
	READ_ONLY=true check_java_chains
}

@test "a thread that was blocked on a monitor before ctrprof began shows the method that wants it" {
	check_java_monitor
}

@test "samples between compiled and interpreted methods skip no frame" {
	check_java_calls -XX:CompileCommand=quiet '-XX:CompileCommand=dontinline,Shop*::*' '-XX:CompileCommand=exclude,Shop*::price'
}

@test "a job of 300 ms has its names, though it was gone before ctrprof could look" {
	run_job_unseen "${JAVA[@]}" -cp "$W" Shop split 0.3
	assert_share 95 "$FROM_MAIN$(methods split)" 'Shop\.|\[jit\]' 50
}

# bats test_tags=full
@test "methods that are only interpreted are named" {
	check_java_chains -Xint
}

# bats test_tags=full
@test "a JVM whose layout is not known gets native frames and one note, and is asked for its map" {
	LC_ALL=C sed s/_scopes_pcs_offset/_scopes_xyz_offset/g "$JDK/lib/server/libjvm.so" >"$SCRATCH/libjvm.so"
	image app "$SCRATCH/libjvm.so:$JDK/lib/server/libjvm.so"
	start_shop split -Xshare:off
	sample_app folded 1500
	(($(grep -c 'libjvm.so is no HotSpot that ctrprof knows' "$LOG") == 1))
	assert_share 100 '^[^;]*;[^;]*;\[truncated\];[^;]*_\[j\](;[^;]*([^]]|_\[[ik]\]))*'"$END" '_\[j\]' 500
	assert_logged 'start its JVM with -XX:+PreserveFramePointer'
	was_signalled
}
