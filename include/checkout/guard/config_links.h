#pragma once
/*
 * git saves its config by renaming a new file over it, which on Linux takes the sandbox's mount off
 * that name. It follows a link first, though. So while runs are live, the config files of each
 * locked git directory are links into GITDIR_LOCKED, which is covered inside. A save then touches
 * no name that the agent can reach, not even for its lock.
 *
 * Each run holds a shared lock on that directory, and the last to let go puts the files back. The
 * repository works at every step, so a kill at any of them harms nothing.
 */

#include "checkout/guard/context.h"

struct linked_file {
	const char *name; /* NULL if the run leaves it, as it does a link of the user's own */
	int64_t replaced_from_ms; /* since when another file has had the link's place, or 0 */
};

struct linked_dir {
	const char *git_dir; /* at launch */
	int locked;	     /* its GITDIR_LOCKED, or -1 */
	bool is_gone;	     /* the user has removed that */
	struct linked_file files[2];
};

/* Each of the plan's git directories, in their order. */
struct config_links {
	struct linked_dir *dirs;
	size_t count;
	int64_t made_ns; /* by the files' clock */
};

int config_links_make(struct config_links *links, struct scan_access *scan, struct error *err);

/* Call it only when nothing of the sandbox is left. */
void config_links_remove(struct config_links *links, struct guard *guard);

/* Whether the directory that the run holds is still that git directory's. */
bool config_links_is_held(const struct linked_dir *dir, int git_dir);

/*
 * Puts the link in the place of the file whose status was `old`, unless that has been replaced
 * since. Returns the name that the file now has in GITDIR_LOCKED, which the caller frees, or NULL.
 */
char *config_links_put(const struct linked_dir *dir, int git_dir, const char *name,
		       const struct stat *old);
