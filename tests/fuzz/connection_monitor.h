#pragma once

/* The monitor's part in connection_fuzz.c: it checks the worker's requests, and answers calls. */

#include "fuzz.h"
#include "proxy/conn.h"

#define MAX_CLIENTS 4
#define SSH_REMOTE "git@git.test:r"
#define HTTP_REMOTE "http://git.test/r"

/* The far end of one of the worker's sockets. */
struct endpoint {
	int fd;
	size_t sent;
	struct buf received;
};

/* What the monitor knows of a flow. A published port's has no id. */
struct flow {
	uint64_t id;
	struct target target;
	bool is_ssh, dial_asked, name_asked, ended;
	bool admitted, connected, name_passed, over; /* what the worker has been told */
	struct endpoint server, errors;
};

struct session {
	struct proxy *proxy;
	struct endpoint clients[MAX_CLIENTS];
	size_t client_count;
	size_t unsettled; /* steps since the worker last ran */
	bool inspects;

	/* A second thread answers while the worker blocks. The lock covers all that follows. */
	uv_mutex_t lock;
	struct watch watch;
	struct link link;
	struct flow *flows;
	size_t flow_count, socket_count;
	bool credential_asked, refuses_calls;
};

/* Closes our copies of the message's descriptors. */
void tell(struct session *session, struct message message);

struct flow *add_flow(struct session *session, uint64_t id);

struct flow *live_flow(struct session *session, uint64_t id);

/* Returns whether the worker is still there. link_receive()'s one buffer is the worker's. */
bool serve_all(struct session *session);

void serve_in_background(void *context);
