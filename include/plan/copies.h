#pragma once

/* Shows a text in place of one of the user's files, as for settings without their secrets. */

#include "plan/path_rules.h"

/*
 * Hides the file that an absolute path leads to, which need not exist, and has text appear there.
 * In a layer the copy can be changed, for the run; elsewhere it is read-only. Seatbelt cannot show
 * other content, so on macOS the file looks absent, and the copy lies in a tree of the run's that
 * mirrors the paths. With a NULL text the file itself is shown, read-only.
 *
 * Returns where a tool finds the text, borrowed from the plan. It returns NULL, and changes
 * nothing, if the user's own line hides or grants the file, or if that is in a checkout or
 * writable. A grant of the whole home does not count. So call it once the grants and restrictions
 * are in the plan.
 */
const char *plan_show_copy(struct plan *plan, const char *path, const char *text,
			   struct origin origin);
