#pragma once

/* Argument parsing that the subcommands share. */

#include "base/error.h"

struct switch_option {
	const char *name; /* "--json"; NULL ends a table */
	bool *set;
};

/* Sets the switch of that name, or fails with the nearest one as a hint. */
int args_set_switch(const char *word, const struct switch_option *switches, const char *command,
		    struct error *err);

/* Consumes leading switches, and a "--" after them. Returns the other words, or NULL. */
char **args_switches(char **args, const struct switch_option *switches, const char *command,
		     struct error *err);

/*
 * The same, with switches also among the other words, which it moves together. `all_literal` says
 * that "--" came before the first of them.
 */
char **args_switches_anywhere(char **args, const struct switch_option *switches, bool *all_literal,
			      const char *command, struct error *err);

/* Like args_switches(), for a command that takes no other words. */
int args_only_switches(char **args, const struct switch_option *switches, const char *command,
		       struct error *err);

/* Fails inside a sandbox, where a command would have to change or read the user's own state. */
int args_require_outside(const char *command, struct error *err);
