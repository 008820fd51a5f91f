# zsh reads this as each of its start-up files. It runs the user's own, and then mends PATH.
#@settings
if (( ${+PROJBOX_ZDOTDIR} )); then ZDOTDIR=$PROJBOX_ZDOTDIR; else unset ZDOTDIR; fi
_projbox_file=${ZDOTDIR-$HOME}/$_projbox_file
# One that holds a secret is hidden, and has a copy.
[[ ! -r $_projbox_dir/../copies$_projbox_file ]] || _projbox_file=$_projbox_dir/../copies$_projbox_file
[[ ! -r $_projbox_file ]] || source "$_projbox_file"
if (( ${+ZDOTDIR} )); then export PROJBOX_ZDOTDIR=$ZDOTDIR; fi
export ZDOTDIR=$_projbox_dir
if [[ -o login || -o interactive ]]; then PATH=$_projbox_bin:${PATH#$_projbox_bin:}; fi
unset _projbox_bin _projbox_dir _projbox_file
