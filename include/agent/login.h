#pragma once

/*
 * Shares an agent's login between repositories. Its `login` files are synchronised between its
 * state for this repository and a common store. The user's real login is never read.
 */

#include "base/journal.h"
#include "policy/policy.h"

struct logins;

/* Borrows neither argument. With no agent, or with `state = host`, the result does nothing. */
struct logins *logins_new(const struct project *project, const struct policy *policy);

/* Call it at launch, every few seconds and at exit. With nothing new it costs two stats a file. */
void logins_sync(struct logins *logins);

/* Does the last sync of a run, and logs an error if a copy still cannot be made. */
void logins_finish(struct logins *logins, struct journal *journal);

/* After a sync: whether the agent has neither a login nor a key from the environment. */
bool logins_missing(const struct logins *logins);
