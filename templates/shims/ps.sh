#!/bin/sh
# ps for the run's own processes. /bin/ps is setuid, so Seatbelt does not start it.
# shellcheck disable=SC2154 # set at launch
#@settings
"$projbox" --list-processes | awk -F '\t' -v self=$$ '
function fail(what) {
	print "ps: " what " is not supported inside projbox; try: ps -o pid,ppid,stat,command" >"/dev/stderr"
	failed = 2
	exit
}
function add_columns(list,    count, items, i, name) {
	count = split(list, items, /[ ,]+/)
	for (i = 1; i <= count; i++) {
		name = items[i]
		sub(/=.*/, "", name)
		title[++columns] = items[i] ~ /=/ ? substr(items[i], length(name) + 2) : toupper(name)
		has_titles = has_titles || title[columns] != ""
		if (name in alias) name = alias[name]
		if (!(name in place)) fail("the column " name)
		field[columns] = place[name]
		width[columns] = length(title[columns])
	}
}
function choose(name, list,    count, items, i) {
	count = split(list, items, /[ ,]+/)
	for (i = 1; i <= count; i++) wanted[place[name], items[i]] = 1
	choosing = 1
}
BEGIN {
	count = split("pid ppid pgid uid user stat rss vsz %cpu %mem time etime start lstart tty ucomm comm args", names, " ")
	for (i = 1; i <= count; i++) place[names[i]] = i
	count = split("state stat pcpu %cpu pmem %mem cputime time stime start tt tty command args cmd args vsize vsz ruid uid", names, " ")
	for (i = 1; i < count; i += 2) alias[names[i]] = names[i + 1]
	usual = "pid,tty,time,cmd"
	for (i = 1; i < ARGC; i++) {
		word = ARGV[i]
		if (word ~ /^[0-9,]+$/) word = "-p" word
		dashed = sub(/^-/, "", word)
		while (word != "") {
			letter = substr(word, 1, 1)
			word = substr(word, 2)
			if (letter ~ /[oOpgU]/ || (letter == "u" && dashed && ARGV[i] == "-u" && i + 1 < ARGC)) {
				value = word != "" ? word : ARGV[++i]
				word = ""
				if (letter == "o") add_columns(value)
				else if (letter == "O") add_columns("pid," value ",tt,stat,time,command")
				else choose(letter == "p" ? "pid" : letter == "g" ? "pgid" : value ~ /^[0-9]/ ? "uid" : "user", value)
			} else if (letter == "u") usual = "user,pid,%cpu,%mem,vsz,rss,tt,stat,start=STARTED,time,command"
			else if (letter == "f") usual = "uid,pid,ppid,pcpu=C,stime,tty,time,cmd"
			else if (letter == "j" || letter == "l") usual = "user,pid,ppid,pgid,stat,tt,time,command"
			else if (letter == "c") short = 1
			else if (letter ~ /[Ae]/) everything = 1
			else if (letter !~ /[axwrmh]/) fail("the option " ARGV[i])
		}
	}
	ARGC = 1
	if (!columns) add_columns(usual)
	for (i = 1; i <= columns; i++) cell[0, i] = title[i]
}
$1 != self && $2 != self {
	chosen = everything || !choosing
	for (i = 1; i <= place["user"]; i++) chosen = chosen || ((i, $i) in wanted)
	if (!chosen) next
	rows++
	for (i = 1; i <= columns; i++) {
		cell[rows, i] = $(short && field[i] >= place["comm"] ? place["ucomm"] : field[i])
		if (length(cell[rows, i]) > width[i]) width[i] = length(cell[rows, i])
	}
}
END {
	if (failed) exit failed
	for (row = has_titles ? 0 : 1; row <= rows; row++)
		for (i = 1; i <= columns; i++)
			if (i == columns && field[i] >= place["ucomm"]) print cell[row, i]
			else printf "%" width[i] "s%s", cell[row, i], (i < columns ? " " : "\n")
	exit !rows
}' "$@"
