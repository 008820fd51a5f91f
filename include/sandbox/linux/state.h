#pragma once

/* What the files of the supervisor's side share. */

#include "sandbox/linux/channel.h"
#include "sandbox/sandbox.h"

struct sandbox {
	const struct plan *plan;
	int proxy_port;
	pid_t init;
	int init_fd, requests, events, diag;
	int gateway_news, syns;
	bool transparent;
	uv_poll_t poll;
	struct sandbox_events callbacks;
};

/* Asks init, with a descriptor attached unless it is -1. Returns the answer's descriptor, or -1. */
int sandbox_request(const struct sandbox *sandbox, enum init_message_type type, int value,
		    int attached);
