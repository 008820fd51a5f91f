#include "monitor/explain/socket_risk.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>

#include "base/os.h"
#include "base/path.h"
#include "base/walk.h"

/* A line may name a directory of sockets, such as /run. */
#define MAX_DEPTH 3
#define MAX_ENTRIES 2000

static const char *power_by_name(const struct presets *presets, const char *path)
{
	PRESETS_EACH(preset, presets)
		SETTINGS_EACH(line, &preset->settings, KEY_SOCKET_RISK)
			STRV_EACH(word, &line->parts->words) {
				const char *named = *word == '$' ? env_value(word + 1) : NULL;

				if (named ? !strcmp(named, path) : fnmatch(word, path, 0) == 0)
					return line->parts->path;
			}
	return NULL;
}

static char *describe(const struct presets *presets, const char *path)
{
	const char *power = power_by_name(presets, path);

	return power ? xasprintf("the socket %s lets the agent %s", path, power) : NULL;
}

static char *search(const struct presets *presets, const char *dir)
{
	AUTO_WALK struct walk walk = { .order = mem_compare_names, .limit = MAX_ENTRIES };
	char *risk = NULL;
	struct stat st;

	walk_open(&walk, open(dir, OS_READ_DIR), dir);
	while (!risk && walk_next(&walk)) {
		if (walk_stat(&walk, &st) && S_ISSOCK(st.st_mode))
			risk = describe(presets, walk.path.data);
		else if (walk.depth < MAX_DEPTH && walk_is_dir(&walk))
			walk_enter(&walk);
	}
	return risk;
}

char *socket_risk(const struct presets *presets, const char *path)
{
	AUTO_FREE char *real = path_real(path);

	if (file_is_dir(real))
		return search(presets, real);
	return describe(presets, power_by_name(presets, path) ? path : real);
}
