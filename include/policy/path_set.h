#pragma once

/*
 * What some lines of [files] cover. The plan judges by such a set what the user hides. Code that
 * has no plan, or that compares lines, makes its own and so gets the same answers.
 */

#include "policy/project.h"

struct path_set {
	struct strv paths;	 /* resolved */
	struct strv dirs, globs; /* of each pattern: its resolved directory, and the rest */
};

#define AUTO_PATH_SET AUTO(path_set_release)

void path_set_add(struct path_set *set, const struct project *project, const struct setting *line);

/* Adds the `hide` and `blank` lines that are no preset's. What they cover is not carried in. */
void path_set_add_user_hidden(struct path_set *set, const struct project *project,
			      const struct settings *list);

/* Whether the set covers path, a link on its way, or `real`, which it leads to. */
bool path_set_covers(const struct path_set *set, const char *path, const char *real);
void path_set_release(struct path_set *set);
