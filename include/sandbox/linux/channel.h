#pragma once

/* Messages between the supervisor and the sandbox's init process (PID 1). */

#include <limits.h>

#include "base/error.h"

enum init_message_type {
	/* Requests. Each is answered, with the same type. */
	MESSAGE_TCP_SOCKET, /* value: the family; in the network of the socket that comes with it,
			       if any */
	MESSAGE_UDP_SOCKET,
	MESSAGE_RAW_SOCKET,
	MESSAGE_GATEWAY,     /* for a channel that brings READY with the raw socket, or FAILED */
	MESSAGE_DIAG_SOCKET, /* for listing the sandbox's listeners */
	MESSAGE_GO,
	MESSAGE_SIGNAL, /* value: the signal */
	MESSAGE_SIGNAL_ALL,
	/* From the git guard, which shares the channel and so gets no answer. */
	MESSAGE_LOCK, /* with `path` */

	/* Events. */
	MESSAGE_READY,
	MESSAGE_FAILED, /* with `err`; nothing of the run is left */
	MESSAGE_STOPPED,
	MESSAGE_LIMIT, /* value: the key */
	MESSAGE_ENDED, /* value: the wait status */
};

struct init_message {
	enum init_message_type type;
	int value;
	union {
		struct error err;
		char path[PATH_MAX];
	};
};

int channel_open(int ends[2], struct error *err);

/* fd is passed along, unless it is -1. */
int channel_send(int channel, const struct init_message *message, int fd);

/* Waits for a message; fails once the other side is gone. Unless NULL, *fd is set, or is -1. */
int channel_receive(int channel, struct init_message *message, int *fd);
