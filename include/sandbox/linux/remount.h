#pragma once
/*
 * Some rules are enforced by a mount over a single path. The kernel detaches that mount when a
 * process outside renames another file over the path, so the paths are watched with inotify and
 * mounted over again.
 */

#include "base/json.h"
#include "sandbox/linux/mount_api.h"

/*
 * A shared lock on a GITDIR_LOCKED, which keeps the links into it in place. The guards have one
 * too, but they can be killed before the command is.
 */
struct hold {
	const struct path_rule *rule;
	int fd;
};

struct remounts {
	struct tree tree;
	bool *is_watched; /* for each of the plan's rules */
	int events;	  /* inotify; -1 before the first round, or if no instance is free */
	json_t *dirs;	  /* maps each watch number to its directory */
	size_t next;	  /* the rule at which the round resumes */
	size_t left;	  /* how many rules the round has yet to visit */
	bool unwatched;	  /* some directory has no watch */
	struct hold *holds;
	size_t hold_count;
};

void remount_init(struct remounts *remounts, const struct plan *plan);

/* Enforces the rule now, if its path exists, and from then on. */
int remount_add(struct remounts *remounts, const struct path_rule *rule, struct error *err);

/* Call it last before the command starts: git's config is linked while the tree is being built. */
int remount_locks(struct remounts *remounts, struct error *err);

/* Lets git's config files be put back. Call it once no other process of the sandbox is left. */
void remount_let_go(const struct remounts *remounts);

/* Reads the inotify events, and restores the mounts of only the paths that they name. */
int remount_take_events(struct remounts *remounts, struct error *err);

/*
 * A round is a periodic rescan that adds the watches and restores any missing mount. It runs in
 * short steps, while `left` is not 0, so that it does not delay events. It visits every watched
 * path the first time and whenever events may be missed, and otherwise only the next few.
 */
void remount_begin_round(struct remounts *remounts);
int remount_step(struct remounts *remounts, struct error *err);

/* Makes a directory read-only from now on, and keeps its parent from being moved. */
int remount_lock(const struct remounts *remounts, const char *dir, struct error *err);
