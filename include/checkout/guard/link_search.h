#pragma once
/* Finds the files that the agent can write and that have more names than the tree shows. */

#include "base/clock.h"
#include "checkout/guard/own_copy.h"

/* Which directories a walk lists. */
enum relist { RELIST_CHANGED, RELIST_LINKED /* those with hard links too */, RELIST_ALL };

struct link_search {
	struct scan_access *scan;
	struct dirnode *tree;
	struct linked_name *names;
	size_t count;
	const struct strv *in_use; /* paths that the last search had to leave linked */
	enum relist relist;
	bool background;
	struct dirwalk walk;
	size_t files, dirs, leftovers;
	uint64_t first_walk_ns;
	struct progress progress;
};

/* Sets `names` and `count`, and updates the tree. */
void link_search_run(struct link_search *search);

/* One more walk. A recheck keeps only the files that the last also found to have missing names. */
void link_search_again(struct link_search *search, enum relist relist, bool is_recheck);
void link_search_release(struct link_search *search);

/* Orders linked names. A bind mount shows one name under two paths, and those compare equal. */
int link_search_compare(const void *left, const void *right);
