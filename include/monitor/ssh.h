#pragma once

/*
 * git over ssh: `projbox --ssh` inside asks the supervisor, which runs the user's own ssh outside.
 * The client sends control_request() for SSHRELAY_PATH, and waits. The proxy checks the token and
 * calls sshrelay_take(), having written nothing.
 */

#include "monitor/resolver.h"
#include "proxy/inspect/git_auth.h"

#define SSHRELAY_PATH "/ssh"

struct sshrelay;

/* Costs nothing, and does not touch the loop. The lender must outlive the relay. */
struct sshrelay *sshrelay_new(const struct proxy_config *config, struct lender *lender);

/* Sets GIT_SSH_COMMAND and GIT_SSH_VARIANT in env, unless the policy has `lend = no`. */
void sshrelay_environment(const struct sshrelay *relay, int port, const char *token,
			  struct strv *env);

/* Whether it has all the clients that it will take, counting those that have not yet asked. */
bool sshrelay_is_full(const struct sshrelay *relay);

/* Takes a non-blocking socket that the loop no longer watches. Logs its own "connect" event. */
void sshrelay_take(struct sshrelay *relay, struct resolver *resolver, int client);

/* Ends what is now denied, and resumes what waited for an opinion or a look-up. */
void sshrelay_recheck(struct sshrelay *relay);

/* Kills every ssh and logs its connection. The loop must run once more afterwards. */
void sshrelay_free(struct sshrelay *relay);
