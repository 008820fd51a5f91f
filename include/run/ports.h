#pragma once

/* Joins the sandbox's loopback to the host's, port by port, where the two are not the same. */

#include "base/poller.h"
#include "monitor/monitor.h"
#include "sandbox/sandbox.h"

#define PORTS_MAX_PUBLISHED 64

/* A server inside, or with port 0 a free slot. Without a host port, each update tries again. */
struct published {
	struct ports *ports;
	struct inside_listener server;
	struct watch *listeners[2]; /* on the host's loopback, for IPv4 and IPv6 */
	int host_port;		    /* theirs, or 0 */
	bool was_tried;
};

struct ports {
	uv_loop_t *loop;
	struct sandbox *sandbox;
	struct monitor *monitor;
	const struct judge *judge;
	struct journal *journal;
	int local[POLICY_MAX_LOCAL_PORTS]; /* the host's ports that are open inside */
	size_t local_count;
	struct published published[PORTS_MAX_PUBLISHED];
	struct poller *poller; /* made on first use */
};

/* Opens inside the ports that the rules now name, and closes those that they no longer do. */
void ports_update_local(struct ports *ports);

/* Whether a rule names a range, so that the above must also follow the host's servers. */
bool ports_follow_servers(const struct judge *judge);

/* The host's port that leads to the sandbox's own server on a port, or 0. */
int ports_find_own(struct ports *ports, int port);

/* Makes servers that have started inside appear on the host's loopback, and ended ones go. */
void ports_update_published(struct ports *ports);

/* Returns a new array with each published server's `port`, and the `host_port` that leads to it. */
json_t *ports_describe(const struct ports *ports);
void ports_close(struct ports *ports);

/* Whether it is projbox that listens on that port. */
bool ports_is_ours_inside(const struct ports *ports, int port);
bool ports_is_ours_outside(const struct ports *ports, int port);

/* Whether a rule names this port of the host's loopback, so that it answers inside. */
bool ports_is_local(const struct judge *judge, int port);
