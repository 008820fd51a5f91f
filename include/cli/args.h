#pragma once

/* Parses the words after a subcommand's name. */

#include "policy/project.h"

/* Otherwise a subcommand takes up to a number of words, with switches anywhere among them. */
#define ARGS_COMMAND (-1)  /* switches, and then a command with its own words */
#define ARGS_UNPARSED (-2) /* it goes through the words itself */

struct invocation {
	const char *name;
	struct options *options;
	struct strv known, given; /* switches */
	char **words;		  /* what is not parsed yet, or is no switch; it ends with NULL */
	const char *leading;	  /* the options that may come before its name, or NULL */
	bool all_literal;	  /* "--" came before the first of those */
};

/* Moves the switches from `words` to `given`. A "--" ends them. */
int args_parse(struct invocation *call, int max_words, struct error *err);

/* Takes one switch, or fails with the nearest known one as a hint. */
int args_add_switch(struct invocation *call, const char *word, struct error *err);

bool args_has(const struct invocation *call, const char *name);
