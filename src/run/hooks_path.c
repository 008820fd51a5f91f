#include "run/hooks_path.h"

#include <string.h>

#include "base/json.h"
#include "base/path.h"
#include "base/text.h"

#define MAX_VALUE_BYTES 200
#define VALUE_CHARS TEXT_WORD ".-+@/ "

static char *record_path(const struct project *project)
{
	return path_join(project->state.dir, "hooks-path.json");
}

static bool is_valid(const char *value)
{
	return *value != '/' && text_made_of(value, VALUE_CHARS) && !strstr(value, "..") &&
	       strlen(value) <= MAX_VALUE_BYTES;
}

char *hooks_path_load(const struct project *project)
{
	AUTO_FREE char *path = record_path(project);

	/* The repository's own value comes first. */
	GITCONFIG_EACH(entry, &project->repo.config)
		if (entry->local && !strcmp(entry->key, "core.hookspath"))
			return NULL;
	if (!file_exists(path))
		return NULL;
	AUTO_JSON json_t *record = json_read_exact(path, 4 * KIB);
	const char *value = json_text(record, "value");
	if (json_int(record, "format") != STATE_FORMAT || !is_valid(value)) {
		notice("warning: %s is damaged, so the hooks that were set up inside do not run; "
		       "set them up again, or remove it",
		       path);
		return NULL;
	}
	/* Where the directory is missing, git would run no hooks at all, not even the user's. */
	AUTO_FREE char *dir = path_join(project->repo.root, value);
	return file_is_dir(dir) ? xstrdup(value) : NULL;
}

bool hooks_path_keep(const struct project *project, const char *loaded, const char *value,
		     struct error *err)
{
	AUTO_FREE char *path = record_path(project);
	AUTO_BUF struct buf text = { 0 };

	if (!is_valid(value)) {
		if (loaded)
			file_remove_exact(path, err);
		return false;
	}
	/* A valid value needs no escaping. */
	buf_addf(&text, "{\"format\": %d, \"value\": \"%s\"}\n", STATE_FORMAT, value);
	return (loaded && !strcmp(loaded, value)) || file_save_exact(path, &text, 0600, err) == 0;
}
