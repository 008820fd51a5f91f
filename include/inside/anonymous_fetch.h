#pragma once

/*
 * With `insteadOf`, git takes a public https URL to ssh, where the user's identity is lent only for
 * the remotes. So the ssh shim fetches such a repository by its https URL, with no identity.
 */

#include "base/json.h"

#define ANONYMOUS_FETCH_UNSTARTED (-1)

/* The URL that git rewrote to an ssh_shim_request(), which the caller frees, or NULL. */
char *anonymous_fetch_url(const json_t *asked);

/* Serves git's protocol 2 on the standard streams. Returns an exit status, or that it never began.
 */
int anonymous_fetch(const char *url);
