#pragma once

/*
 * What an undo takes out of the checkout. A file first gets a second name in the store's aside/RUN,
 * which takes no space or time and also catches later writes; where it cannot, the store gets a
 * copy. It loses its name in one step, and is unlinked only if it then proves to be what was kept.
 */

#include "checkout/undo/snapshot.h"

/* Gives the file of an entry that second name. Returns whether it could. */
bool aside_link(const struct store *store, const char *run, const char *path, int dir);

/* Takes that name off a file that stays in the checkout after all, unless it has no other. */
void aside_unlink(const struct store *store, const char *run, const char *path);

/* Opens what was set aside. The caller closes content->fd. */
int aside_open(const struct store *store, const char *run, const char *path,
	       struct content *content, struct error *err);

/*
 * Disposes of `temporary`, which is what has just been found in the place of `kept`. That is NULL
 * if nothing was expected. Anything else gets a name beside it that projbox never removes.
 */
int aside_dispose(struct store *store, const char *run, const struct entry *kept, int dir,
		  const char *temporary, const char *path);
