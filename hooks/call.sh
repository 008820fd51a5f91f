# projbox: begin ('projbox hook uninstall' removes these lines)
# shellcheck shell=sh
[ ! -f "@DIR@/projbox-guard" ] || sh "@DIR@/projbox-guard" @HOOK@ </dev/null || exit 1
# projbox: end
