#!/bin/sh
# `git submodule update` rewrites the config of each submodule that is checked out, by its real path
# and to no effect, and gives up when Seatbelt refuses. So this updates those, and git the others.
real=${0%/*}/real/git-submodule
newline='
'

options=0 takes_value='' command='' quiet='' init='' force='' mode='' fetch=yes remote='' recursive=''
for word; do
	case $takes_value$word in
	+*) takes_value= ;;
	--reference | --ref-format | --depth | -j | --jobs | --filter) takes_value=+ ;;
	-q | --quiet) quiet=-q ;;
	-i | --init) init=yes ;;
	-f | --force) force=-f ;;
	--checkout) mode=checkout ;;
	-m | --merge) mode=merge ;;
	-r | --rebase) mode=rebase ;;
	-N | --no-fetch) fetch= ;;
	--remote) remote=yes ;;
	--recursive) recursive=yes ;;
	-h) exec "$real" "$@" ;;
	--) options=$((options + 1)) && break ;;
	-*) ;;
	*) if [ -z "$command" ]; then command=$word; else break; fi ;;
	esac
	options=$((options + 1))
done
[ "$command" = update ] || exec "$real" "$@"

# Each is a list of lines, with paths from the working directory.
chosen=$(shift "$options" && git -c core.quotePath=false ls-files --stage --error-unmatch -- "${@:-:/}") || exit
chosen=$(printf '%s\n' "$chosen" | grep '^160000 .* 0	' | cut -f 2)
# shellcheck disable=SC2016 # git sets these
present=$("$real" --quiet foreach 'printf "%s\t%s\t%s\n" "$sha1" "$displaypath" "$name"') || exit
top=$(git rev-parse --show-toplevel) || exit

setting() { git config "submodule.$name.$1" || git config -f "$top/.gitmodules" "submodule.$name.$1"; }

is_initialised() {
	key=$(git config -f "$top/.gitmodules" --name-only --fixed-value --get-regexp '\.path$' \
		"$(git ls-files --full-name -- ":(literal)$1")")
	git config "${key%.path}.url" >/dev/null 2>&1
}

has_commit() { git cat-file -e "$1^{commit}" 2>/dev/null; }

# update COMMIT PATH OPTION...
update() (
	commit=$1 path=$2
	shift 2
	how=${mode:-$(setting update || echo checkout)}
	case $how in
	checkout | merge | rebase) ;;
	none) exit 0 ;;
	*) exec "$real" "$@" ":(literal)$path" ;;
	esac
	[ -z "$remote" ] || branch=$(setting branch || echo HEAD)
	[ "${branch-}" != . ] || branch=$(git symbolic-ref --short HEAD) || exit
	unset GIT_COMMON_DIR GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE
	cd "./$path" || exit
	origin=$(git config "branch.$(git branch --show-current).remote" || echo origin)
	if [ -n "$remote" ]; then
		[ -z "$fetch" ] || git fetch $quiet "$origin" || exit
		commit=$(git rev-parse --verify "refs/remotes/$origin/$branch") || exit
	elif [ -n "$fetch" ]; then
		has_commit "$commit" || git fetch $quiet "$origin"
		has_commit "$commit" || git fetch $quiet "$origin" "$commit" || exit
	fi
	if [ -n "$force" ] || [ "$(git rev-parse HEAD)" != "$commit" ]; then
		case $how in
		checkout) git checkout -q $force "$commit" && did='checked out' ;;
		merge) git merge $quiet "$commit" && did='merged in' ;;
		rebase) git rebase $quiet "$commit" && did='rebased into' ;;
		esac || exit
		[ -n "$quiet" ] || echo "Submodule path '$path': $did '$commit'"
	fi
	[ -z "$recursive" ] || [ ! -e .gitmodules ] || git submodule "$@"
)

named=$(shift "$options" && echo "$*")
for word; do
	shift
	[ "$((options -= 1))" -lt 0 ] || set -- "$@" "$word"
done
set -f
IFS=$newline status=0
for path in $chosen; do
	case $present in
	*"	$path	"*)
		before=${present%%"	$path	"*} after=${present#*"	$path	"}
		name=${after%%"$newline"*}
		update "${before##*"$newline"}" "$path" "$@"
		;;
	*) if [ -n "$init$named" ] || is_initialised "$path"; then "$real" "$@" ":(literal)$path"; fi ;;
	esac || status=$?
done
exit "$status"
