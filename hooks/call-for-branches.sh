# projbox: begin ('projbox hook uninstall' removes these lines)
# shellcheck shell=sh
if [ "${1-}" = prepared ] && read -r projbox_refs; then
	# A fetch comes here once for each ref, so a short input starts no program.
	while read -r projbox_more; do
		[ ${#projbox_refs} -lt 1000 ] || projbox_more=$(printf '%s\n' "$projbox_more" && cat)
		projbox_refs="$projbox_refs
$projbox_more"
	done
	case $projbox_refs in *' refs/heads/'*)
		[ ! -f "@DIR@/projbox-guard" ] || @RUN@ <<END || exit 1
$projbox_refs
END
		;;
	esac
	# The rest of this file gets the same input.
	exec <<END
$projbox_refs
END
fi
# projbox: end
