#!/usr/bin/env bats
# shellcheck disable=SC2016 # jq's variables
# The closing summary and top --json say, for each container, what falls short and what helps.

load ../lib/helpers.sh

setup_file() {
	containers_begin
	private_recorders
	export OUT=$SCRATCH/out LOG=$SCRATCH/log
}

teardown_file() {
	end_recorders
	containers_end
}

# assert_row CONTAINER FILTER: its row is there, and each of its notes is in the summary too.
assert_row() {
	local name note

	name=$(group_of "$1")
	assert_json "map(select(.name == \$name)) | length == 1 and (.[0] | $2)" --arg name "$name"
	while read -r note; do
		assert_logged "$name: $note"
	done < <(jq -r --arg name "$name" '.[] | select(.name == $name) | .notes[]' "$OUT")
}

# runc has samples in each container too, and their share depends on the machine.
assert_rows() {
	assert_row busy '.complete_percent > 50 and (.notes | any(test("/job-101")) | not)'
	assert_row bare '.notes | any(test("unnamed in /bin/app, which is stripped: .*--debug-dir"))'
	assert_row lua '(.notes | any(test("Lua.s functions are named only"))) and (.notes | any(test("/usr/bin/lua")) | not)'
	assert_row jit '.notes | any(test("unnamed in \\[jit\\], which is generated code that no perf map"))'
}

@test "a busy container hides no other, and a live run, its file and a recorder give the same advice" {
	local named

	split_job bare
	image busy "$W/job-101"
	image bare "$SCRATCH/bare.bin:/bin/app"
	image jit "$W/jit"
	start_recorder r --cgroup "$PARENT" --wait -F 999
	profile_start all record
	container_run busy job-101 700
	container_run bare app 300
	container_run jit jit silent 100
	BASE=/ container_run lua lua5.4 -e 'while os.clock() < 0.3 do for i = 1, 100000 do end end'
	profile_stop
	cp "$OUT" "$SCRATCH/all.pb.gz"
	cp "$LOG" "$SCRATCH/live.log"

	"$CTRPROF" top --json -i "$SCRATCH/all.pb.gz" >"$OUT" 2>"$LOG"
	named=$(jq --arg name "$(group_of bare)" '.[] | select(.name == $name) | .named_percent' "$OUT")
	assert_rows
	LOG=$SCRATCH/live.log assert_rows
	"$CTRPROF" top --json --attach r >"$OUT" 2>"$LOG"
	assert_rows

	"$CTRPROF" top --json -i "$SCRATCH/all.pb.gz" --debug-dir "$(debug_directory)" >"$OUT" 2>"$LOG"
	assert_row bare '.named_percent > '"$named"' and (.notes | any(test("/bin/app")) | not)'
}

debug_directory() {
	install -D "$SCRATCH/bare.debug" "$SCRATCH/debug/$ID_PATH" && echo "$SCRATCH/debug"
}

@test "with 200 containers it stays short, replicas hide no other cause, and -v lists all" {
	{
		printf 'web-%d;ruby;main;rb_vm_exec 500\n' {1..200}
		echo 'small;app;[truncated];work 20'
		echo 'tiny;app;[truncated];app+0x10 3'
		echo 'fine;app;main;work 900000'
	} >"$SCRATCH/many.folded"
	"$CTRPROF" folded -i "$SCRATCH/many.folded" >"$OUT" 2>"$LOG"
	(($(wc -l <"$LOG") == 7))
	assert_logged "small: 100.0% of stacks are truncated"
	assert_logged "and 196 more containers"
	"$CTRPROF" folded -v -i "$SCRATCH/many.folded" >"$OUT" 2>"$LOG"
	(($(grep -c "^ctrprof: web-[0-9]*: Ruby's methods are named for" "$LOG") == 200))
	run -1 grep -E '^ctrprof: (tiny|fine):|more containers' "$LOG"
	"$CTRPROF" top --json -i "$SCRATCH/many.folded" >"$OUT" 2>"$LOG"
	assert_json 'map({(.name): [.complete_percent, .named_percent, (.notes | length)]}) | add |
		.fine == [100, 100, 0] and .small == [0, 100, 1] and .tiny == [0, 0, 0] and .["web-200"] == [100, 0, 1]'
}

@test "containers with too few samples each get advice together" {
	printf 'job-%d;app;main;app+0x10 2\n' {1..50} | "$CTRPROF" folded -i - >"$OUT" 2>"$LOG"
	assert_logged "ctrprof: 50.0% of frames are unnamed in app"
}
