#pragma once

/* Recognising a git directory, and the pointer files that lead to and from one. */

#include "base/file.h"
#include "repo/gitconfig.h"

#define SHA1_LEN 20
#define SHA256_LEN 32

#define GITDIR_POINTER_MAX (16 * KIB)

enum gitdir_kind {
	GITDIR_NONE,
	GITDIR_PARTIAL, /* it has `objects` or `commondir`, but lacks HEAD or `refs` */
	GITDIR_WHOLE,
};

/*
 * git's own test, which any directory can pass, whatever its name. It goes by the names of the
 * entries, and one that cannot be examined counts as present. `at` is as for openat().
 */
enum gitdir_kind gitdir_test(int at, const char *dir);

/* Whether HEAD has a form that git accepts. With any other, git sees no repository there. */
bool gitdir_has_head(const char *git_dir);

/*
 * The path in a pointer file's text, read as git reads it, and not resolved. The file is a git
 * directory's `commondir` or `gitdir`, or else a `.git` file. The caller frees the result, which is
 * NULL if the text names no path.
 */
char *gitdir_parse_pointer(const char *file, const struct buf *text);

/* Reads such a file. NULL too for a directory or a failure. The second resolves the path. */
char *gitdir_read_pointer(const char *file);
char *gitdir_follow(const char *file);

/* Whether a worktree's `.git` file leads to that directory. It is quick, whatever the paths are. */
bool gitdir_leads_back(const char *worktree, const char *git_dir);

/* The git directory that a worktree's `.git` is or leads to, resolved. The caller frees it. */
char *gitdir_of_worktree(const char *worktree);

/* The directory that it shares with other worktrees, or else itself. The caller frees it. */
char *gitdir_common(const char *git_dir);

/*
 * The worktree that it names in turn, resolved, or NULL. A linked worktree's does so in a pointer
 * file, and any other in its config. The caller frees it.
 */
char *gitdir_named_worktree(const char *git_dir, const char *common_dir,
			    const struct gitconfig *config);

/*
 * While runs are live on Linux, `config` and `config.worktree` are relative links to files of those
 * names in this directory beside them, as checkout/guard/config_links.h explains. The name `locked`
 * would not do: in a worktree's git directory it is git's own.
 */
#define GITDIR_LOCKED "config.projbox"

/* The file in there, if path is such a link; otherwise path. The caller frees it. */
char *gitdir_config_path(const char *path);

/* The reverse, by the spelling alone: the name that a file has between runs. */
char *gitdir_config_name(const char *path);

/* A link to a file that the user does not have leads to an empty one that is dated 1970. */
bool gitdir_is_placeholder(const struct stat *st);

/* With reftable, the file HEAD holds a name that is invalid on purpose. */
#define GITDIR_HEAD_IN_REFTABLE "ref: refs/heads/.invalid"

/* That file as "ref: NAME" or as an id, which the caller frees; NULL if it is neither. */
char *gitdir_read_head(const char *git_dir);

/* The git directories that some checkouts have. */
struct gitdirs {
	struct strv own;	/* used from this worktree: its own, the common one, submodules' */
	struct strv others;	/* of worktrees that lie elsewhere */
	struct strv pointers;	/* the `.git` entries in the worktree that lead to `own` */
	struct strv unsearched; /* directories that could hold more, and cannot be searched */
	struct strv packs;	/* the large ones in `own` */
};
