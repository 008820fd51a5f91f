#pragma once

/* Each run has a state directory, with a control socket for other projbox processes. */

#include "plan/plan.h"

struct rundir {
	const struct plan *plan;
	int lock;    /* held while the run lives; a directory without it was left by a kill */
	int control; /* listens for rundir_notify_all(); accept, load the policy again, and close */
	struct strv unreported; /* the ids of earlier runs that left their directories */
};

/* Creates the plan's directories, and removes what dead runs of the repository left. */
int rundir_create(struct rundir *dir, const struct project *project, const struct plan *plan,
		  struct error *err);

/* Listens on a socket in a run's directory, or connects to one. Returns -1 with errno set. */
int rundir_socket(int dir, const char *file, bool serve);

/* Marks the run as suspended, so that rundir_notify_all() does not wait for it. */
void rundir_mark_suspended(const struct rundir *dir, bool suspended);
void rundir_remove(struct rundir *dir);

bool rundir_is_suspended(const char *dir);

/*
 * Has every run of the repository load its policy again, and waits until they have. A suspended
 * run does so before it continues. Fails if another does not answer. Returns 1 if one has said,
 * in a notice, that a grant must wait for its next launch.
 */
int rundir_notify_all(const char *state_dir, struct error *err);
