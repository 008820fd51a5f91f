# bash reads this in place of ~/.bashrc, or of the user's --rcfile.
_projbox_rc=${PROJBOX_STARTUP-$HOME/.bashrc}
unset PROJBOX_STARTUP
# shellcheck disable=SC1090
[[ ! -e $_projbox_rc ]] || . "$_projbox_rc"
unset _projbox_rc

# It runs last before each prompt, since a theme may set PS1 anew each time.
_projbox_mark() {
	local status=$?
	[[ ${PS1-} == *"(projbox)"* ]] || PS1="(projbox) ${PS1-}"
	return "$status"
}
# shellcheck disable=SC2128,SC2178,SC2179 # it may be a string or an array
if [[ -n ${PROMPT_COMMAND[1]-} ]] && ((BASH_VERSINFO[0] * 100 + BASH_VERSINFO[1] >= 501)); then
	PROMPT_COMMAND+=(_projbox_mark)
else
	PROMPT_COMMAND=${PROMPT_COMMAND:+$PROMPT_COMMAND$'\n'}_projbox_mark
fi
# A shell started from this one may inherit PROMPT_COMMAND.
[[ $(declare -p PROMPT_COMMAND) != "declare -x"* ]] || export -f _projbox_mark
