#include "plan/packs.h"

#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "plan/path_rules.h"

bool packs_is_large(const char *name, const struct stat *st)
{
	return S_ISREG(st->st_mode) && (size_t)st->st_size >= PACKS_LARGE &&
	       text_ends(name, ".pack");
}

void packs_add(struct plan *plan, const struct strv *packs)
{
	STRV_EACH(pack, packs) {
		AUTO_FREE char *real = plan->guards_packs ? path_real(pack) : NULL;

		if (!real || !path_same(real, pack) || !text_ends(pack, ".pack"))
			continue;
		/* The index too, or `git gc` would remove it and never clean up the pack. */
		AUTO_FREE char *index =
			xasprintf("%.*sidx", (int)(strlen(pack) - strlen("pack")), pack);
		path_rules_limit(plan, pack, ACCESS_READ, ORIGIN_BUILT_IN(PACKS_RULE));
		path_rules_limit(plan, index, ACCESS_READ, ORIGIN_BUILT_IN(PACKS_RULE));
	}
}
