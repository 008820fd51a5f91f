#pragma once
/*
 * Rules that are enforced by a mount on one name. Such a mount vanishes when a process outside
 * renames another file over the name, so the names are watched, and mounted on again.
 */

#include "base/json.h"
#include "plan/plan.h"
#include "sandbox/linux/mount_api.h"

struct guards {
	struct tree tree;
	const struct plan *plan;
	bool *is_guard; /* for each of the plan's rules */
	int events;   /* -1 until remount_begin_round(), and if the user has run out of instances */
	json_t *dirs; /* each watch's number, to its directory */
	size_t next;  /* the rule at which the round goes on */
	size_t left;  /* how many rules the round has yet to visit */
	bool unwatched; /* some directory has no watch */
};

/* Enforces the rule now, if its path exists, and from then on. */
int remount_add(struct guards *guards, const struct path_rule *rule, struct error *err);

/* Mounts again on the names that events have come for, and on no others. */
int remount_take_events(struct guards *guards, struct error *err);

/*
 * A round sets the watches and mounts again wherever a mount is gone. It goes in short steps, for
 * as long as `left` is not 0, so that no event waits for it. It visits every guard the first time
 * and while events can be missed, and otherwise the next few.
 */
void remount_begin_round(struct guards *guards);
int remount_step(struct guards *guards, struct error *err);

/* Makes a directory read-only from now on, and keeps its parent from being moved. */
int remount_lock(const struct guards *guards, const char *dir, struct error *err);
