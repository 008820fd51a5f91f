#pragma once

#include "base/url.h"
#include "repo/gitconfig.h"

/* One URL that a remote fetches from or pushes to. */
struct remote {
	char *name;
	char *url;   /* after insteadOf; it may hold a password, so show it through url_redact() */
	bool pushes; /* false for a fetch URL when the remote pushes elsewhere, or nowhere */
};

struct remotes {
	struct remote *items;
	size_t len;
};

/* The NAME in remote.NAME.url or pushurl, which the caller frees; NULL for any other key. */
char *remote_name_of(const char *key);

/* Applies git's rules, and the rewrites in config, to the list from discover_remotes(). */
void remotes_resolve(struct remotes *remotes, const struct gitconfig *urls,
		     const struct gitconfig *config);
void remotes_release(struct remotes *remotes);

/* Applies url.*.insteadOf. The caller frees the result. */
char *remote_rewrite(const struct gitconfig *config, const char *url);

/* A submodule URL that starts with "./" or "../" is relative to base. The caller frees it. */
char *remote_join(const char *base, const char *url);

/*
 * Parses a remote's URL, the scp form included, and fails for local paths and helpers. Every
 * spelling of ssh gets the scheme "ssh", and the path that git would send.
 */
bool remote_parse(struct url *url, const char *text);
