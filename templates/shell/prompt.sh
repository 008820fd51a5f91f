# shellcheck shell=sh
# sh reads this in place of the file that the user's ENV names.
if [ -n "${PROJBOX_STARTUP-}" ]; then
	ENV=$PROJBOX_STARTUP
	# The shell expands parameters in that name.
	eval "PROJBOX_STARTUP=\"$ENV\""
	# shellcheck disable=SC1090
	[ ! -r "$PROJBOX_STARTUP" ] || . "$PROJBOX_STARTUP"
	unset PROJBOX_STARTUP
fi
case ${PS1-} in
*"(projbox)"*) ;;
*) PS1="(projbox) ${PS1-$ }" ;;
esac
