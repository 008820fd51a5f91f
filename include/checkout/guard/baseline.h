#pragma once
/*
 * What the git directories that are not locked held at launch. That is the user's, and stays for
 * as long as its content is the same. Times and permissions prove nothing: the agent can set them.
 */

#include "base/json.h"
#include "checkout/guard/context.h"

/* What a run guards. A rule is its path, after '+' if the agent can write there and '-' if not. */
struct coverage {
	struct strv checkouts, rules;
};

struct baseline {
	json_t *files;
	struct coverage own, *others; /* the second for each live run */
	size_t other_count;
	bool (*admits)(const char *dir, const char *path); /* if set, all else is not learnt */
};

/*
 * While another run of the repository is live, what a launch finds may be that agent's. So a run
 * publishes its baseline, and a later one takes that over for what both can write.
 */
int baseline_inherit(const struct guard *guard, int fd, struct error *err);
int baseline_publish(const struct guard *guard, int fd, struct error *err);

/* A directory that is being checked against the baseline, or being learnt into it. */
struct checked_dir {
	struct scan_access *scan;
	const char *dir;
};

/*
 * A file is known by its directory's inode as well as by its path, so a repository can move. The
 * result is borrowed, and its data is NULL if the baseline lacks the file.
 */
struct buf baseline_get(const struct checked_dir *checked, const char *path);
void baseline_set(const struct checked_dir *checked, const char *path, const struct buf *value);

/* Whether a symbolic link says what it said at launch. When learning, these remember and pass. */
bool baseline_has_link(const struct checked_dir *checked, const char *path);

/* Whether a file has the content that it had, through links and `levels` of directories. */
bool baseline_has_content(const struct checked_dir *checked, const char *path, int levels);
