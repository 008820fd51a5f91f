#pragma once

/* One end of the stream socket between the monitor and the worker, with its queues. */

#include "base/buf.h"
#include "base/error.h"
#include "base/poller.h"
#include "ipc/protocol.h"

/* The descriptors of one message. They arrive no later than its first byte. */
struct attachment {
	size_t offset; /* in `out` */
	size_t count;
	int fds[MESSAGE_FDS];
	bool owned;
};

struct attachments {
	struct attachment *items;
	size_t len;
};

/* Zero one, and set the first two members. */
struct link {
	struct watch *watch;
	bool is_monitors; /* what arrives is untrusted, and no descriptor is accepted */
	struct buf in, out;
	size_t parsed; /* of `in` */
	struct attachments arrived, leaving;
	bool ended; /* the other side has gone */
};

/*
 * Queues a message. Its descriptors stay the caller's. Returns false, with nothing queued, if they
 * have to wait and there is no room for copies of them.
 */
bool link_send(struct link *link, const struct message *message);

/* Sends as much of the queue as the socket takes. */
void link_flush(struct link *link);

/* Reads once, if the socket is readable. Returns whether anything arrived. */
bool link_receive(struct link *link);

/* Takes the next message that has arrived. Returns 1, 0 if there is none, or -1 for a bad one. */
int link_next(struct link *link, struct message *message, struct error *err);

/* Without the loop: waits until the socket can be read or takes more of the queue, and flushes. */
void link_wait(struct link *link, int timeout_ms);

/*
 * For the worker: sends a request and blocks until its ANSWER_RESULT. Other messages stay queued.
 * The process exits if the monitor has gone.
 */
void link_call(struct link *link, const struct message *request, struct message *result);

void link_close(struct link *link);
