#include "policy/seed/markers.h"

#include "repo/reader.h"

static void note_marker(void *context, size_t pattern, const char *dir, const char *tracked)
{
	struct preset *preset = ((struct preset **)context)[pattern];

	if (!preset->detected)
		preset->marker = xstrdup(tracked);
	preset->detected = true;
	if (preset->dirs.len < PRESET_MAX_DIRS)
		strv_add_new(&preset->dirs, dir);
}

int markers_detect(struct presets *presets, const struct repo *repo, const struct strv *dirs,
		   bool in_index, struct error *err)
{
	struct marker_search search = { .dirs = *dirs, .in_index = in_index, .found = note_marker };
	AUTO_FREE struct preset **owners = NULL;
	size_t count = 0;

	PRESETS_EACH(preset, presets)
		SETTINGS_EACH(marker, &preset->settings, KEY_MARKER) {
			strv_add(&search.patterns, marker->value);
			*ARRAY_PUSH(owners, count) = preset;
		}
	search.context = owners;
	int result = reader_find_markers(repo, &search, err);
	strv_release(&search.patterns);
	return result;
}
