#pragma once

/* The sandbox's only way out. It runs on the supervisor's loop. */

#include <uv.h>

#include "base/journal.h"
#include "policy/judge.h"

struct proxy;

/* Everything here must outlive the proxy. */
struct proxy_config {
	uv_loop_t *loop;
	const struct project *project;
	const struct judge *judge; /* its members change during the run: see proxy_recheck() */
	struct journal *journal;   /* not yet open when proxy_new() is called */
	const char *shared_dir;	   /* for files that the sandbox reads, such as the CA bundle */
	/* Answers proxy_client_ask() with a text that the proxy frees, or NULL for "not found". */
	char *(*answer)(void *context, const char *question);
	void *context;
};

/*
 * Reads the user's own proxy settings and makes the run's token. It comes before the sandbox
 * forks, so it is quick, starts no thread, makes no key and does not touch the loop.
 */
struct proxy *proxy_new(const struct proxy_config *config, struct error *err);

/*
 * Sets what clients inside need in env, which is otherwise complete: the proxy in every spelling,
 * trust in the run's CA, placeholders, git's ssh command. Settings for git go into `git`.
 */
void proxy_environment(struct proxy *proxy, int port, struct strv *env, struct gitconfig *git);

/* While the sandbox is setting up: learns the secrets, and makes the CA if the policy needs it. */
int proxy_prepare(struct proxy *proxy, struct error *err);

/*
 * Takes a non-blocking listening socket. With a local_port of 0 its clients speak HTTP or SOCKS5.
 * Otherwise each is treated as if it had asked for that port of the host's loopback.
 */
int proxy_listen(struct proxy *proxy, int listener, int local_port, struct error *err);

/* Closes the listeners of one local port. */
void proxy_unlisten(struct proxy *proxy, int local_port);

/* Takes two non-blocking sockets, of which `inside` may still be connecting, and joins them. */
void proxy_relay(struct proxy *proxy, int outside, int inside);

/*
 * Decides again on every connection, after the judge has changed: closes those now denied, and
 * resumes those that waited for an opinion. The previous policy and overlay must still be valid
 * during the call; afterwards the proxy holds nothing of theirs.
 */
void proxy_recheck(struct proxy *proxy);

/* Ends and logs every connection. The loop must run once more afterwards, to close the handles. */
void proxy_free(struct proxy *proxy);

/* Inside a sandbox: puts a question to the run's supervisor. The caller frees the answer. */
char *proxy_client_ask(const char *question, struct error *err);

/* Inside a sandbox: what `projbox --ssh ARG...` does. git runs it in place of ssh. */
int proxy_client_ssh(char *const *args);
