#!/bin/sh
# Fails if any of the makefiles given uses what GNU Make gained after 3.81, which macOS ships.
set -eu

awk '
	function refuse(what) { print FILENAME ":" FNR ": GNU Make 3.81 lacks " what; failed = 1 }

	/^[ \t]*#/                                 { next }
	/\$[({](file|let|intcmp|guile)[ \t]/       { refuse("this function") }
	/\.SHELLSTATUS|MAKE_TERMOUT|--output-sync/ { refuse("this variable or option") }
	/^\t/                                      { next }
	/^[^=]*!=/                                 { refuse("!=") }
	/^[^=]*::=/                                { refuse("::=") }
	/^[^=]*&:/                                 { refuse("grouped targets") }
	/^(override +)?undefine |(^|: *)private /  { refuse("this directive") }
	/^(override +|export +)?define .*= *$/     { refuse("an operator after define") }
	/\.(ONESHELL|SHELLFLAGS|RECIPEPREFIX|EXTRA_PREREQS|NOTINTERMEDIATE|WAIT)/ { refuse("this special name") }
	END { exit failed }
' "$@"
