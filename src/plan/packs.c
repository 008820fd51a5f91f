#include "plan/packs.h"

#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "plan/path_rules.h"
#include "policy/limits.h"

#define LARGE_PACK (4 * MIB)

bool packs_is_large(const char *name, const struct stat *st)
{
	return S_ISREG(st->st_mode) && (size_t)st->st_size >= LARGE_PACK &&
	       text_ends(name, ".pack");
}

static void add_pack(struct plan *plan, const char *pack)
{
	/* `git gc` would remove the index, and leave a pack that it never cleans up. */
	AUTO_FREE char *index = xasprintf("%.*sidx", (int)(strlen(pack) - strlen("pack")), pack);

	path_rules_limit(plan, pack, ACCESS_READ, ORIGIN_BUILT_IN(PACKS_RULE));
	path_rules_limit(plan, index, ACCESS_READ, ORIGIN_BUILT_IN(PACKS_RULE));
}

void packs_add(struct plan *plan, const struct policy *policy)
{
	plan->guards_packs =
		plan->platform == PLATFORM_LINUX && limits_undo_keep(&policy->settings);
	if (!plan->guards_packs)
		return;
	STRV_EACH(git_dir, &plan->git_dirs) {
		AUTO_FREE char *dir = path_join(git_dir, "objects/pack");
		AUTO_STRV struct strv paths = { 0 };
		struct stat st;

		dir_list(&paths, dir);
		STRV_EACH(path, &paths) {
			if (!text_ends(path, ".pack") || lstat(path, &st) < 0 ||
			    !packs_is_large(path, &st))
				continue;
			AUTO_FREE char *real = path_real_below(path, git_dir);
			if (path_same(real, path))
				add_pack(plan, path);
		}
	}
}
