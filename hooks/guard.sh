#!/bin/sh
# projbox-guard: refuses the work of a coding agent that runs outside a projbox sandbox.
# `projbox hook install` writes this file, and `projbox hook uninstall` removes it.
#
#   projbox-guard pre-commit|pre-push|reference-transaction   from a hook file
#   projbox-guard declared [HOOK ARGUMENT]...                 from hook.projbox in git's config
#   projbox-guard tool AGENT                                  from an agent's before-tool hook
#
# It runs on every commit, so a person's path through it seldom starts a program on Linux, and
# starts one ps elsewhere. When in doubt it lets the command through.

set -f
newline='
'
agent=

# A branch that keeps its value passes: `git stash` ends so, when the worktree is already cleaned.
# Zeros on both sides are a deletion. `read` takes a system call for each byte, and awk a process:
# each suits one size of input.
changes_a_branch() {
	for _ in 1 2 3 4; do
		read -r old new ref || return
		case $ref in refs/heads/*) ;; *) continue ;; esac
		case $new in *[!0]*) [ "$old" != "$new" ] || continue ;; esac
		return 0
	done
	awk '$3 ~ "^refs/heads/" && ($1 "" != $2 "" || $2 !~ /[^0]/) { found = 1 } END { exit !found }'
}

# git does not tell a declared hook its event, but each of the three has its own arguments. Most
# calls end here, before sh has read the rest of the file.
event=${1-} declared=
if [ "$event" = declared ]; then
	declared=yes
	case $#:${2-} in
	1:) event=pre-commit ;;
	2:prepared) event=reference-transaction ;;
	3:*) event=pre-push ;;
	*) exit 0 ;;
	esac
fi
[ "$event" != reference-transaction ] || changes_a_branch || exit 0

linux_shows_sandbox() {
	[ -d /run/projbox ] || return
	marks=
	while read -r name value; do
		case $name$value in NoNewPrivs:1 | Seccomp:2) marks=$marks+ ;; esac
	done </proc/self/status
	[ "$marks" = ++ ] || return
	while read -r _ _ _ _ place rest; do
		case "$place $rest" in '/run/projbox '*' - tmpfs projbox '*) return 0 ;; esac
	done </proc/self/mountinfo
	return 1
}

# Only Seatbelt stops a user from listing a directory of their own whose mode allows it.
macos_shows_sandbox() {
	case ${PROJBOX-} in '' | *[!0-9a-zA-Z]*) return 1 ;; esac
	runs=/private/tmp/projbox-$(id -u)
	# shellcheck disable=SC3067 # every sh has -O
	[ -O "$runs" ] && [ -w "$runs/$PROJBOX" ] && ! ls "$runs" >/dev/null 2>&1
}

in_sandbox() {
	if [ -r /proc/self/status ]; then linux_shows_sandbox; else macos_shows_sandbox; fi
}

# Exact names only: people export settings such as CODEX_HOME themselves. Amp also sets Claude's.
agent_by_variable() {
	case ${AGENT-} in amp | goose) agent=$AGENT sign="AGENT is $AGENT" && return ;; esac
	for pair in AMP_CURRENT_THREAD_ID:amp CLAUDECODE:claude CODEX_THREAD_ID:codex \
		CODEX_SANDBOX:codex GEMINI_CLI:gemini OPENCODE:opencode PI_CODING_AGENT:pi \
		COPILOT_CLI:copilot CURSOR_AGENT:cursor-agent GOOSE_TERMINAL:goose AI_AGENT:; do
		eval "value=\${${pair%:*}-}"
		case $value in '' | 0 | false) continue ;; esac
		agent=${pair#*:} sign="${pair%:*} is set"
		return 0
	done
	return 1
}

# People run other programs called goose, pi, copilot and amp, so those names alone do not count.
agent_by_program() {
	case $1 in
	*/@anthropic-ai/claude-code/*) agent=claude ;;
	*/@openai/codex/*) agent=codex ;;
	*/@google/gemini-cli/*) agent=gemini ;;
	*/@github/copilot/* | */@github/copilot-*/copilot) agent=copilot ;;
	*/@sourcegraph/amp/*) agent=amp ;;
	*/pi-coding-agent/*) agent=pi ;;
	*/cursor-agent/versions/*) agent=cursor-agent ;;
	*) case ${1##*/} in
		claude | claude.exe) agent=claude ;;
		codex | gemini | opencode | aider | cursor-agent) agent=${1##*/} ;;
		*) return 1 ;;
		esac ;;
	esac
}

# `read` drops the NULs between a process's arguments. That is enough to rule out every name above.
may_run_agent() {
	read -r words 2>/dev/null <"/proc/$1/cmdline"
	case $words in
	*claude* | *codex* | *gemini* | *opencode* | *copilot* | *aider* | *cursor-agent*) ;;
	*/pi-coding-agent/* | */amp/*) ;;
	*) return 1 ;;
	esac
}

# Node 24 calls its process MainThread.
is_interpreter() {
	case ${1##*/} in node | nodejs | node-* | MainThread | bun | [pP]ython*) ;; *) return 1 ;; esac
}

# Takes a command line: the program counts, and for an interpreter its script or module.
agent_by_command() {
	agent_by_program "${1-}" && return
	is_interpreter "${1-}" || return
	shift
	for word; do
		case $word in -*) continue ;; esac
		agent_by_program "$word"
		return
	done
	return 1
}

# Sets name and parent. Both come early in the file, which `read` takes a byte at a time.
read_process() {
	while read -r field parent; do
		case $field in Name:) name=$parent ;; PPid:) return 0 ;; esac
	done 2>/dev/null <"/proc/$1/status"
	return 1
}

linux_ancestor() {
	pid=$PPID
	while read_process "$pid"; do
		agent_by_program "$name" && return
		if is_interpreter "$name" && may_run_agent "$pid"; then
			IFS=$newline
			# shellcheck disable=SC2046
			set -- $(exec tr '\000' '\n' 2>/dev/null <"/proc/$pid/cmdline")
			unset IFS
			agent_by_command "$@" && return
		fi
		pid=$parent
	done
	return 1
}

macos_ancestor() {
	ancestors=$(ps -A -ww -o pid= -o ppid= -o args= 2>/dev/null | awk -v pid="$PPID" '
		{ parent[$1] = $2; line[$1] = $0 }
		END { for (; pid in line && !seen[pid]++; pid = parent[pid]) print line[pid] }')
	while read -r pid _ words; do
		# shellcheck disable=SC2086
		agent_by_command $words && return
	done <<-END
		$ancestors
	END
	return 1
}

agent_by_ancestor() {
	if [ -r /proc/self/status ]; then linux_ancestor; else macos_ancestor; fi &&
		sign="process $pid is $agent"
}

# Agents' settings and a shared hooks directory serve repositories that never asked for this.
# A superproject asks for its submodules too, and turns the check off for them.
repository_asks() (
	asks=
	while :; do
		[ "$(git config --bool projbox.hook)" != false ] || return
		git config hook.projbox.command >/dev/null && asks=yes
		above=$(git rev-parse --show-superproject-working-tree)
		[ -n "$above" ] || break
		cd "$above" || break
		unset GIT_DIR GIT_WORK_TREE GIT_COMMON_DIR GIT_INDEX_FILE
	done 2>/dev/null
	[ -n "$asks" ]
)

# `git branch -m` sets the reflog aside before it asks, and dies without putting it back.
restore_reflog() {
	case $new in *[!0]*) return ;; esac
	logs=$(git rev-parse --git-common-dir)/logs
	[ -e "$logs/$ref" ] || mv "$logs/refs/.tmp-renamed-log" "$logs/$ref" 2>/dev/null
}

# AI_AGENT may hold any text, and is worth repeating only if it names a program.
how_to_start() {
	case $agent:${AI_AGENT-} in
	:*[!0-9A-Za-z_-]* | :-*) ;;
	:*) case $(command -v "$AI_AGENT") in /*) agent=$AI_AGENT ;; esac ;;
	esac
	if [ -n "$agent" ]; then
		echo "with: projbox $agent"
	else
		echo "with 'projbox' before the usual command"
	fi
}

# git runs a declared hook and the hook file both, and one refusal is enough.
hook_file_refuses() {
	file=$(git rev-parse --git-path "hooks/$event")
	[ -x "$file" ] && [ -f "${file%/*}/projbox-guard" ] && grep -q '^# projbox: begin' "$file"
}

in_sandbox && exit 0
if [ "$event" = tool ]; then
	agent=$2 sign="this is its before-tool hook"
else
	agent_by_variable || agent_by_ancestor || exit 0
fi
repository_asks || exit 0
[ -n "$declared" ] && hook_file_refuses && exit 0

case $event in
pre-commit) action=commit ;;
pre-push) action=push ;;
tool) action=action ;;
*) action="change to a branch" && restore_reflog ;;
esac
cat >&2 <<END
projbox: refused this $action: a coding agent is at work outside a sandbox ($sign)
hint: stop, and ask the user to start you again in this repository $(how_to_start)
hint: to have an agent always start so, the user can run: projbox wrap ${agent:-AGENT}
hint: the user can turn this check off with: git config projbox.hook false
END
# To an agent, only status 2 means that the tool must not run.
[ "$event" != tool ] || exit 2
exit 1
