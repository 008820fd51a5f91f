#pragma once

/*
 * The user's logins to package registries, from the files and variables that `login_file` lines
 * name. Nothing that the agent can write is read, so it chooses neither a token nor where one goes.
 */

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

/* For the readers of each format, in login_formats.c. */

struct login_source {
	struct registry_logins *logins;
	const struct project *project;
	const char *name;
	const char *text, *more; /* of the line's first and second file; "" if there is none */
};

/* Takes the authorization, which may be NULL. Returns the login, or NULL if it is unusable. */
struct registry_login *registry_logins_add(const struct login_source *source, const char *url,
					   char *authorization);

void logins_read_npmrc(const struct login_source *source);
void logins_read_yarnrc(const struct login_source *source);
void logins_read_python(const struct login_source *source);
void logins_read_cargo(const struct login_source *source);
void logins_read_maven(const struct login_source *source);
