# projbox: begin ('projbox hook uninstall' removes these lines)
# shellcheck shell=sh
if [ "${1-}" = prepared ] && read -r projbox_refs; then
	# A fetch comes here once for each ref, so one line of input starts no program.
	if read -r projbox_more; then
		projbox_refs=$(printf '%s\n' "$projbox_refs" "$projbox_more" && cat)
	fi
	case $projbox_refs in *' refs/heads/'*)
		[ ! -f "@DIR@/projbox-guard" ] || sh "@DIR@/projbox-guard" @HOOK@ </dev/null || exit 1
		;;
	esac
	# The rest of this file gets the same input.
	exec <<END
$projbox_refs
END
fi
# projbox: end
