#!/usr/bin/env bats
# An interactive shell's prompt shows that it is inside.
# shellcheck disable=SC2016 # the shells under test expand these

load helpers

# typed LINE COMMAND...: runs a shell inside on a terminal, types LINE, and ends it.
typed() {
	needs "$2"
	run -0 python3 - "$@" <<-'END'
		import os, pty, signal, sys
		signal.alarm(60)
		pid, fd = pty.fork()
		if not pid:
		    os.execvpe("projbox", ["projbox", "--quiet", *sys.argv[2:]], {**os.environ, "TERM": "dumb"})
		seen = b""
		while b"own>" not in seen:
		    seen += os.read(fd, 4096)
		os.write(fd, f"{sys.argv[1]}\nexit 0\n".encode())
		try:
		    while more := os.read(fd, 4096):
		        seen += more
		except OSError:
		    pass
		print(seen.decode(errors="replace"))
	END
	assert_lacks "(projbox) (projbox)"
}

@test "bash marks a prompt that a theme sets anew, and the theme still sees the status" {
	printf '%s\n' 'theme() { PS1="$? own>"; }' 'PROMPT_COMMAND=theme' >~/.bashrc
	typed false bash
	assert_has "(projbox) 0 own>"
	assert_has "(projbox) 1 own>"
}

@test "bash reads the user's --rcfile, and as a login shell the profile" {
	echo 'PS1="rcfile own>"' >~/rc
	echo 'PS1="profile own>"' >~/.bash_profile
	typed true bash --rcfile ~/rc
	assert_has "(projbox) rcfile own>"
	typed true bash -l
	assert_has "(projbox) profile own>"
}

@test "zsh marks a theme's prompt, and reads the files in the user's ZDOTDIR" {
	mkdir ~/zsh
	echo 'FROM=zshenv' >~/zsh/.zshenv
	printf '%s\n' 'theme() { PS1="$FROM %? own>"; }' 'precmd_functions=(theme)' >~/zsh/.zshrc
	ZDOTDIR=~/zsh typed 'echo "at $ZDOTDIR."; false' zsh
	assert_has "(projbox) zshenv 0 own>"
	assert_has "(projbox) zshenv 1 own>"
	assert_has "at $HOME/zsh."
}

@test "zsh reads the files in the home, or with -f none" {
	echo 'PS1="own>"' >~/.zshrc
	typed 'echo "at ${ZDOTDIR-none}."' zsh -l
	assert_has "(projbox) own>"
	assert_has "at none."
	PS1="own>" typed true zsh -f
	assert_has "(projbox) own>"
}

@test "fish marks the user's prompt, which still sees the status" {
	mkdir -p ~/.config/fish/functions
	echo 'function fish_prompt; echo "$status own>"; end' >~/.config/fish/functions/fish_prompt.fish
	typed false fish
	assert_has "(projbox) 0 own>"
	assert_has "(projbox) 1 own>"
}

@test "sh marks the prompt that the user's ENV sets" {
	echo 'PS1="own>"' >~/.shrc
	ENV='$HOME/.shrc' typed true sh
	assert_has "(projbox) own>"
}

@test "a shell that runs a command or a script is left as it is" {
	run -0 box bash -ic 'echo "${PROMPT_COMMAND-none}"' </dev/null
	assert_lacks projbox_mark
	run -0 box sh <<<'echo "${ENV-none}"'
	assert_equal "$output" none
}
