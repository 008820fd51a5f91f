#pragma once

/* Links to projbox under agents' names, which `projbox wrap` makes, and scripts to the same end. */

#include "policy/project.h"

/* Whether projbox was started under an agent's name. */
bool wrap_is_link(const char *name);

/*
 * Readies the launch of options->command, whose first word it may replace by the path of the real
 * program. If there is to be none, as inside a sandbox, it runs the program itself or fails.
 */
int wrap_prepare(struct options *options, char **command, struct error *err);

/* The directory of the links, which the caller frees. */
char *wrap_dir(const char *home);

/* Whether PATH leads to a wrapper before it leads to the agent. */
bool wrap_comes_first(const char *name);
