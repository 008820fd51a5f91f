# projbox: begin ('projbox hook uninstall' removes these lines)
# shellcheck shell=sh
[ ! -f "@DIR@/projbox-guard" ] || @RUN@ </dev/null || exit 1
# projbox: end
