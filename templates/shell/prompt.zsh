# zsh reads this as .zshenv. With ZDOTDIR handed back, it finds the user's other files itself.
if (( ${+PROJBOX_STARTUP} )); then ZDOTDIR=$PROJBOX_STARTUP; else unset ZDOTDIR; fi
unset PROJBOX_STARTUP

# It stays the last hook, since a theme may set the prompt anew each time.
_projbox_mark() {
	emulate -L zsh
	[[ $PS1 == *"(projbox)"* ]] || PS1="(projbox) $PS1"
	precmd_functions=(${precmd_functions:#_projbox_mark} _projbox_mark)
}
# This runs it first after the user's files and hooks, just before the first prompt.
sched +0 _projbox_mark

[[ ! -r ${ZDOTDIR-$HOME}/.zshenv ]] || source "${ZDOTDIR-$HOME}/.zshenv"
