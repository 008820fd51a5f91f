#pragma once

/* Reads the user's own settings of a tool, and the variables and paths that they name. */

#include "base/document.h"
#include "policy/project.h"

/* Appends where a preset's path leads, or for a pattern each match. */
void users_files_find(struct strv *paths, const struct project *project, const char *usual);

/*
 * Reads the file at `path`, whose syntax `name` tells. A dotfile may be a link into the very
 * checkout that the agent works on; such a file is not read, and the result is false.
 */
bool users_file_read(struct document *document, const struct project *project, const char *path,
		     const char *name);

/*
 * Returns text, which the caller frees, with each ${NAME}, ${env.NAME} and ${NAME:-DEFAULT}
 * replaced from a list of NAME=VALUE, and with `bare` each $NAME too. One that is not set stays.
 */
char *users_file_expand(const char *text, const struct strv *variables, bool bare);

/* Appends the line that each `named` line makes of a path in the user's settings. */
void users_files_add_named(struct settings *list, const struct project *project);

/* Takes the proxy that the agent's own settings name for this process's, by its `proxy_file`. */
void users_files_adopt_proxy(const struct project *project);
