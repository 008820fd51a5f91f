#pragma once

/*
 * Finds whose each change was. A file or a ref that the user has changed goes back only as far as
 * their last version, unless they name it. If that is the present one, it is kept.
 */

#include "checkout/undo/changes.h"

/* Sets the fates. It adds the changes that show only against a version of the user's. */
int authors_find(struct changes *changes, const struct saves *saves, struct error *err);
