#pragma once

/*
 * A fork has all of its parent's memory, and the supervisor soon holds the user's keys. So the
 * processes that read the checkout are forked by the spawner, a child that is started before
 * anything is read, and that does nothing else.
 */

#include "ipc/child.h"

struct spawner_program {
	void (*prepare)(void); /* runs once, in the spawner */
	void (*main)(struct link *parent, void *context);
};

/* If this fails, so does each spawner_spawn(). */
void spawner_start(const struct spawner_program *program);

/* Has a process started, without waiting for that. Returns its number, which is not 0, or -1. */
int spawner_spawn(struct link *link, const char *name, enum peer peer, bool has_own_session,
		  struct error *err);

void spawner_kill(int number);

/* Has it kill all that it has started, and exit. If we are killed, they are left to finish. */
void spawner_dismiss(void);

/* The same, and waits for that. */
void spawner_stop(void);
