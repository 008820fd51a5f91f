#include "policy/seed/tool_cache.h"

#include <inttypes.h>
#include <time.h>

#include "base/subprocess.h"
#include "base/text.h"

#define TIMEOUT_MS 10000
#define FAILURE_KEPT_S 600

char *tool_cache_get(const struct project *project, const struct strv *argv,
		     const struct strv *depends)
{
	AUTO_FREE char *question = strv_join(argv, "\n");
	AUTO_FREE char *path = state_file_for(project->state.root, "answers", question);
	AUTO_BUF struct buf stored = { 0 };
	AUTO_BUF struct buf fresh = { 0 };
	struct stat st;

	/* The first line says which versions of the files the answer was for. */
	buf_addf(&fresh, "%" PRIx64, file_stamp(argv->items[0]));
	STRV_EACH(file, depends)
		buf_addf(&fresh, " %" PRIx64, file_stamp(file));
	buf_addc(&fresh, '\n');
	size_t heading = fresh.len;
	if (file_read(&stored, path, 2 * MIB, IGNORE_ERROR) == 0 &&
	    text_after(buf_str(&stored), fresh.data) &&
	    (stored.len > heading ||
	     (!stat(path, &st) && time(NULL) - st.st_mtime < FAILURE_KEPT_S)))
		return xstrdup(stored.data + heading);
	if (subprocess_output(&fresh, argv, &project->tool_env, TIMEOUT_MS, IGNORE_ERROR) < 0)
		buf_resize(&fresh, heading);
	if (state_create(&project->state, IGNORE_ERROR) == 0)
		file_replace_exact(path, &fresh, 0600, IGNORE_ERROR);
	return xstrdup(fresh.data + heading);
}
