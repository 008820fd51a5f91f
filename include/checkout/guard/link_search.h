#pragma once
/* Finds the files that the agent can write and that have more names than the tree shows. */

#include "base/progress.h"
#include "checkout/guard/own_copy.h"

struct link_search {
	struct scan_access *scan;
	struct dirnode *tree;
	struct linked_name *names;
	size_t count;
	const struct strv *in_use; /* paths that the last search had to leave linked */
	unsigned relist; /* directories with one of these marks are listed though unchanged */
	bool relist_all;
	bool background;
	int64_t started_ns;
	size_t entries, files, dirs, leftovers;
	uint64_t first_walk_ns;
	struct progress progress;
};

/* Sets `names` and `count`, and updates the tree. */
void link_search_run(struct link_search *search);

/* Searches again, and keeps only the files that both searches found to have missing names. */
void link_search_again(struct link_search *search, bool whole);
void link_search_release(struct link_search *search);

/* Orders linked names. A bind mount shows one name under two paths, and those compare equal. */
int link_search_compare(const void *left, const void *right);
