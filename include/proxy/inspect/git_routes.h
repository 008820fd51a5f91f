#pragma once

/* Which operation of git or LFS an HTTP request is, by its method and path. */

#include "proxy/inspect/git_auth.h"

/*
 * For the repository at `base`, a URL's path: the kind of request, with the request target to send
 * in *rebuilt, which the caller frees. It is LOAN_NONE, and *rebuilt is left alone, for all else.
 */
enum loan_kind git_routes_match(const char *base, const char *method, const char *request_target,
				char **rebuilt);

/* The same for an LFS server at `base`. */
enum loan_kind git_routes_match_lfs(const char *base, const char *method,
				    const char *request_target, char **rebuilt);
