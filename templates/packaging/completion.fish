# Completion for projbox in fish.

# Prints the words that follow projbox's own options, and fails if there are none yet.
function __projbox_words
    set -l words (commandline -opc)
    set -e words[1]
    while string match -qr -- '^-.' "$words[1]"
        contains -- $words[1] --allow --deny --read --write --local --pass --lend --agent --report; and set -e words[1]
        set -q words[1]; and set -e words[1]
    end
    set -q words[1]; and printf '%s\n' $words
end

function __projbox_at_start
    not __projbox_words >/dev/null
end

function __projbox_in
    set -l words (__projbox_words)
    contains -- "$words[1]" $argv
end

# Whether the word at the cursor belongs to one of these options, which take the words up to the next.
function __projbox_after
    set -l options (__projbox_words | string match -r -- '^--[a-z]+' | string match -rv -- '^--(global|remove)$')
    __projbox_in allow; and contains -- "$options[-1]" $argv
end

function __projbox_names
    command projbox --complete $argv 2>/dev/null
end

function __projbox_delegate
    complete -C (string join ' ' -- (__projbox_words | string escape) (commandline -ct))
end

set -l agents aider amp claude codex copilot cursor-agent gemini goose opencode pi
set -l lendable signing pulls registries clipboard browser
set -l start -c projbox -n __projbox_at_start

complete $start -l allow -x -d 'Allow a host for this run'
complete $start -l deny -x -d 'Deny a host for this run'
complete $start -l read -r -d 'Show a path for this run'
complete $start -l explain -d 'Report each file that was hidden or read-only'
complete $start -l write -r -d 'Make a path writable for this run'
complete $start -l local -x -d "Reach a port of the host's loopback"
complete $start -l pass -x -a '(set -nx)' -d 'Let a variable in for this run'
complete $start -l lend -x -a "$lendable" -d 'Lend something for this run'
complete $start -l clone -f -a '(__projbox_names copies)' -d 'Work in a private copy'
complete $start -l nested -d 'Let sandboxes and containers start inside'
complete $start -l acp -d "Keep an editor's terminal and files from the agent"
complete $start -l strict -d 'Fail on unapproved policy, a refusal or a finding'
complete $start -l report -r -d 'Write the exit report as JSON'
complete $start -l agent -x -a "$agents" -d "Use an agent's preset"
complete $start -l trust -d "Obey the repository's file for this run"
complete $start -l auto -d "Turn off the agent's own prompts"
complete $start -l quiet -d 'Leave out the start line, advice and refused hosts'
complete $start -l help -d 'Show the usage'
complete $start -l version -d 'Show the version'

complete $start -f -a allow -d 'Save grants, or take them back'
complete $start -f -a clones -d 'List or remove the private copies'
complete $start -f -a wrap -d "Have an agent's own command start it confined"
complete $start -f -a deny -d 'Deny hosts, and close their connections'
complete $start -f -a doctor -d 'Try each promise of the sandbox'
complete $start -f -a changes -d 'Show what has changed since a run began'
complete $start -f -a forget -d 'Free the caches, tool layers and saves'
complete $start -f -a help -d 'Show the usage'
complete $start -f -a hook -d 'Manage the hook that refuses unsandboxed agents'
complete $start -f -a init -d 'Write a policy file for this repository'
complete $start -f -a log -d 'Show what a run reached and was refused'
complete $start -f -a policy -d 'List the rules with their sources'
complete $start -f -a profile -d 'Print the Seatbelt profile'
complete $start -f -a runs -d 'List your running sandboxes'
complete $start -f -a trust -d "Approve the repository's policy file"
complete $start -f -a undo -d 'Put the checkout back as before a run'
complete $start -f -a why -d 'Give the verdict, its rule and the remedy'
complete $start -n 'not string match -q -- "-*" (commandline -ct)' -f -a '(__fish_complete_command)'

complete -c projbox -n '__projbox_in allow clones deny doctor forget init log runs trust' -f
complete -c projbox -n '__projbox_in allow deny' -l global -d 'For all repositories'
complete -c projbox -n '__projbox_in allow deny' -l remove -d 'Take the rule back'
complete -c projbox -n '__projbox_in allow' -l write -rF -d 'A path to write'
complete -c projbox -n '__projbox_in allow why' -l read -rF -d 'A path to read'
complete -c projbox -n '__projbox_in allow' -l socket -rF -d 'A unix socket'
complete -c projbox -n '__projbox_in allow' -l device -rF -d 'A device'
complete -c projbox -n '__projbox_in allow why' -l pass -x -a '(set -nx)' -d 'A variable'
complete -c projbox -n '__projbox_in allow why' -l push -x -d 'A branch to push'
complete -c projbox -n '__projbox_in allow' -l force -x -d "A branch from which others' commits may be dropped"
complete -c projbox -n '__projbox_in allow' -l fetch -x -d 'A repository to fetch'
complete -c projbox -n '__projbox_in allow' -l route -x -d 'A request to an inspected host'
complete -c projbox -n '__projbox_in allow why' -l lend -x -a "$lendable" -d 'What is done with your credentials'
complete -c projbox -n '__projbox_after --read --write --socket --device' -F
complete -c projbox -n '__projbox_after --pass' -a '(set -nx)'
complete -c projbox -n '__projbox_after --lend' -a "$lendable"
complete -c projbox -n '__projbox_in changes log undo' -a '(__projbox_names runs)' -d Run
complete -c projbox -n '__projbox_in clones; and contains -- --remove (__projbox_words)' -a '(__projbox_names copies)'
complete -c projbox -n '__projbox_in policy' -l all -d 'The built-in rules too'
complete -c projbox -n '__projbox_in help' -f -a 'allow changes clones deny doctor forget hook init log policy profile runs trust undo why wrap'
complete -c projbox -n '__projbox_in forget' -l all -d 'Of every repository'
complete -c projbox -n '__projbox_in forget' -l caches -d 'Spare the saves'
complete -c projbox -n '__projbox_in clones wrap' -l remove -d 'Remove these'
complete -c projbox -n '__projbox_in hook' -f -a 'install uninstall status'
complete -c projbox -n '__projbox_in hook' -l agents -d "Also the agents' own hooks"
complete -c projbox -n '__projbox_in changes clones doctor log policy runs why' -l json -d 'As JSON'
complete -c projbox -n '__projbox_in changes' -l patch -d 'As a patch'
complete -c projbox -n '__projbox_in changes' -l stat -d 'Count lines'
complete -c projbox -n '__projbox_in changes' -l new -d 'Since the last look'
complete -c projbox -n '__projbox_in changes' -l list -d 'List the checkpoints'
complete -c projbox -n '__projbox_in undo' -l all -d 'Your own changes too'
complete -c projbox -n '__projbox_in log' -l denied -d 'Refusals only'
complete -c projbox -n '__projbox_in log' -l follow -d 'Keep printing'
complete -c projbox -n '__projbox_in log' -l all -d 'Every run of this repository'
complete -c projbox -n '__projbox_in policy profile wrap' -f -a "$agents"
complete -c projbox -n '__projbox_in clones forget trust undo' -l yes -d 'Do not ask'
complete -c projbox -n '__projbox_in trust' -l revoke -d 'Withdraw the approval'
complete -c projbox -n '__projbox_in why' -l write -d 'Ask about writing'
complete -c projbox -f -a '(__projbox_delegate)' \
    -n 'not __projbox_at_start; and not __projbox_in allow changes clones deny doctor forget help hook init log policy profile runs trust undo why wrap'
