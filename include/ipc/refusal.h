#pragma once

/*
 * Why a connection goes no further, and what its client is told. Checks return one, or NULL to let
 * things pass. Only conn_advance() in the worker, and flow_deny() in the monitor, act on it.
 */

#include "base/buf.h"
#include "ipc/protocol.h"
#include "verdict/verdict.h"

struct refusal {
	enum outcome outcome; /* for the connection's log entry; DONE if it is logged elsewhere */
	int status;	      /* for an HTTP client */
	char *rule, *source, *problem, *remedy; /* each may be NULL */
	const char *type;			/* of `content`; NULL for plain text */
	struct buf content; /* for the client if there is no `problem`; for 307, where to go */

	/* These are set only from a verdict. */
	struct target target;
	bool is_unlisted;		/* only for want of an allow rule */
	char address[INET6_ADDRSTRLEN]; /* that was refused; empty if the name was */
};

/* Copies the texts. */
struct refusal *refusal_new(enum outcome outcome, int status, const char *rule, const char *source,
			    const char *problem, const char *remedy);

/* Something went wrong that is no rule's doing. */
struct refusal *refusal_failure(int status, const char *format, ...) PRINTF(2);

/* NULL unless the verdict refuses. `address` is the one that was judged, or NULL for the name. */
struct refusal *refusal_by_verdict(const struct verdict *verdict, const struct target *target,
				   const struct address *address);

/* The proxy answers the request in the server's place. `type` is a constant; NULL is plain text. */
struct refusal *refusal_answer(int status, const char *rule, const char *type, const char *content,
			       size_t len);

void refusal_free(struct refusal *refusal);
