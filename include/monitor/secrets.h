#pragma once

/* The user's secrets, as the monitor finds them in its environment and in .env files. */

#include "policy/policy.h"

struct secret {
	char *name, *value;
	char *kind;	     /* "the value of $GITHUB_TOKEN" */
	char *file;	     /* NULL for a variable */
	bool is_placeholder; /* it looks like a stand-in or a name, so a push may have it */
};

/* What pushes, and requests to an inspected host, are searched for. */
struct secrets {
	struct secret *items;
	size_t len;
	struct strv omissions; /* what was passed over, each a sentence with its cure */
	bool were_sent;
};

/* Adds the secrets that this process's environment and the worktree's .env files have just now. */
void secrets_collect(struct secrets *secrets, const struct project *project,
		     const struct settings *settings);

/* Whether the agent's preset passes this variable. `agent` may be NULL. */
bool secrets_is_agents(const struct preset *agent, const char *name);

/* Appends the patterns of the agent's own services, to which it may send such a variable. */
void secrets_add_agent_hosts(struct strv *patterns, const struct project *project,
			     const struct settings *settings);

/* [credentials]: the sandbox holds a placeholder, which becomes the real value on its way out. */
struct placeholder {
	char *variable, *host, *source;
	char *real, *text; /* equally long, so that masking changes no Content-Length */
};

struct placeholders {
	struct placeholder *items; /* one for each setting whose variable was set at launch */
	size_t len;
};

/* Takes the real values from this process's environment. */
int placeholders_make(struct placeholders *list, const struct policy *policy, struct error *err);

/* Sets the variables, and replaces the real values in every other. */
void placeholders_export(const struct placeholders *list, struct strv *env);
