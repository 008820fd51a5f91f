#include "policy/path_set.h"

#include <stdlib.h>
#include <string.h>

#include "base/glob.h"
#include "base/path.h"

/* Names such as app/[id]/ read as patterns, so a pattern also counts as it is written. */
void path_set_add(struct path_set *set, const struct project *project, const struct setting *line)
{
	AUTO_FREE char *real = project_resolve(project, line->value);
	const char *glob;

	/* No line restricts the root itself. */
	if (strcmp(real, "/") != 0)
		strv_add(&set->paths, real);
	if (!glob_has_magic(line->value))
		return;
	AUTO_FREE char *dir = glob_split(line->value, &glob);
	strv_take(&set->dirs, project_resolve(project, dir));
	strv_add(&set->globs, glob);
}

void path_set_add_user_hidden(struct path_set *set, const struct project *project,
			      const struct settings *list)
{
	SETTINGS_EACH(line, list, KEY_ANY)
		if ((line->key == KEY_HIDE || line->key == KEY_BLANK) &&
		    line->layer != LAYER_PRESET)
			path_set_add(set, project, line);
}

static bool covers_name(const struct path_set *set, const char *path)
{
	for (size_t i = 0; i < set->dirs.len; i++) {
		const char *below = path_below(path, set->dirs.items[i]);

		if (below && glob_match(set->globs.items[i], below, true))
			return true;
	}
	return path_below_any(path, &set->paths);
}

bool path_set_covers(const struct path_set *set, const char *path, const char *real)
{
	AUTO_STRV struct strv links = { 0 };

	if (strcmp(path, real) != 0) {
		free(path_resolve(path, &links, IGNORE_ERROR));
		strv_add(&links, path);
	}
	STRV_EACH(link, &links)
		if (covers_name(set, link))
			return true;
	return covers_name(set, real);
}

void path_set_release(struct path_set *set)
{
	strv_release(&set->paths);
	strv_release(&set->dirs);
	strv_release(&set->globs);
}
