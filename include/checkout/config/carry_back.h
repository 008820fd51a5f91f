#pragma once

/* The allowlist of changes to the private git config that may be applied to the real one. */

#include "repo/gitconfig.h"

/* Whether any change to a key could be safe. If not, no sandbox has made one. */
bool carry_back_covers(const char *key);

/* Sorts the changes by whether they are safe to make to `real`, the config outside the sandbox. */
void carry_back_select(struct gitconfig *safe, struct gitconfig *unsafe, struct gitconfig *real,
		       struct gitconfig *changes);
