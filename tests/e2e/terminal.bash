# A real terminal: tmux, with an interactive bash that starts in the working directory.

open_terminal() {
	needs tmux
	background tmux tmux -D -S "$SCRATCH/tmux" -f /dev/null
	wait_for term show-options -g status
	term new-session -d -x 200 -y 50 -c "$PWD" "env PS1='outside> ' bash --norc --noprofile"
	await_screen 'outside>'
}

term() { tmux -S "$SCRATCH/tmux" "$@"; }
screen_text() { term capture-pane -p -J -S -500; }
screen_has() { screen_text | grep -Eq -- "$1"; }
last_line_has() { screen_text | grep -v '^ *$' | tail -n 1 | grep -Eq -- "$1"; }
press() { term send-keys "$@"; }

# A line that is typed ahead of its reader arrives while the shell has the terminal raw, where Enter's
# carriage return would not become a newline.
enter() { term send-keys -l -- "$1"$'\n'; }

await_screen() { wait_for screen_has "$1" || fail "$(screen_text)"; }
await_prompt() { wait_for last_line_has "^$1> *\$" || fail "$(screen_text)"; }

# step PROMPT COMMAND: types a command at that prompt, and fails unless it succeeds.
step() {
	STEPS=$((${STEPS:-0} + 1))
	await_prompt "$1"
	enter "$2; echo step-$STEPS=\$?"
	await_screen "step-$STEPS=[0-9]"
	screen_has "step-$STEPS=0" || fail "$(screen_text)"
}
