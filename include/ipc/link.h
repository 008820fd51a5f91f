#pragma once

/* One end of the stream socket between two of projbox's processes, with its queues. */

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

/* Zero one and set the first two members, or call link_open(). */
struct link {
	struct watch *watch;
	enum peer peer;
	struct buf in, out;
	size_t parsed; /* of `in` */
	struct attachments arrived, leaving;
	bool ended;	     /* the other side has gone */
	bool got_descriptor; /* from an untrusted peer, which may send none */
};

/* For a process without a loop, which then waits in the functions below. It takes the socket. */
void link_open(struct link *link, int socket, enum peer peer);

/* Closes such a link, but for its socket, which it returns. */
int link_release(struct link *link);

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

/* Sends a message, and waits until the socket has taken it or the other side has gone. */
void link_send_now(struct link *link, const struct message *message);

/*
 * Waits for the next message; with a negative time, for ever. Returns 1, 0 if none came in time, or
 * -1 if it is a bad one or the other side has gone. err then continues a sentence about that side.
 */
int link_await(struct link *link, struct message *message, int timeout_ms, struct error *err);

/* Waits until the other side has gone, and drops what it sends meanwhile. */
void link_await_end(struct link *link, int timeout_ms);

/*
 * For a child: sends a request and blocks until its result comes. Other messages stay queued.
 * The process exits if its parent has gone.
 */
void link_call(struct link *link, const struct message *request, struct message *result);

/* The same, but it then returns false. */
bool link_try_call(struct link *link, const struct message *request, struct message *result);

void link_close(struct link *link);
