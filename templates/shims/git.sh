#!/bin/sh
# Seatbelt cannot put a private copy in the place of .git/config. So the few commands that write it
# are given a view of the git directory, by GIT_COMMON_DIR: links to every entry, and to the copy.
# All others read the real file, and by `include` what the copy adds to it.
# shellcheck disable=SC2154 # set at launch
#@settings

# without ITEM: takes one setting out of those that projbox gives git.
without() {
	case ${GIT_CONFIG_PARAMETERS-} in
	*"$1 "*) GIT_CONFIG_PARAMETERS=${GIT_CONFIG_PARAMETERS%%"$1 "*}${GIT_CONFIG_PARAMETERS#*"$1 "} ;;
	esac
}

# git puts its exec path first on PATH, so what it runs finds this script only in one of our own.
core=$temp/git-core
lead_back() {
	if [ ! -e "$core/real/git-submodule" ]; then
		real=$("$git" --exec-path) && mkdir -p "$core/real" || return
		# The first link of a name stays, also if two commands make them at once.
		ln -s "$bin"/* "$real"/* "$core"
		ln -s "$real/git-submodule" "$core/real"
	fi 2>/dev/null
	export GIT_EXEC_PATH="$core"
}

# The real git may itself be a wrapper, which looks for the next one.
rest=$PATH: others=''
while [ -n "$rest" ]; do
	case ${rest%%:*} in "$bin" | "$core") ;; *) others=${others:+$others:}${rest%%:*} ;; esac
	rest=${rest#*:}
done
PATH=$others

# This script stands in for hooks too. They may run git in any repository, so they leave the view.
# So does git, on its way into a submodule.
[ "${0##*/}" = git ] || unset GIT_COMMON_DIR
if [ -n "${PROJBOX_GIT_HOOKS-}" ] && [ -z "${GIT_COMMON_DIR-}" ]; then
	without "'core.hooksPath=$PROJBOX_GIT_HOOKS'"
	unset PROJBOX_GIT_HOOKS
	export GIT_CONFIG_PARAMETERS="$include${GIT_CONFIG_PARAMETERS:+ $GIT_CONFIG_PARAMETERS}"
fi
if [ "${0##*/}" != git ]; then
	# git would resolve a link in the last name too, and hooks that share a script go by that name.
	hook=$("$git" rev-parse --path-format=absolute --git-path hooks)/${0##*/} || exit
	[ ! -x "$hook" ] || exec "$hook" "$@"
	exit 0
fi

options=0 command='' takes_value=''
for word; do
	case $takes_value$word in
	-C | -c | --git-dir | --work-tree | --namespace | --config-env | --attr-source) takes_value=+ ;;
	+* | -*) takes_value= ;;
	*) command=$word && break ;;
	esac
	options=$((options + 1))
done
case " $delegating " in *" ${command:--} "*) lead_back ;; esac
case " $commands " in
*" ${command:--} "*) [ -z "${GIT_COMMON_DIR-}" ] || exec "$git" "$@" ;;
*) exec "$git" "$@" ;;
esac

# ask QUESTION ARGUMENT...: puts it to rev-parse, under the options that come before the command.
ask() (
	question=$1
	shift
	for word; do
		shift
		[ "$((options -= 1))" -lt 0 ] || set -- "$@" "$word"
	done
	# shellcheck disable=SC2086 # a list of options
	exec "$git" "$@" rev-parse --path-format=absolute $question 2>/dev/null
)
places=$(ask '--git-common-dir --git-path hooks' "$@")
newline='
'
common=${places%"$newline"*} hooks=${places##*"$newline"}
# In the view, git takes the main worktree for another one, which keeps the branch that it has left.
case $command in
checkout | switch) if [ -e "$common/BISECT_START" ] || [ -e "$common/rebase-merge" ]; then exec "$git" "$@"; fi ;;
esac
without "$include"
find_copy "$common" || exec "$git" "$@"
# These wait for the network, so callers time them out. They seldom need the view.
case $command:$* in
*--set-u* | *--fil*) ;;
fetch:* | pull:* | ls-remote:*) ! cmp -s "$copy" "$common/config" || exec "$git" "$@" ;;
esac
work=$(mktemp -d "$temp/git.XXXXXX") || exec "$git" "$@"

# git needs the view to the last, so a signal takes effect only when git has ended.
signal=
trap 'signal=HUP' HUP
trap 'signal=INT' INT
trap 'signal=QUIT' QUIT
trap 'signal=TERM' TERM
view=$work/top/.projbox-view
mkdir -p "$view" "$work/hooks" && ln -s "$common"/* "$view" && ln -sf "$copy" "$view/config" || exit 128
# git writes this through a link even if it is missing, and other commands need it at once.
[ -L "$view/shallow" ] || ln -s "$common/shallow" "$view"
# An included file is often named from the git directory, as ../.gitconfig.
if grep -q '\.\./' "$copy"; then ln -s "$common"/../* "$common"/../.[!.]* "$work/top" 2>/dev/null; fi
if [ "$command" != config ]; then
	# With GIT_COMMON_DIR, git ignores core.worktree and would check out into the working directory.
	if grep -qi '^[[:blank:]]*worktree *=' "$copy" && tree=$(ask --show-toplevel "$@"); then
		set -- --work-tree="$tree" "$@"
	fi
	for hook in "$hooks"/*; do
		case ${hook##*/} in *.*) ;; *) [ ! -x "$hook" ] || ln -s "$bin/git" "$work/hooks/${hook##*/}" ;; esac
	done
	export PROJBOX_GIT_HOOKS="$work/hooks"
	export GIT_CONFIG_PARAMETERS="'core.hooksPath=$work/hooks' ${GIT_CONFIG_PARAMETERS:-'projbox.view=true'}"
fi

[ -z "$signal" ] && GIT_COMMON_DIR=$view "$git" "$@"
status=$?

# git may have made an entry, put a file in a link's place (HEAD, for a renamed branch) or removed one.
[ -L "$view/config" ] || exit "$status"
[ -L "$view/shallow" ] || rm -f "$common/shallow"
for entry in "$view"/*; do
	[ -L "$entry" ] || mv -f "$entry" "$common/"
done
# The next command must see the change, which projbox passes on within a moment.
tries=100
until cmp -s "$copy" "$seen" || [ "$((tries -= 1))" -eq 0 ]; do sleep 0.03; done
rm -rf "$work"
if [ -n "$signal" ] && [ "$status" -ne 0 ]; then
	trap - "$signal"
	kill -s "$signal" $$
fi
exit "$status"
