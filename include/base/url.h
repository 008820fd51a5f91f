#pragma once

#include "base/mem.h"

/* The parts of a URL. The host is not validated here. */
struct url {
	char *scheme;	       /* lower case */
	char *user, *password; /* percent-decoded; NULL when absent */
	char *host;	       /* without brackets */
	int port;	       /* the scheme's own when none is written; 0 if that is unknown */
	bool has_port;
	char *path; /* with any query; "" or starting with a delimiter */
};

#define AUTO_URL AUTO(url_release)

/* Parses scheme://[user[:password]@]host[:port][path]. Release url whatever the result. */
bool url_parse(struct url *url, const char *text);
void url_release(struct url *url);

/* "host:port", with brackets round an IPv6 address. The caller frees it. */
char *url_authority(const char *host, int port);

/* Removes trailing slashes, and then one ".git", from a repository's path. It returns path. */
char *url_trim_repo_path(char *path);

/* "Basic ..." for an Authorization header. The caller frees it. */
char *url_basic_auth(const char *user, const char *password);

/*
 * Returns text, which the caller frees, with the secret part of each URL in it removed: a
 * password, or an http user name that is long enough to be a token.
 */
char *url_redact(const char *text);
