#compdef projbox

local context state state_descr line
typeset -A opt_args
local -a agents=(aider amp claude codex copilot cursor-agent gemini goose opencode pi)
local -a lendable=(signing pulls registries clipboard browser)
local -a subcommands=(
	'clones:list or remove the private copies'
	"wrap:have an agent's own command start it confined"
	'allow:save grants, or take them back'
	'deny:deny hosts, and close their connections'
	'doctor:try each promise of the sandbox'
	'changes:show what has changed since a run began'
	'forget:free the caches, tool layers and saves'
	'help:show the usage'
	'hook:manage the hook that refuses unsandboxed agents'
	'init:write a policy file for this repository'
	'log:show what a run reached and was refused'
	'policy:list the rules with their sources'
	'profile:print the Seatbelt profile'
	'runs:list your running sandboxes'
	"trust:approve the repository's policy file"
	'undo:put the checkout back as before a run'
	'why:give the verdict, its rule and the remedy'
)

# _projbox_names copies|runs
_projbox_names() {
	local -a expl names=(${(f)"$(command projbox --complete $1 2>/dev/null)"})
	_wanted $1 expl $1 compadd -a names
}

# An option of `allow` takes the words up to the next.
_projbox_grant() {
	local -a given=(${${(M)words[2,CURRENT-1]:#--*}:#--(global|remove)})
	case ${given[-1]%%=*} in
	--read | --write | --socket | --device) _files ;;
	--pass) _parameters -g '*export*' ;;
	--lend) compadd -a lendable ;;
	'') _hosts ;;
	*) _message "a value for $given[-1]" ;;
	esac
}

local run_or_path='*: : _alternative "runs: : _projbox_names runs" "files:path:_files"'

_arguments -S -A '-*' \
	'*--allow[allow a host for this run]:host:_hosts' \
	'*--deny[deny a host for this run]:host:_hosts' \
	'*--read[show a path for this run]:path:_files' \
	'*--write[make a path writable for this run]:path:_files' \
	'--explain[report each file that was hidden or read-only]' \
	"*--local[reach a port of the host's loopback]:port:" \
	'*--pass[let a variable in for this run]:name:_parameters -g "*export*"' \
	"*--lend[lend something for this run]:what:($lendable)" \
	'--clone=-[work in a private copy]::name: _projbox_names copies' \
	'--nested[let sandboxes and containers start inside]' \
	"--acp[keep an editor's terminal and files from the agent]" \
	'--strict[fail on unapproved policy, a refusal or a finding]' \
	'--report[write the exit report as JSON]:file:_files' \
	"--agent[use an agent's preset]:preset:($agents)" \
	"--trust[obey the repository's file for this run]" \
	"--auto[turn off the agent's own prompts]" \
	'--quiet[leave out the start line, advice and refused hosts]' \
	'(- *)--help[show the usage]' \
	'(- *)--version[show the version]' \
	'*:: :->command' && return

[[ $state == command ]] || return
if (( CURRENT == 1 )); then
	_describe 'projbox command' subcommands
	_command_names -e
	return
fi
case $words[1] in
allow)
	_arguments '--global[for all repositories]' '--remove[take the rule back]' \
		'*--write[a path to write]:path:_files' '*--read[a path to read]:path:_files' \
		'*--socket[a unix socket]:path:_files' '*--device[a device]:path:_files' \
		'*--pass[a variable]:name:_parameters -g "*export*"' '*--push[branches to push]:pattern:' \
		'*--force[branches from which any commit may be dropped]:pattern:' \
		'*--fetch[a repository to fetch]:URL:' '*--route[a request to an inspected host]:route:' \
		"*--lend[what to do with your credentials]:what:($lendable)" '*: : _projbox_grant'
	;;
deny) _arguments '--global[for all repositories]' '--remove[take the rule back]' '*:host:_hosts' ;;
init) _message 'no arguments' ;;
changes) _arguments '--json[as JSON]' '--patch[as a patch]' '--stat[count lines]' '--new[since the last look]' '--list[list the checkpoints]' $run_or_path ;;
undo) _arguments '--yes[do not ask]' '--all[your own changes too]' $run_or_path ;;
forget) _arguments '--all[of every repository]' '--caches[spare the saves]' '--yes[do not ask]' ;;
clones) _arguments '--json[as JSON]' '--remove[remove these]' '--yes[do not ask]' '*:name: _projbox_names copies' ;;
wrap) _arguments '--remove[remove these]' "*:agent:($agents)" ;;
help) _describe 'projbox command' subcommands ;;
hook) _arguments '1:action:(install uninstall status)' "--agents[also the agents' own hooks]" ;;
log)
	_arguments '--json[as JSON Lines]' '--denied[refusals only]' '--follow[keep printing]' \
		'--all[every run of this repository]' '1::run: _projbox_names runs'
	;;
policy) _arguments '--json[as JSON]' '--all[the built-in rules too]' "1:agent:($agents)" ;;
profile) _arguments "1:agent:($agents)" ;;
doctor | runs) _arguments '--json[as JSON]' ;;
trust) _arguments '--yes[do not ask]' '--revoke[withdraw the approval]' ;;
why)
	_arguments '--json[as JSON]' '--read[ask about reading]' '--write[ask about writing]' \
		'--pass[ask about a variable]' '--push[ask about a push]' \
		"--lend[ask about what is lent]:what:($lendable)" '*:subject:_files'
	;;
*) _normal ;;
esac
