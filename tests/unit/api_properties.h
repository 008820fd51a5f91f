#pragma once

/* What holds of any path that is lent. The unit test and the fuzz target share it. */

#include "base/text.h"
#include "verdict/api_path.h"

/* Returns 1 if the path is lent, 0 if it is not, and -1 if it is and should not be. */
static inline int api_judge(const char *path)
{
	const struct strv patterns = { (char *[]){ "pulls", "pulls/*", "pulls/*/comments", NULL },
				       3 };
	AUTO_FREE char *lent = api_path_check(path, "repos/team/app", &patterns, IGNORE_ERROR);

	if (!lent)
		return 0;
	AUTO_FREE char *plain = xstrndup(lent, strcspn(lent, "?")), *escaped = text_escape(lent);
	AUTO_FREE char *again = api_path_check(lent, "repos/team/app", &patterns, IGNORE_ERROR);
	bool is_good = text_after(lent, "repos/team/app/pulls") && !strpbrk(plain, "%:;\\") &&
		       !strstr(plain, "/.") && !strpbrk(lent, "{#@; ") && !strcmp(lent, escaped) &&
		       !strstr(lent, "&sudo") && !strstr(lent, "?sudo") && !strstr(lent, ":repo") &&
		       again && !strcmp(again, lent);
	return is_good ? 1 : -1;
}
