#pragma once

/*
 * The supervisor's handle on a reader or a writer of the checkout. What such a process sends is
 * untrusted: it has parsed the agent's files.
 */

#include "ipc/job.h"
#include "ipc/orders.h"

struct confined {
	struct link link;
	int number; /* the spawner's; 0 when there is no process */
	const char *who;
	struct strv roots; /* it may have modes changed at and below these */
	char *store;	   /* and have packs linked to below this, or NULL */
	struct job_answer answer;

	/* Optional. It gets the other requests, and returns false if it does not serve one. */
	bool (*serve)(void *context, struct link *link, const struct message *request);
	void *context;
};

#define AUTO_CONFINED AUTO(confined_close)

/* Does not wait for the process. If it cannot confine itself, its first order fails. */
int confined_start(struct confined *process, const char *name,
		   const struct confinement *confinement, struct error *err);

/* `order` may be NULL, and `fd` -1. */
void confined_send(struct confined *process, enum checkout_order which, const struct strv *order,
		   int fd);

/* job_await(), which fills process->answer. */
int confined_await(struct confined *process, int timeout_ms, struct error *err);

/* Empties the answer, sends an order and waits. */
int confined_ask(struct confined *process, enum checkout_order which, const struct strv *order,
		 struct error *err);

/* Answers a request with a number. */
bool confined_reply(struct link *link, uint64_t number);

/* Whether a path from such a process is absolute and clean, and lies in one of the directories. */
bool confined_path_is_in(const char *path, const struct strv *dirs);

/* Kills the process, and waits until it has gone. */
void confined_kill(struct confined *process);

/* The same without waiting, and frees the rest. Accepts a zeroed one. */
void confined_close(struct confined *process);
