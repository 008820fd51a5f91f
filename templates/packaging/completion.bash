# Completion for projbox in bash 3.2 and later.

_projbox_offer() {
	local word
	while IFS= read -r word; do COMPREPLY+=("$word"); done < <(compgen "$@" -- "${COMP_WORDS[COMP_CWORD]}")
}

_projbox() {
	local at=1 escaped=
	local options='--allow --deny --write --local --agent --trust --auto --quiet --help --version'
	local commands='allow deny doctor hook init log policy profile trust why'
	local agents='aider amp claude codex copilot cursor-agent gemini goose opencode pi'

	COMPREPLY=()
	while ((at < COMP_CWORD)) && [ -z "$escaped" ]; do
		case ${COMP_WORDS[at]} in
		--allow | --deny | --write | --local | --agent)
			if ((at + 1 == COMP_CWORD)); then
				[ "${COMP_WORDS[at]}" != --agent ] || _projbox_offer -W "$agents"
				return
			fi
			((at += 2))
			# bash splits HOST:PORT into three words.
			while ((at < COMP_CWORD)) && [ "${COMP_WORDS[at]}" = : ]; do ((at += 2)); done
			;;
		--) escaped=yes at=$((at + 1)) ;;
		-*) ((at += 1)) ;;
		*) break ;;
		esac
	done

	if ((at == COMP_CWORD)); then
		[ -n "$escaped" ] || _projbox_offer -W "$options $commands"
		[ -z "${COMP_WORDS[at]}" ] || _projbox_offer -c
		return
	fi
	case $escaped${COMP_WORDS[at]} in
	hook) _projbox_offer -W 'install uninstall status --agents' ;;
	log) _projbox_offer -W '--json --denied --follow --all' ;;
	policy) _projbox_offer -W "--json $agents" ;;
	profile) _projbox_offer -W "$agents" ;;
	trust) _projbox_offer -W '--yes --revoke' ;;
	why) [[ ${COMP_WORDS[COMP_CWORD]} != -* ]] || _projbox_offer -W '--json --write' ;;
	allow | deny | doctor | init) ;;
	*) ! declare -F _command_offset >/dev/null || _command_offset "$at" ;;
	esac
}

complete -o default -F _projbox projbox
