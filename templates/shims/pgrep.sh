#!/bin/sh
# pgrep and pkill for the run's own processes. The system's ask a daemon that knows of all others.
# shellcheck disable=SC2154 # set at launch
#@settings
"$projbox" --list-processes | awk -F '\t' -v self=$$ -v tool="${0##*/}" '
function fail(what) {
	print tool ": " what "; inside projbox it takes [-SIGNAL] [-afilnoqvx] [-dgPuU VALUE] [PATTERN...]" >"/dev/stderr"
	failed = 2
	exit
}
function allows(letter, value) { return !(letter in given) || index("," given[letter] ",", "," value ",") }
BEGIN {
	signal = "TERM"
	for (i = 1; i < ARGC && ARGV[i] ~ /^-./ && ARGV[i] != "--"; i++) {
		word = substr(ARGV[i], 2)
		if (tool == "pkill" && word ~ /^([0-9]+|[A-Z][A-Z][A-Z0-9]+)$/) {
			signal = word
			sub(/^SIG/, "", signal)
			continue
		}
		while (word != "") {
			letter = substr(word, 1, 1)
			word = substr(word, 2)
			if (letter !~ /[afilnoqvxdgPuU]/) fail("the option -" letter " is not supported")
			if (letter !~ /[dgPuU]/) { given[letter]; continue }
			given[letter == "U" ? "u" : letter] = word != "" ? word : ARGV[++i]
			word = ""
		}
	}
	for (i += ARGV[i] == "--"; i < ARGC; i++) {
		if (ARGV[i] == "") fail("the pattern is empty")
		pattern = pattern (pattern == "" ? "(" : "|(") ARGV[i] ")"
	}
	if (pattern == "" && !("P" in given || "g" in given || "u" in given)) fail("name what to look for")
	if (pattern != "" && "x" in given) pattern = "^(" pattern ")$"
	if ("i" in given) pattern = tolower(pattern)
	ARGC = 1
}
{ parent[$1] = $2 }
$1 != self && $2 != self {
	name = "f" in given ? $18 : $16
	matches = (pattern == "" || ("i" in given ? tolower(name) : name) ~ pattern) && allows("P", $2) &&
		allows("g", $3) && (allows("u", $4) || allows("u", $5))
	if ("v" in given ? !matches : matches) {
		pid[++count] = $1
		shown[count] = $1 ("l" in given ? " " name : "")
	}
}
END {
	if (failed) exit failed
	# As on macOS, the shell that asks is no match.
	for (at = self; !("a" in given) && (at in parent); at = parent[at]) ancestor[at]
	for (i = 1; i <= count; i++)
		if (!(pid[i] in ancestor) && !(found && "o" in given)) kept["n" in given ? found = 1 : ++found] = i
	for (i = 1; i <= found; i++)
		if (tool == "pkill") system("kill -" signal " " pid[kept[i]])
		else if (!("q" in given)) printf "%s%s", shown[kept[i]], (i < found && ("d" in given) ? given["d"] : "\n")
	exit !found
}' "$@"
