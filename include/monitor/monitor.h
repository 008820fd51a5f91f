#pragma once

/*
 * The privileged half of the proxy, on the supervisor's loop. It answers the confined worker's
 * requests (ipc/protocol.h): it decides, dials, runs the user's ssh and credential helper, logs,
 * and cuts connections. It never reads a byte that the sandbox sent over the network.
 */

#include <uv.h>

#include "base/journal.h"
#include "ipc/protocol.h"
#include "policy/judge.h"

struct monitor;

/* The sandbox's own network. Zeroed, there is none. The sockets are non-blocking, or -1. */
struct inside_network {
	int (*listen)(void *context, uint32_t address, int port); /* in the gateway */
	/* Whether the target is on the sandbox's loopback, and at which address. */
	bool (*is_own)(void *context, const struct target *target, struct address *address);
	int (*connect)(void *context, const struct address *address, int port);
	/* Whether one of the user's servers listens at that loopback address. */
	bool (*is_served_outside)(void *context, const struct target *target);
	const char *obstacle; /* why there is no gateway, once that is known; otherwise empty */
	void *context;
};

/* The log's message for a connection that was still being dialled. */
#define MONITOR_DIAL_ABANDONED "the run ended before the host was reached"

/* Everything here must outlive the monitor. */
struct monitor_config {
	uv_loop_t *loop;
	const struct project *project;
	const struct judge *judge; /* its members change during the run: see monitor_recheck() */
	struct journal *journal;   /* not yet open when monitor_new() is called */
	const char *shared_dir;	   /* for files that the sandbox reads, such as the CA bundle */
	/* Answers a question of `why` inside with a text that the monitor frees, or with NULL. */
	char *(*answer)(void *context, const char *question);
	/* The host's port that leads to the sandbox's own server on a port, or 0. */
	int (*find_own_server)(void *context, int port);
	void *context;
	struct inside_network inside;
};

/*
 * Reads the user's own proxy settings and makes the run's token. It comes before the sandbox
 * forks, so it is quick, starts no thread and does not touch the loop. A process has one.
 */
struct monitor *monitor_new(const struct monitor_config *config, struct error *err);

/*
 * Sets what clients inside need in env, which is otherwise complete: the proxy in every spelling,
 * trust in the run's CA, placeholders, git's ssh command. Settings for git go into `git`.
 */
void monitor_environment(struct monitor *monitor, int port, struct strv *env,
			 struct gitconfig *git);

/* Takes the non-blocking socket to the worker, and gives the worker the rules. */
int monitor_start(struct monitor *monitor, int worker, struct error *err);

/* Blocks until the worker is confined and ready, and any CA that the launch needs is written. */
int monitor_await_worker(struct monitor *monitor, struct error *err);

/*
 * Takes a non-blocking listening socket. With a local_port of 0 its clients speak HTTP or SOCKS5.
 * Otherwise each is treated as if it had asked for that port of the host's loopback.
 */
void monitor_listen(struct monitor *monitor, int listener, int local_port);

/* Gives the worker a copy of the socket. An fd of -1 is passed over. */
void monitor_give_socket(struct monitor *monitor, enum transparent_socket kind, int fd);

/* Closes the listeners of one local port. */
void monitor_unlisten(struct monitor *monitor, int local_port);

/* Takes two non-blocking sockets, of which `inside` may still be connecting, and joins them. */
void monitor_relay(struct monitor *monitor, int outside, int inside);

/*
 * Decides again on every flow, after the judge has changed: cuts those now denied, and resumes
 * those that waited for an opinion. Afterwards the monitor holds nothing of the previous policy.
 */
void monitor_recheck(struct monitor *monitor);

/* While it is paused, new connections that are allowed wait. */
void monitor_pause(struct monitor *monitor, bool paused);

/* Whether a client has asked for a port other than 80 and 443. */
bool monitor_saw_other_port(const struct monitor *monitor);

/*
 * What went wrong with the worker, or NULL: it died, stopped answering, or broke the protocol.
 * Every flow has then been cut, and no request is served any more.
 */
const char *monitor_failure(const struct monitor *monitor);

/* The user's opener, which the caller frees; NULL without one. */
char *browser_find_opener(const struct project *project);

/* Ends and logs every flow. The rest lasts as long as the process. Accepts NULL. */
void monitor_stop(struct monitor *monitor);
