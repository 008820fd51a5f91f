#include "run/gitlinks.h"

#include <string.h>
#include <unistd.h>

#include "base/path.h"
#include "base/text.h"
#include "policy/paths.h"

#define MAX_DEPTH 32

/* `git init` makes a link to "testing" for a moment, to see whether it can. */
static bool is_link(const char *path)
{
	char target[sizeof("testing") + 1] = "";

	return readlink(path, target, sizeof(target) - 1) > 0 && strcmp(target, "testing") != 0;
}

static void remove_link(struct disarmer *disarmer, const char *path)
{
	if (is_link(path) && paths_is_writable(disarmer->plan, path))
		disarm_remove(disarmer, path, "a link that git would write through");
}

void gitlinks_remove_one(struct disarmer *disarmer, const char *git_dir, const char *name)
{
	AUTO_FREE char *path = path_join(git_dir, name);

	if (disarm_is_recent(disarmer, path))
		remove_link(disarmer, path);
}

/*
 * A directory that was moved here keeps the old times of what it holds, so below a changed one
 * every link is suspect. People link the two files of info/ that git only reads.
 */
static void search(struct disarmer *disarmer, const char *dir, bool moved, int levels)
{
	bool changed = moved || disarm_is_recent(disarmer, dir);

	if (changed)
		disarm_open_up(dir);
	AUTO_DIR DIR *listing = opendir(dir);
	for (struct dirent *entry; (entry = dir_next(listing));) {
		if (entry->d_type == DT_REG)
			continue;
		AUTO_FREE char *path = path_join(dir, entry->d_name);
		bool is_store = text_ends(dir, "/objects") && strlen(entry->d_name) == 2;

		if (dir_entry_is_dir(listing, entry)) {
			if (levels > 1 && !is_store)
				search(disarmer, path, changed, levels - 1);
		} else if (changed && !text_ends(path, "/info/exclude") &&
			   !text_ends(path, "/info/attributes")) {
			remove_link(disarmer, path);
		}
	}
}

void gitlinks_remove(struct disarmer *disarmer, const char *git_dir)
{
	if (disarm_is_recent(disarmer, git_dir))
		disarm_open_up(git_dir);
	AUTO_DIR DIR *listing = opendir(git_dir);

	for (struct dirent *entry; (entry = dir_next(listing));) {
		AUTO_FREE char *path = path_join(git_dir, entry->d_name);

		/* Other tools keep links of their own here, and a bare directory may hold a
		 * worktree. */
		if (dir_entry_is_dir(listing, entry) &&
		    text_among(entry->d_name,
			       "logs refs reftable objects info lfs rebase-merge rebase-apply "
			       "sequencer rr-cache NOTES_MERGE_WORKTREE modules worktrees"))
			search(disarmer, path, false,
			       text_among(entry->d_name, "modules worktrees") ? 1 : MAX_DEPTH);
		else if (entry->d_type != DT_REG && strcmp(entry->d_name, "hooks") != 0)
			gitlinks_remove_one(disarmer, git_dir, entry->d_name);
	}
}
