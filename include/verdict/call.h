#pragma once

/*
 * Parses the arguments of a forge's tool against the `call` lines of its preset, as docs/keys.md
 * describes them. What no line lists is refused, and nothing is passed on as it was written.
 */

#include "base/error.h"
#include "base/strv.h"

enum call_type {
	CALL_FLAG,
	CALL_TEXT,
	CALL_NAME,
	CALL_NUMBER,
	CALL_GET,    /* an HTTP method, which must be that */
	CALL_ACCEPT, /* a header that only chooses the form of an answer */
	CALL_API,    /* a path, as verdict/api_path.h describes */
	CALL_BRANCH,
	CALL_REPOSITORY,
	CALL_ISSUE,
	CALL_BASE, /* defaults to the remote's default branch */
	/* These default to the branch that is checked out. */
	CALL_HERE,
	CALL_HEAD,
	CALL_PULL,
	CALL_OWN_PULL,
	/* The shim deals with these inside, and the supervisor refuses them. */
	CALL_FILE,
	CALL_FILL,
	CALL_JQ,
	CALL_TYPES,
};

struct call_item {
	char *name; /* the option's last spelling, or "" for the operand */
	enum call_type type;
	char *value;   /* "" for a flag; NULL for one that has a default and was not given */
	char *targets; /* the options that a file or a fill stands for, between colons */
};

struct call {
	struct strv command; /* the subcommand's words */
	struct strv fixed;   /* arguments that the line adds */
	struct call_item *items;
	size_t len;
};

#define AUTO_CALL AUTO(call_release)
#define CALL_EACH(item, call)                                                                      \
	for (struct call_item *item = (call)->items; item && item < (call)->items + (call)->len;   \
	     item++)

/* Release call whatever the result. Once a subcommand is recognised, `command` has it. */
int call_parse(struct call *call, const struct strv *lines, const char *const *args,
	       struct error *err);
void call_release(struct call *call);

/* Appends the subcommand and each item that has a value, in forms that can be read in one way. */
void call_format(struct strv *args, const struct call *call);
