#pragma once

/* Holds back one request to git's receive-pack, over any transport, until the monitor allows it. */

#include "base/error.h"
#include "ipc/link.h"
#include "verdict/host.h"

struct pushgate;

enum pushgate_state {
	PUSHGATE_READING, /* nothing may be forwarded yet */
	PUSHGATE_ALLOWED, /* forward `out`, and keep feeding */
	PUSHGATE_REFUSED, /* forward nothing, read the request to its end, and answer with `out` */
	PUSHGATE_MALFORMED, /* forward nothing; err says why */
};

/* `remote` is the lent repository's name. It and the target are copied. */
struct pushgate *pushgate_new(struct link *monitor, const char *remote,
			      const struct target *target);

/*
 * Takes the request's next bytes: over HTTP its body, without chunk framing. Once allowed, all that
 * was fed is appended to `out`. The call that refuses appends git's report instead, which over HTTP
 * is the body of a 200 of type application/x-git-receive-pack-result; later calls discard their
 * bytes. Only PUSHGATE_READING ever changes to another state. A request whose `last` bytes come
 * before the end of its commands is malformed.
 */
enum pushgate_state pushgate_feed(struct pushgate *gate, const void *bytes, size_t len, bool last,
				  struct buf *out, struct error *err);

/*
 * Shows the gate all that the server sends (over HTTP the body of a 200, unframed and not
 * compressed), before the client gets it. A branch whose creation it confirms becomes the agent's.
 */
void pushgate_observe(struct pushgate *gate, const void *bytes, size_t len);

void pushgate_free(struct pushgate *gate);
