#pragma once

/*
 * Shares an agent's login between repositories. Its `login` files in its state for this repository
 * follow a common store. A change that is made inside reaches that store only if it refreshes the
 * stored login, or the user approves it. The user's real login is never read.
 */

#include "base/journal.h"
#include "policy/policy.h"

struct logins;

/* Borrows the project. With no agent, or with `state = host`, the result does nothing. */
struct logins *logins_new(const struct project *project, const struct policy *policy);

/* Takes each event of the log, to learn when the agent has reached its token's server. */
void logins_observe(struct logins *logins, const json_t *event);

/* Call it at launch, every few seconds and at exit. With nothing new it costs two stats a file. */
void logins_sync(struct logins *logins);

/*
 * Does the last sync of a run, and logs an error if a copy still cannot be made. `ask` puts a
 * question to the user and returns 1 for yes, 0 for no or -1; it is NULL if there is nobody to ask.
 */
void logins_finish(struct logins *logins, struct journal *journal, int (*ask)(const char *));

/* After a sync: whether the agent has neither a login nor a key from the environment. */
bool logins_missing(const struct logins *logins);
