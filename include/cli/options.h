#pragma once

/* The options that come before the command. */

#include <stdio.h>

#include "policy/project.h"

/* Sets options->command to the first other word; *literal says whether "--" came before it. */
int options_parse(struct options *options, char **args, bool *literal, struct error *err);

/* Their lines of --help. */
void options_print(FILE *out);
