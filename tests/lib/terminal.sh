# shellcheck shell=bash
# A real terminal to type into and read from.

terminal() {
	tmux -u -S "$SCRATCH/tmux" -f /dev/null "$@" 3>&-
}

terminal_end() {
	terminal kill-server 2>/dev/null || true
	eventually terminal_has_ended
}

terminal_has_ended() {
	[[ $(terminal list-sessions 2>&1) != *"exited unexpectedly"* ]]
}

shows() {
	terminal capture-pane -p >"$SCRATCH/screen"
	grep -qE "$1" "$SCRATCH/screen"
}

expect_screen() {
	PATIENCE=20 eventually shows "$1" || fail "$(<"$SCRATCH/screen")"
}

# press KEYS PATTERN: an Escape must be last, or the next key would be read as part of it.
press() {
	local keys

	read -ra keys <<<"$1"
	terminal send-keys "${keys[@]}"
	expect_screen "$2"
}

# The process that the terminal's shell has started.
terminal_child() {
	pgrep --parent "$(terminal display-message -p '#{pane_pid}')"
}
