#pragma once

/* Where git looks for hooks, and whether projbox's is there. */

#include "repo/repo.h"

/* The script that every form of the hook runs. A hook that names it is taken to call it. */
#define HOOKS_GUARD "projbox-guard"

/* The hooks that call it. Ends with NULL. */
extern const char *const hooks_names[];

/* The directory that git runs hooks from, after core.hooksPath, resolved. The caller frees it. */
char *hooks_dir(const struct repo *repo);

bool hooks_file_names_guard(const char *path);

/* Whether git would run the guard from the hook file of that name. */
bool hooks_call_guard(const char *dir, const char *name);

/* Whether the repository's config declares the hook, which is also how it asks for the check. */
bool hooks_declared(const struct repo *repo);
bool hooks_turned_off(const struct repo *repo);

/* Whether the hook is installed or was turned off. In both cases the user needs no reminder. */
bool hooks_installed(const struct repo *repo);
