#!/usr/bin/env bats
# Each long-term version of HotSpot, each collector and tier, and real programs against JFR.

load ../lib/helpers.sh
load ../lib/shop.sh
load ../lib/java.sh

# JDK 25's samples of CPU time. Execution samples also take threads that wait for a CPU, and put a
# twentieth of Tomcat's on one call in doRun, where the samples of CPU time find next to nothing.
JFR=(-XX:FlightRecorderOptions=stackdepth=1024
	'-XX:StartFlightRecording=filename=/tmp/app.jfr,settings=none,+jdk.CPUTimeSample#enabled=true,+jdk.CPUTimeSample#throttle=2ms')
TOMCAT=/usr/share/java/tomcat10-embed-core.jar:/usr/share/java/tomcat10-annotations-api.jar

setup_file() {
	containers_begin
}

teardown() {
	end_app
}

# use_jdk VERSION [FLAG...]
use_jdk() {
	JDK=$ROOT/build/full/jdk$1
	[[ ! -d $JDK/lib/jvm ]] || JDK+=/lib/jvm
	JAVA=("$JDK/bin/java" "${@:2}")
}

check_jdk() {
	local no_inlining=(-XX:CompileCommand=quiet '-XX:CompileCommand=dontinline,Shop*::*')

	use_jdk "$1"
	check_java_split
	check_java_chains
	check_java_monitor
	check_java_unloading
	check_java_deoptimising
	check_java_calls -Xint
	check_java_calls "${no_inlining[@]}"
	check_java_calls "${no_inlining[@]}" -XX:TieredStopAtLevel=1
	check_java_calls "${no_inlining[@]}" '-XX:CompileCommand=exclude,Shop*::price'
}

@test "JDK 8" {
	check_jdk 8
}

@test "JDK 11" {
	check_jdk 11
}

@test "JDK 17" {
	check_jdk 17
}

@test "JDK 21" {
	check_jdk 21
	check_virtual_threads
}

@test "JDK 25" {
	check_jdk 25
	check_virtual_threads
	check_virtual_threads -Xint
	check_virtual_threads -XX:+UseCompactObjectHeaders -XX:-UseCompressedOops
}

@test "the serial collector, which is the default on one CPU, and ZGC" {
	local version collector

	for version in 17 25; do
		for collector in Serial Z; do
			use_jdk $version "-XX:+Use${collector}GC"
			check_java_split
			check_java_unloading
			((version < 21)) || check_virtual_threads
		done
	done
}

# read_recording [FILTER...]: each is an option of `jfr scrub`.
read_recording() {
	"$JDK/bin/jfr" scrub "$@" "$SCRATCH/app/upper/tmp/app.jfr" "$SCRATCH/kept.jfr" >/dev/null
	"$JDK/bin/jfr" print --stack-depth 1024 --events jdk.CPUTimeSample "$SCRATCH/kept.jfr" >"$SCRATCH/printed.jfr"
}

@test "javac agrees with JFR" {
	use_jdk 25
	image app
	unzip -q "$JDK/lib/src.zip" 'java.xml/*' -x '*/module-info.java' -d "$SCRATCH/app/layer"
	(cd "$SCRATCH/app/layer" && find java.xml -name '*.java' >files)
	profile_start app folded
	BASE=/ container_run app "$JDK/bin/javac" "${JFR[@]/#/-J}" -nowarn --patch-module java.xml=/java.xml -d /tmp/classes @/files >/dev/null
	profile_stop
	read_recording
	assert_some 'javac\.comp\.Attr\.attribClass' 1000
	assert_agrees "$SCRATCH/printed.jfr"
}

@test "Tomcat under load agrees with JFR" {
	use_jdk 25
	image app
	"$JDK/bin/javac" -cp "$TOMCAT" -d "$SCRATCH/app/layer/classes" "$ROOT/tests/workloads/scripts/Store.java"
	start_app "${JAVA[@]}" "${JFR[@]}" -cp "$TOMCAT:/classes" Store
	profile_start app folded
	load_app wrk --threads 1 --connections 8 --duration 30 'http://127.0.0.1:8080/items/7?q=ink'
	profile_stop
	kill -TERM "$(pid_of app)"
	eventually is_gone "$(pid_of app)"
	read_recording --exclude-threads main # which starts Tomcat, before the profile begins
	assert_some 'Http11Processor\.service.*;Store\.doGet' 1000
	assert_agrees "$SCRATCH/printed.jfr"
}
