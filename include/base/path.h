#pragma once

/* Path manipulation. A returned `char *` is the caller's to free. */

#include "base/error.h"
#include "base/strv.h"

/* name if it is absolute, else name below dir. */
char *path_join(const char *dir, const char *name);
char *path_parent(const char *path);
const char *path_base(const char *path);

/* The base name, cut to leave room for a suffix. APFS refuses a name with half a character. */
char *path_short_base(const char *path);

/*
 * The part of path below dir, "" if they are the same, or NULL if it lies elsewhere. Both are
 * clean and absolute. Case is ignored on macOS, as its file systems and Seatbelt ignore it.
 */
const char *path_below(const char *path, const char *dir);
bool path_same(const char *a, const char *b);
bool path_below_any(const char *path, const struct strv *dirs);

/* Whether any name on the path matches one of the shell patterns. */
bool path_has_name_like(const char *path, const struct strv *patterns);

/* The test of trust: whether no step of a path, as path_resolve() lists them, is in such a root. */
bool path_steps_avoid(const struct strv *steps, const struct strv *roots);

/* Removes ".", ".." and repeated slashes from an absolute path without looking at the disk. */
char *path_clean(const char *path);

/* Makes "~", "~/x" and paths relative to dir absolute. */
char *path_expand(const char *path, const char *home, const char *dir);

/* path with the home written as "~", for messages. */
char *path_pretty(const char *path, const char *home);

/*
 * Resolves the symbolic links in an absolute path. Components that do not exist are kept as
 * written. Each link followed is appended to `links`, unless that is NULL. Returns NULL on a loop.
 */
char *path_resolve(const char *path, struct strv *links, struct error *err);

/* Returns the resolved ancestor of path that cannot be searched, or NULL if there is none. */
char *path_blocked_by(const char *path);

/* Both of those in one pass. `*blocked` starts as NULL, and the caller frees it. */
char *path_examine(const char *path, struct strv *links, char **blocked, struct error *err);

/* path_resolve(), but a path that loops is merely cleaned. */
char *path_real(const char *path);
