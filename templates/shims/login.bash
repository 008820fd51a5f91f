# bash reads this as BASH_ENV, after a login's profile. The braces keep it out of a `bash -x` trace.
# shellcheck disable=SC2154,SC1090 # set at launch
{
#@settings
	if shopt -q login_shell; then PATH=$_projbox_bin:$PATH; fi
} 2>/dev/null
if { [ -r "$_projbox_users" ]; } 2>/dev/null; then . "$_projbox_users"; fi
{ unset _projbox_bin _projbox_users; } 2>/dev/null
