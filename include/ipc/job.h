#pragma once

/*
 * A child's answer to an order: items, each for one of a few lists of texts, and then whether the
 * order succeeded.
 */

#include "base/strv.h"
#include "ipc/link.h"

/* In the child. A text is cut to JOB_TEXT_MAX. */
void job_send_item(struct link *parent, unsigned list, const char *text);

/* A negative result is a failure, which err describes. */
void job_send_done(struct link *parent, int result, const struct error *err);

/* The same for a result that is a descriptor. Only a trusted child may send one. */
void job_send_fd(struct link *parent, int fd, const struct error *err);

struct job_answer {
	struct strv lists[JOB_LISTS];
	size_t bytes;

	/* Optional. It gets every other message, and returns false if it does not serve one. */
	bool (*serve)(void *context, struct link *link, const struct message *request);
	void *context;
};

#define AUTO_JOB_ANSWER AUTO(job_answer_release)

/* What job_await() returns, besides the order's own result. */
#define JOB_FAILED (-1)
#define JOB_BROKEN (-2) /* the child has died or broken the protocol, and the link is closed */
#define JOB_PENDING (-3)

/*
 * Gathers the answer to an order, and prints the child's notices. With a negative time it waits
 * for ever; otherwise call it again after JOB_PENDING. `who` is the child, as errors name it.
 */
int job_await(struct link *link, const char *who, struct job_answer *answer, int timeout_ms,
	      struct error *err);

/* Empties the lists. */
void job_answer_release(struct job_answer *answer);
