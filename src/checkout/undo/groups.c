#include "checkout/undo/groups.h"

#include <string.h>

#include "base/text.h"

/* SQLite's and DuckDB's. */
static const char *const journals[] = { "-wal", "-shm", "-journal", ".wal" };

/* PostgreSQL, MySQL, MongoDB, LMDB, and LevelDB or RocksDB, each have a whole directory. */
static const char *const markers[] = { "PG_VERSION", "ibdata1", "WiredTiger", "data.mdb",
				       "CURRENT" };

size_t group_database_len(const char *path)
{
	for (size_t i = 0; i < ARRAY_LEN(journals); i++)
		if (text_ends(path, journals[i]))
			return strlen(path) - strlen(journals[i]);
	return strlen(path);
}

static char *database_of(const struct changes *changes, const char *path)
{
	for (const char *slash = path; (slash = strchr(slash, '/')); slash++)
		for (size_t i = 0; i < ARRAY_LEN(markers); i++) {
			AUTO_FREE char *marker =
				xasprintf("%.*s/%s", (int)(slash - path), path, markers[i]);

			if (snapshot_find(&changes->now, marker) ||
			    snapshot_find(&changes->before, marker))
				return xstrndup(path, (size_t)(slash - path));
		}
	return xstrndup(path, group_database_len(path));
}

static bool depends_on_head(const struct entry *entry)
{
	const char *name = entry_git_name(entry);
	AUTO_FREE char *top = xstrndup(name, strcspn(name, "/"));

	return text_after(top, "MERGE_") || text_after(top, "BISECT_") || text_ends(top, "_HEAD") ||
	       text_among(top,
			  "HEAD index AUTO_MERGE SQUASH_MSG rebase-apply rebase-merge sequencer");
}

char *group_of(const struct changes *changes, const struct entry *entry)
{
	bool is_own = changes_is_own(changes, entry);

	if (!entry_is_in_git_dir(entry))
		return entry->role > ROLE_MODIFIED ? database_of(changes, entry->path)
						   : xstrdup(entry->path);
	if ((!is_own && !changes_is_common(changes, entry)) || changes->repository_lost ||
	    (changes->refs_before.values && !changes->refs_before.readable))
		return xasprintf("%.*s/", entry->git_len, entry->path);
	/* A linked worktree has refs of its own, and its HEAD may be among them. */
	bool is_own_ref = entry->role == ROLE_GIT_REFS && !changes_is_common(changes, entry);
	return xstrdup(is_own && (is_own_ref || depends_on_head(entry)) ? GROUP_HEAD : entry->path);
}
