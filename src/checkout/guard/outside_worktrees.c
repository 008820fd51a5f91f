#include "checkout/guard/outside_worktrees.h"

#include <inttypes.h>
#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "checkout/parent.h"

/* Only the parent can read the `.git` file outside that must lead back. */
bool outside_worktrees_ask(const char *git_dir, bool lock)
{
	AUTO_FREE char *parent = path_parent(git_dir);

	return !strcmp(path_base(parent), "worktrees") &&
	       parent_ask(MESSAGE(ASK_OUTSIDE_WORKTREE, .numbers = { lock }, TEXTS(git_dir)),
			  false);
}

bool outside_worktrees_has_held(const struct guard *guard, const char *fact, bool holds)
{
	struct tally *tally = guard->tally;
	AUTO_FREE char *digest = text_digest(fact);

	for (size_t i = 0; i < tally->fact_count && i < ARRAY_LEN(tally->facts); i++)
		if (!memcmp(tally->facts[i], digest, sizeof(tally->facts[i])))
			return true;
	if (!holds)
		return false;
	size_t slot = atomic_fetch_add(&tally->fact_count, 1);
	if (slot < ARRAY_LEN(tally->facts))
		memcpy(tally->facts[slot], digest, sizeof(tally->facts[slot]));
	return true;
}

void outside_worktrees_list_sources(struct strv *sources, const struct guard *guard,
				    const char *path)
{
	const struct checkout *checkout = &guard->checkout;
	const char *origins[] = { checkout->git_dir, checkout->common_dir };
	AUTO_FREE char *common = roots_now(guard, checkout->common_dir);
	AUTO_FREE char *worktrees = path_join(common, "worktrees");
	const char *name = path_below(path, worktrees);
	const char *slash = name ? strchr(name, '/') : NULL;

	if (!slash)
		return;
	AUTO_FREE char *git_dir = xstrndup(path, (size_t)(slash - path));
	/* git writes `commondir` once, so its stamp tells this worktree from a later namesake. */
	AUTO_FREE char *pointer = path_join(git_dir, "commondir");
	struct stat st;

	if (lstat(pointer, &st) < 0)
		return;
	AUTO_FREE char *fact =
		xasprintf("%" PRIx64 " %.*s", file_stamp_of(&st), (int)(slash - name), name);
	if (!outside_worktrees_has_held(guard, fact, outside_worktrees_ask(git_dir, false)))
		return;
	for (size_t i = 0; i < ARRAY_LEN(origins); i++) {
		AUTO_FREE char *at_launch = path_join(origins[i], slash + 1);
		AUTO_FREE char *source = roots_now(guard, at_launch);

		if (!guard_agent_writes(guard, source))
			strv_add_new(sources, source);
	}
}
