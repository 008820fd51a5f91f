#pragma once

/*
 * An LFS server may answer a batch request with a new token for each transfer. One for the server
 * itself is kept here, and added to the request that it was meant for.
 */

#include "base/json.h"
#include "proxy/inspect/mask.h"
#include "verdict/host.h"

#define LFS_ANSWER_MAX (8 * MIB)

/* Remembers the tokens that an answer has for `server`, and adds each to the mask. */
void lfs_tokens_take(json_t *tokens, const struct buf *answer, const struct target *server,
		     bool secure, struct mask *mask);

/* The Authorization value for a request, or NULL. */
const char *lfs_tokens_find(const json_t *tokens, const struct target *server, bool secure,
			    const char *method, const char *request_target);
