#pragma once

/* The one way in which projbox starts a process of its own, and the link between the two. */

#include <sys/types.h>

#include "ipc/link.h"

struct child {
	pid_t pid;
	struct link link;
};

struct child_options {
	const char *name;				  /* for ps; at most 15 bytes */
	enum peer peer;					  /* what the parent takes it for */
	void (*main)(struct link *parent, void *context); /* the child exits when it returns */
	void *context;
	const int *kept; /* the descriptors that stay open; -1 is passed over */
	size_t kept_count;
	bool keeps_environment;
	/* Linux shares the processors out by session, so a busy agent then cannot starve it. */
	bool has_own_session;
};

/*
 * Forks, so the process must have no threads. The child has no terminal, is in a process group of
 * its own and takes no signal that can be blocked. Its standard streams are /dev/null, unless kept,
 * and its environment is erased. It has the rest of the parent's memory: start one that is to be
 * confined before anything is read that it must not have.
 */
int child_start(struct child *child, const struct child_options *options, struct error *err);

/* The two halves of that. child_fork() closes `socket`, and returns the child's id or -1. */
int child_open_link(struct link *link, enum peer peer, struct error *err);
pid_t child_fork(const struct child_options *options, int socket, struct error *err);

/* For a child that has kept its environment for a while. */
void child_erase_environment(void);

/* Stops or continues it. */
void child_pause(const struct child *child, bool paused);

/* Closes the link, and waits for the child to exit. With `kills`, it need not. Accepts a zeroed
 * one. */
void child_end(struct child *child, bool kills);
