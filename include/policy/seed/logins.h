#pragma once

/*
 * The user's logins to package registries, from the files and variables that `login_file` lines
 * name. Nothing that the agent can write is read, so it chooses neither a token nor where one goes.
 */

#include "base/document.h"
#include "policy/project.h"

struct registry_login {
	char *url;	     /* without the login; downloads below it get the authorization */
	char *authorization; /* the header's value */
	char *source;
	char *variable, *value; /* what the tool needs inside to try the registry at all, or NULL */
};

struct registry_logins {
	struct registry_login *items;
	size_t len;
};

#define AUTO_REGISTRY_LOGINS AUTO(registry_logins_release)

void registry_logins_find(struct registry_logins *logins, const struct project *project);
void registry_logins_release(struct registry_logins *logins);

/* The check of a `login_file` line: "FORMAT PATH...". */
char *registry_logins_check(const char *text, struct error *err);

/* Adds the logins of one such line, from its two files. `name` is that of the first. */
void registry_logins_read(struct registry_logins *logins, const char *format, const char *name,
			  const struct document *first, const struct document *second);
