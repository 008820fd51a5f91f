#include "monitor/explain/socket_risk.h"

#include <fnmatch.h>
#include <string.h>

#include "base/file.h"
#include "base/path.h"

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

static char *search(const struct presets *presets, const char *dir, int depth, size_t *budget)
{
	AUTO_STRV struct strv entries = { 0 };
	char *risk = NULL;
	struct stat st;

	dir_list(&entries, dir);
	for (size_t i = 0; !risk && i < entries.len && *budget; i++) {
		--*budget;
		if (lstat(entries.items[i], &st) < 0)
			continue;
		if (S_ISSOCK(st.st_mode))
			risk = describe(presets, entries.items[i]);
		else if (S_ISDIR(st.st_mode) && depth > 1)
			risk = search(presets, entries.items[i], depth - 1, budget);
	}
	return risk;
}

char *socket_risk(const struct presets *presets, const char *path)
{
	AUTO_FREE char *real = path_real(path);
	size_t budget = MAX_ENTRIES;

	if (file_is_dir(real))
		return search(presets, real, MAX_DEPTH, &budget);
	return describe(presets, power_by_name(presets, path) ? path : real);
}
