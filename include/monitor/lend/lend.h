#pragma once

/* [lend]: what the supervisor does for the agent with the user's own credentials. */

#include "base/buf.h"
#include "policy/policy.h"

/* A command of the user's that is to run outside, built from checked parts. */
struct lent_command {
	struct strv argv, env; /* the caller starts `env` as the project's tool_env */
	struct buf input;
	char *dir;	   /* the caller's, for files that the command needs; not yet made */
	char *result_file; /* if set, what it holds is the result, in place of the output */
	int timeout_ms;
	char *subject;	  /* for the log; the caller sets it, and a parser may make it more exact */
	char *cure;	  /* if a failure is worth reporting */
	char *repository; /* the URL of the one that it acts on, or NULL */
	struct target remote, server; /* its git host, and its API host */
	char *opens;		      /* the branch whose pull request it opens, or NULL */
};

/* Writes a file into the command's directory. The caller frees its path. */
char *lent_command_write(const struct lent_command *lent, const char *name, const char *text,
			 struct error *err);

/* The key of [lend] that has this name, or -1. */
int lend_find_key(const char *name, struct error *err);
bool lend_is_key(enum key_id key);
bool lend_is_on(const struct policy *policy, enum key_id key);

/* The key with its value, as a rule. The caller frees it. */
char *lend_rule(const struct policy *policy, enum key_id key);

/* The command that turns a key on. The caller frees it. */
char *lend_remedy(enum key_id key);
