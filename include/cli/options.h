#pragma once

/* Parses the options that come before the command. */

#include <stdio.h>

#include "policy/project.h"

struct command_line {
	struct options options;
	struct strv given; /* the options' names */
	bool literal;	   /* "--" came before the command */
};

/* Sets options.command to the first other word. --help and --version count as such words. */
int options_parse(struct command_line *line, char **args, struct error *err);

bool options_is_help(const char *word);

/* Prints the options' lines of --help. */
void options_print(FILE *out);
