#pragma once

/*
 * Rules that are enforced by a mount on one name. Such a mount vanishes when a process outside
 * renames another file over the name, so the names are watched, and mounted on again.
 */

#include "base/json.h"
#include "policy/plan.h"
#include "sandbox/linux/tree.h"

struct guards {
	struct tree tree;
	const struct plan *plan;
	size_t *rules; /* indexes into the plan's */
	size_t len;
	json_t *names; /* every component of their paths, to pass over other events quickly */
	int inotify;   /* -1 until guards_watch(), and if the user has run out of instances */
	bool complete; /* whether every directory is being watched */
};

/* Enforces the rule now, if its path exists, and from then on. */
int guards_add(struct guards *guards, const struct path_rule *rule, struct error *err);

/* Starts watching. Closing an inotify instance takes milliseconds, so the briefest runs skip it. */
void guards_watch(struct guards *guards);

/* Reads inotify's events, and says whether one of them may concern a guard. */
bool guards_were_touched(struct guards *guards);

/* Mounts again wherever a mount is gone. */
int guards_restore(struct guards *guards, struct error *err);
