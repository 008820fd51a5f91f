#pragma once

/* Holds back one request to git's receive-pack, over any transport, until the monitor allows it. */

#include "base/error.h"
#include "ipc/link.h"
#include "verdict/host.h"

struct pushgate;

enum pushgate_state {
	PUSHGATE_READING, /* nothing may be forwarded yet */
	PUSHGATE_HOLDING, /* nor now: the commands have passed, and the pack is awaited or judged */
	PUSHGATE_ALLOWED, /* forward `out`, and keep feeding */
	PUSHGATE_REFUSED, /* forward nothing, read the request to its end, and answer with `out` */
	PUSHGATE_MALFORMED, /* forward nothing; err says why */
};

/* `remote` is the lent repository's name. It and the target are copied. */
struct pushgate *pushgate_new(struct link *monitor, uint64_t flow, const char *remote,
			      const struct target *target);

/*
 * Takes the request's next bytes: over HTTP its body, without chunk framing. Once allowed, all that
 * was fed is appended to `out`, a piece at each call. Once refused, git's report is instead, which
 * over HTTP is the body of a 200 of type application/x-git-receive-pack-result. A request whose
 * `last` bytes come before the end of its commands is malformed.
 */
enum pushgate_state pushgate_feed(struct pushgate *gate, const void *bytes, size_t len, bool last,
				  struct buf *out, struct error *err);

/* Whether it must be fed again, if only with nothing. Accepts NULL. */
bool pushgate_has_more(const struct pushgate *gate);

/* Takes ANSWER_PUSH_FILE or ANSWER_PUSH_JUDGED. Feed it next. Accepts NULL. */
void pushgate_answer(struct pushgate *gate, struct message *answer);

/*
 * Shows the gate all that the server sends (over HTTP the body of a 200, unframed and not
 * compressed), before the client gets it. A branch whose creation it confirms becomes the agent's.
 */
void pushgate_observe(struct pushgate *gate, const void *bytes, size_t len);

void pushgate_free(struct pushgate *gate);
