#pragma once

/* What the files of the supervisor's side share. */

#include "sandbox/linux/init.h"
#include "sandbox/sandbox.h"

struct sandbox {
	const struct plan *plan;
	int proxy_port;
	pid_t init;
	struct link orders, events, gateway;
	int init_fd, diag, syns;
	bool transparent;
	uv_poll_t poll;
	struct sandbox_events callbacks;
};

/* Gives init an order, and returns its result, or -1 with errno set. */
int sandbox_order(struct sandbox *sandbox, const struct message *order);
