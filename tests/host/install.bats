#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # inner shells' variables, and those that `run` sets
# What `make install`, `make deb` and `make STATIC=1` give, away from the checkout.

load ../lib/helpers.sh
load ../lib/terminal.sh

setup_file() {
	containers_begin
	make -s -C "$ROOT" deb
	dpkg -x "$ROOT"/build/ctrprof_*.deb "$SCRATCH/package"
	export OUT=$SCRATCH/out LOG=$SCRATCH/log SHARE=$SCRATCH/package/usr/share
	cp "$W/job-101" "$SCRATCH/"
}

@test "the package's ctrprof does its main job, and the package says what it needs" {
	cd "$SCRATCH"
	package/usr/bin/ctrprof folded -F 999 -- ./job-101 200 >"$OUT" 2>"$LOG"
	assert_some "${MAIN}outer;leaf_101" 150
	run -0 dpkg-deb --field "$ROOT"/build/ctrprof_*.deb Depends
	[[ $output == *libbpf1*libevent* ]]
	grep -qx 'ExecStart=/usr/bin/ctrprof start node --foreground' package/usr/lib/systemd/system/ctrprof-recorder.service
}

commands() {
	"$CTRPROF" --help | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\) .*/\1/p'
}

options_of() {
	"$CTRPROF" "$1" --help | sed -n 's/^  [- ].[, ] \(--[a-z-]*\).*/\1/p'
}

# complete_in_bash WORD...: the last is being completed.
complete_in_bash() {
	bash -c 'source "$0"; COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)); _ctrprof ctrprof "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[*]}"' \
		"$SHARE/bash-completion/completions/ctrprof" ctrprof "$@"
}

@test "the manual page and the completions have every command and option" {
	local command option manual

	manual=$(MANWIDTH=200 man --warnings --local-file "$SHARE/man/man8/ctrprof.8.gz" 2>"$LOG")
	[[ ! -s $LOG ]] || fail "$(<"$LOG")"
	(($(commands | wc -l) > 10 && $(options_of top | wc -l) > 20))
	for command in $(commands); do
		assert_has "$manual" "ctrprof $command"
		[[ $(complete_in_bash "$command" --) == "$(options_of "$command" | xargs)" ]]
		for option in $(options_of "$command"); do
			grep -qE -- "^ +(-., )?$option( |$)" <<<"$manual"
			grep -qF -- "*$option" "$SHARE/zsh/vendor-completions/_ctrprof"
		done
	done
	[[ $(complete_in_bash fl) == flame && $(complete_in_bash top --sort t) == throttled ]]
}

@test "zsh completes commands, options and their values" {
	terminal new-session -d -x 120 -y 24 -c "$SCRATCH" "HOME=$SCRATCH zsh -f"
	terminal send-keys "fpath+=$SHARE/zsh/vendor-completions; autoload compinit; compinit -u -D" Enter "ctrprof fol" Tab "--off-" Tab "--by im" Tab
	expect_screen 'ctrprof folded --off-cpu --by image'
	terminal_end
}

profile_from() {
	chroot "$1" /ctrprof folded --cgroup "$PARENT" -F 999 -d 300ms >"$OUT" 2>"$LOG"
}

@test "the static binary is under 8 MB, and needs nothing else in its root: not even for top" {
	local empty=$SCRATCH/empty

	mkdir -p "$empty"/{proc,sys}
	strip -o "$empty/ctrprof" "$ROOT/build/static/ctrprof"
	report "$(stat -c %s "$empty/ctrprof") bytes"
	(($(stat -c %s "$empty/ctrprof") < 8000000))
	chroot "$empty" /ctrprof --version
	image busy "$W/job-102"
	container_start busy job-102 600000

	mount -t proc proc "$empty/proc"
	mount --rbind /sys "$empty/sys"
	profile_from "$empty"
	sample_until 150 "^$(group_of busy);" profile_from "$empty"
	assert_some "^$(group_of busy);job-102;_start;.*;main;outer;leaf_102" 100
	terminal new-session -d -x 80 -y 24 "TERM=unheard-of chroot $empty /ctrprof top --cgroup $PARENT"
	expect_screen "FUNCTIONS OF $(group_of busy)"
	terminal_end
	container_remove busy
}

@test "the demo prints a table of its containers, leaves a flame graph, and finds the planted lock" {
	rm -f "$ROOT/build/demo.svg"
	run -0 "$ROOT/tools/demo"
	[[ $output == */shop*half* && $output == */sorter* ]]
	[[ $output == *"/ledger waited for a lock"*"waiting in  update_balance"*"held by     recount_ledger"* ]] || fail "$output"
	grep -q '<title>three_tenths ' "$ROOT/build/demo.svg"
}
