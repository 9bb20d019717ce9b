#!/usr/bin/env bats
# top in a real terminal.

load ../lib/helpers.sh
load ../lib/terminal.sh

setup_file() {
	containers_begin
	image alpha "$W/work"
	image beta "$W/job-102"
	RESOURCES='"cpu": {"quota": 60000, "period": 100000}' container_start alpha work split 6000000
	RESOURCES='"cpu": {"quota": 20000, "period": 100000}' container_start beta job-102 6000000
	raise_weight
	cat >"$SCRATCH/shop.txt" <<-EOF
		shop/web-1/app;nginx;main;serve;parse 50
		shop/web-1/app;nginx;main;serve;send;write_[k] 30
		shop/web-1/app;cron;main;tidy;parse 20
		shop/web-1/proxy;envoy;main;relay 40
		bank/日本語のポッド/db;postgres;main;並べ替え 70
	EOF
}

teardown() {
	terminal_end
}

# open_top OPTION...: in 80x24. Afterwards the screen says how it ended.
open_top() {
	rm -f "$SCRATCH/after"
	terminal new-session -d -x 80 -y 24 -c "$SCRATCH" "ulimit -c 0; stty -g >$SCRATCH/before; ${WITH:-} $CTRPROF top $*;
		echo status \$?; stty -g >$SCRATCH/after; sleep 600"
}

assert_restored() {
	expect_screen "status $1"
	eventually test -s "$SCRATCH/after"
	cmp "$SCRATCH/before" "$SCRATCH/after"
	[[ $(terminal display-message -p '#{alternate_on}#{cursor_flag}#{keypad_cursor_flag}') == 010 ]]
}

@test "top shows each container's figures and history, and the selected one's functions" {
	open_top --cgroup "$PARENT" -d 300ms -F 499
	expect_screen "FUNCTIONS OF $(group_of alpha)"
	expect_screen "^$(group_of alpha) +[0-9.]+ [^ ]{8,24} +60% +[0-9]+% +[0-9]+ +[0-9.]+[KM]  half$"
	expect_screen '^ +[0-9.]+ +[0-9.]+  three_tenths$'
	press Down '^ +[0-9.]+ +[0-9.]+  leaf_102$'
	press Enter "^ *100.0 +$(pid_of beta)  job-102  job-102 6000000$"
	press Escape "containers by cpu"
	press "s p" "by name  PAUSED"
	sleep 1 # the first line may be drawn before the others
	shows PAUSED
	cp "$SCRATCH/screen" "$SCRATCH/paused"
	sleep 1
	shows PAUSED
	cmp "$SCRATCH/paused" "$SCRATCH/screen"
	terminal resize-window -x 50 -y 10
	expect_screen '^Enter open  y why  f flame  w save  \? help  q quit$'
	terminal send-keys q
	assert_restored 0
}

@test "the selection stays on its container while the rows move" {
	open_top --cgroup "$PARENT" -d 300ms
	expect_screen "FUNCTIONS OF $(group_of alpha)"
	oci pause alpha
	eventually is_first beta
	oci resume alpha
	grep -q "FUNCTIONS OF $(group_of alpha)" "$SCRATCH/screen"
}

is_first() {
	shows . && [[ $(sed -n 3p "$SCRATCH/screen") == "$(group_of "$1")"* ]]
}

shows_table() {
	shows "$1" && [[ $(grep -A 2 "$1" "$SCRATCH/screen" | tr -s ' \n' ' ') == " $2 " ]]
}

# expect_table HEADING WORDS: those of its first three lines. The lines above may be drawn before them.
expect_table() {
	PATIENCE=20 eventually shows_table "$@" || fail "$(<"$SCRATCH/screen")"
}

@test "Enter goes down to processes and functions, then to callers and callees, and Esc comes back" {
	open_top -i shop.txt
	expect_screen 'FUNCTIONS OF shop/web-1/app'
	press Enter '^  80.0 +-  nginx$'
	expect_screen '^  70.0    70.0  parse$'
	press Enter '^shop/web-1/app > parse '
	expect_table CALLERS 'TOTAL% CALLERS 50.0 serve 20.0 tidy'
	press Enter '^shop/web-1/app > serve '
	expect_table CALLEES 'SELF% TOTAL% CALLEES 50.0 50.0 parse 0.0 30.0 send'
	press Escape '^shop/web-1/app > parse '
	press "Left Up Enter" '^shop/web-1/app > cron '
	expect_screen '^ 100.0   100.0  parse$'
	press s '^shop/web-1/app > cron .* by total$'
}

@test "Enter goes down to pids with their command lines, and to threads" {
	image pool "$W/waits"
	container_start pool sh -c 'waits fidgets 2 & exec waits fidgets 1'
	open_top --cgroup "$PARENT/$(id_of pool)" -d 300ms
	expect_screen "FUNCTIONS OF $(group_of pool)"
	press Enter '\(2\)  waits$'
	press "Home Enter" "$(pid_of pool)  waits  waits fidgets 1$"
	press "/ s Space 2 Enter Home Enter" '^Process [0-9]+: waits fidgets 2$'
	expect_screen '^TOTAL%     TID  THREAD'
	press "Home Enter" ' > waits > .*read [0-9]+  '
	container_remove pool
}

@test "y says why the selected container is slow, by sampling its waits or from those at hand" {
	open_top --cgroup "$PARENT/$(id_of beta)" -d 300ms
	expect_screen "FUNCTIONS OF $(group_of beta)"
	press y '^Sampling its CPU time and its waits'
	expect_screen "^$(group_of beta) was held back by its CPU limit"
	expect_screen '^  running in  leaf_102 <'
	press Escape 'FUNCTIONS OF'
	terminal_end

	open_top --cgroup "$PARENT/$(id_of beta)" --wall --wakers -d 1
	expect_screen "^$(group_of beta) +[0-9.]+ +0 +0 +[0-9]+ +[78][0-9] +20%  (leaf_102|cpu_ms)$"
	press y "^$(group_of beta) was held back by its CPU limit"
}

@test "top filters as one types, groups, helps, and lines up wide characters" {
	open_top -i shop.txt
	expect_screen '^bank/\.\.のポッド/db +- .* 並べ替え$'
	# Its last column starts where the heading's does.
	[[ $(grep ^bank "$SCRATCH/screen" | sed 's/並べ替え$//' | LC_ALL=C.UTF-8 wc -L) == $(sed -n '2s/HOTTEST.*//p' "$SCRATCH/screen" | wc -L) ]]
	press "/ P r o" 'FUNCTIONS OF shop/web-1/proxy'
	run -1 shows '^(bank|shop/web-1/app)'
	press "BSpace BSpace BSpace 日 Enter" '^\[日\] '
	expect_screen 'FUNCTIONS OF bank/'
	press Escape '^shop/web-1/app '
	press g '^shop/web-1 +- '
	press g '^shop +- '
	press '?' 'THROTTLED  the share'
	press Escape 'namespaces by cpu'
}

@test "top says that it lists processes" {
	open_top -i shop.txt --by process
	expect_screen 'processes by cpu'
}

@test "f shows a flame graph that the arrows zoom, and w saves the view" {
	open_top -i shop.txt
	expect_screen 'FUNCTIONS OF shop/web-1/app'
	press f '^total 80.0%  self 0.0%  nginx$'
	expect_screen '^\|cron {11}\|nginx$'
	press "Down Down Down" '^total 50.0%  self 50.0%  parse$'
	expect_screen '^\|parse {44}\|send$'
	run -1 shows cron
	press Right '^total 30.0%  self 0.0%  send$'
	press "Up Up Up Left" '^total 20.0%  self 0.0%  cron$'
	press w '^Saved ctrprof-[0-9-]+\.svg$'

	local saved

	saved=$SCRATCH/$(sed -n 's/^Saved //p' "$SCRATCH/screen")
	xmllint --noout "$saved"
	grep -q '<title>all (100 samples' "$saved"
	grep -q 'of shop/web-1/app</text>' "$saved"
}

has_colour() {
	terminal capture-pane -pe | grep -qE $'\e\\[([0-9]+;)*[34][0-7]m'
}

@test "top has colours unless NO_COLOR is set" {
	open_top -i shop.txt
	expect_screen FUNCTIONS
	has_colour
	terminal_end
	WITH=NO_COLOR=1 open_top -i shop.txt
	press f '\|nginx'
	run -1 has_colour
}

@test "the terminal is restored whatever signal ends top" {
	local ending

	for ending in TERM:0 INT:0 QUIT:131 SEGV:139; do
		open_top -i shop.txt
		expect_screen FUNCTIONS
		kill "-${ending%:*}" "$(terminal_child)"
		assert_restored "${ending#*:}"
		terminal_end
	done
}

@test "top --off-cpu has a column for each reason" {
	open_top --cgroup "$PARENT" --off-cpu -d 500ms
	expect_screen '^CONTAINER +SLEEP% +IO% +RUNQ% +THROT% +LIMIT  WAITS MOST IN$'
	expect_screen "^$(group_of beta) +0 +0 +[0-9]+ +[1-9][0-9] +20%  (leaf_102|cpu_ms)$"
}
