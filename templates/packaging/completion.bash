# Completion for projbox in bash 3.2 and later.

_projbox_offer() {
	local word typed=${COMP_WORDS[COMP_CWORD]#*=}
	while IFS= read -r word; do COMPREPLY+=("$word"); done < <(compgen "$@" -- "$typed")
}

# _projbox_names copies|runs
_projbox_names() { _projbox_offer -W "$(command projbox --complete "$1" 2>/dev/null)"; }

# Keeps bash from offering files where nothing else fits. Version 3.2 cannot.
_projbox_no_files() { compopt +o default 2>/dev/null || true; }

_projbox_copies() {
	_projbox_names copies
	_projbox_no_files
}

# Any match replaces the files that bash would offer, so those are added.
_projbox_runs_and_files() {
	_projbox_names runs
	((${#COMPREPLY[@]} == 0)) || _projbox_offer -f
}

_projbox() {
	local at=1 word option='' escaped=''
	local options='--allow --deny --read --write --local --pass --lend --clone --nested --agent --trust --auto
		--explain --acp --strict --report --quiet --help --version'
	local lendable='signing pulls registries clipboard browser'
	local commands='allow changes clones deny doctor forget help hook init log policy profile runs trust undo why wrap'
	local agents='aider amp claude codex copilot cursor-agent gemini goose opencode pi'

	COMPREPLY=()
	while ((at < COMP_CWORD)) && [ -z "$escaped" ]; do
		case ${COMP_WORDS[at]} in
		--allow | --deny | --read | --write | --local | --pass | --lend | --agent | --report)
			option=${COMP_WORDS[at]}
			# From version 4, bash splits OPTION=VALUE and HOST:PORT into three words.
			[ "${COMP_WORDS[at + 1]}" != = ] || ((at += 1))
			((at += 2))
			while ((at <= COMP_CWORD)) && [ "${COMP_WORDS[at]}" = : ]; do ((at += 2)); done
			if ((at > COMP_CWORD)); then
				[ "$option" != --agent ] || _projbox_offer -W "$agents"
				[ "$option" != --lend ] || _projbox_offer -W "$lendable"
				[ "$option" != --pass ] || _projbox_offer -e
				return
			fi
			;;
		--clone)
			((at += 1))
			[ "${COMP_WORDS[at]}" != = ] || ((at += 2))
			if ((at > COMP_CWORD)); then
				_projbox_copies
				return
			fi
			;;
		--) escaped=yes at=$((at + 1)) ;;
		-*) ((at += 1)) ;;
		*) break ;;
		esac
	done

	if ((at == COMP_CWORD)); then
		case $escaped${COMP_WORDS[at]} in
		--agent=*) _projbox_offer -W "$agents" ;;
		--lend=*) _projbox_offer -W "$lendable" ;;
		--clone=*) _projbox_copies ;;
		*=*) ;;
		*)
			[ -n "$escaped" ] || _projbox_offer -W "$options $commands"
			[ -z "${COMP_WORDS[at]}" ] || _projbox_offer -c
			;;
		esac
		return
	fi

	# An option of `allow` takes the words up to the next.
	option=
	for word in "${COMP_WORDS[@]:at:COMP_CWORD-at}"; do
		case $word in
		--global | --remove | --json) ;;
		--*) option=${word%%=*} ;;
		esac
	done
	case $escaped${COMP_WORDS[at]},$option,${COMP_WORDS[COMP_CWORD]} in
	*,*,-*) ;;
	allow,--lend,* | why,--lend,*) _projbox_offer -W "$lendable" ;;
	allow,--pass,* | why,--pass,*) _projbox_offer -e ;;
	changes,* | undo,*) _projbox_runs_and_files ;;
	log,*) _projbox_names runs ;;
	clones,*) [[ " ${COMP_WORDS[*]} " != *' --remove '* ]] || _projbox_copies ;;
	esac

	case $escaped${COMP_WORDS[at]} in
	help) _projbox_offer -W "$commands" ;;
	changes) [[ ${COMP_WORDS[COMP_CWORD]} != -* ]] || _projbox_offer -W '--json --patch --stat --new --list' ;;
	undo) [[ ${COMP_WORDS[COMP_CWORD]} != -* ]] || _projbox_offer -W '--yes --all' ;;
	clones) [[ ${#COMPREPLY[@]} != 0 ]] || _projbox_offer -W '--json --remove --yes' ;;
	forget) _projbox_offer -W '--all --caches --yes' ;;
	wrap) _projbox_offer -W "--remove $agents" ;;
	hook) _projbox_offer -W 'install uninstall status --agents' ;;
	log) _projbox_offer -W '--json --denied --follow --all' ;;
	policy) _projbox_offer -W "--json --all $agents" ;;
	profile) _projbox_offer -W "$agents" ;;
	doctor | runs) _projbox_offer -W '--json' ;;
	trust) _projbox_offer -W '--yes --revoke' ;;
	why) [[ ${COMP_WORDS[COMP_CWORD]} != -* ]] || _projbox_offer -W '--json --read --write --pass --push --lend' ;;
	allow)
		[[ ${COMP_WORDS[COMP_CWORD]} != -* ]] ||
			_projbox_offer -W '--global --remove --write --read --socket --device --pass --push --force --fetch --route --lend'
		;;
	deny) _projbox_offer -W '--global --remove' ;;
	init) ;;
	*) ! declare -F _command_offset >/dev/null || _command_offset "$at" ;;
	esac
}

complete -o default -F _projbox projbox
