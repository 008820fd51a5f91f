#pragma once

/*
 * git outside knows nothing of a private config, so it leaves a branch's settings there when it
 * renames or deletes the branch. A later branch of that name would inherit them.
 */

#include "repo/gitconfig.h"

/*
 * Sorts the changes to the config file at path by whether they give a setting to a branch that its
 * repository lacks. Where the refs cannot be read, the branch counts as there.
 */
void gone_branches_select(struct gitconfig *gone, struct gitconfig *rest, struct gitconfig *changes,
			  const char *path);
