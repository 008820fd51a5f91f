#pragma once
/*
 * The paths that the agent can write. The plan grants no others, and every search for a trusted
 * program or configuration file skips them.
 */

#include "policy/config/settings.h"
#include "policy/config/state.h"

/*
 * On macOS /tmp is shared. Each user has two directories there, with an entry for each run. The git
 * hook knows a sandbox by its being unable to list the first. Bun must be able to list the second.
 */
#define MACOS_TMP "/private/tmp"
#define MACOS_RUN_MARKERS MACOS_TMP "/projbox-%u"
#define MACOS_RUN_TEMPS MACOS_TMP "/projbox-%u.tmp"
#define MACOS_KEYCHAINS "Library/Keychains"

struct project;

struct writable {
	struct settings lines; /* `write` lines, and with `state = host` the agent's `real_state` */
	char *darwin_temp, *darwin_cache; /* confstr()'s per-user directories; NULL off a Mac */
	struct strv roots;		  /* all of it, resolved, with the worktree and the state */
};

/* A `write` line of the approval counts as a root, since an earlier run may have had it. */
void writable_find(struct writable *writable, const struct project *project,
		   const struct settings *effective, const struct settings *approval);

/*
 * Whether no agent can have chosen what path leads to: neither that nor a link on the way lies in
 * one of the roots, or where an earlier run could write. With a NULL state, only the roots count.
 */
bool path_is_trusted(const char *path, const struct strv *roots, const struct state *state);

/* The same test, for a caller that has resolved a path and will use the result. */
bool path_steps_are_trusted(const struct strv *steps, const struct strv *roots,
			    const struct state *state);

/*
 * The path of a git that passes that test, which the caller frees, or NULL. env, which starts
 * empty, gets the environment to run it in. It needs no policy, so it serves `undo` too.
 */
char *writable_find_trusted_git(struct strv *env, const char *root, const char *common_dir,
				const struct state *state);
