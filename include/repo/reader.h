#pragma once

/*
 * Questions about the checkout that take a walk of it, or one of git's binary files. A confined
 * reader answers them, which is started when it is first needed. These functions check each answer,
 * and fail for one that an honest reader could not have given.
 *
 * An index that cannot be read lists nothing, and the first question that meets one warns.
 */

#include "base/glob.h"
#include "repo/gitdir.h"
#include "repo/repo.h"

/* Starts a reader for this checkout, unless there is one, and does not wait for it. */
void reader_open(const struct repo *repo);
void reader_close(void);

/* HEAD in a reftable, as "ref: NAME" or an id; NULL if it is unknown. The caller frees it. */
char *reader_head(const struct repo *repo);

struct marker_search {
	struct strv patterns; /* of a file's name, with or without directories before it */
	struct strv dirs;     /* where to look, in the worktree */
	bool in_index;	      /* to look there too, afterwards, for the project's own files */

	/* `tracked` is the file's name in the index, or NULL. */
	void (*found)(void *context, size_t pattern, const char *dir, const char *tracked);
	void *context;
};

int reader_find_markers(const struct repo *repo, const struct marker_search *search,
			struct error *err);

/* Lists the project's own directories near the top of the worktree, and their `.env` files. */
int reader_survey(const struct repo *repo, struct strv *dirs, struct strv *env_files,
		  struct error *err);

/*
 * Returns the first of `paths` that is tracked or has a tracked file below it. If there is none,
 * returns the first that lies in a directory omitted by a sparse index, with *certain false, or
 * else NULL. If the reader fails, it warns and returns the first, with *certain false.
 */
const char *reader_first_tracked(const struct repo *repo, const struct strv *paths, bool *certain);

/* Whether the index lists path, or something below it. */
bool reader_is_tracked(const struct repo *repo, const char *path);

/*
 * Classifies the first `max` existing tracked files at or below any of `paths`. Regular files whose
 * content matches the index go to `same`, and the others to `changed`.
 */
int reader_compare_tracked(const struct repo *repo, const struct strv *paths, size_t max,
			   struct strv *same, struct strv *changed, struct error *err);

#define AUTO_GITDIRS AUTO(gitdirs_release)

/*
 * `checkouts` starts with the worktree and the common directory; any more are other worktrees. A
 * link out of them is followed only into `linked`, and its target is otherwise among the
 * unsearched. Those of `nested` count too, while their config holds a login.
 */
int reader_find_git_dirs(const struct repo *repo, const struct strv *checkouts,
			 const struct strv *linked, const struct strv *nested, struct gitdirs *dirs,
			 struct error *err);
void gitdirs_release(struct gitdirs *dirs);

/* glob_expand(), with the reader doing the part that lies in the checkouts. */
int reader_expand_glob(const struct repo *repo, const struct strv *checkouts,
		       struct glob_result *result, const char *dir, const char *pattern,
		       struct error *err);

/* Appends advice on the unsigned commits that HEAD's reflog has after the offset `mark`. */
void reader_find_unsigned(const struct repo *repo, long long mark, struct strv *advice);

/* Appends the ENV_FIELDS of each secret in the `.env` files of the top and working directories. */
void reader_read_env_files(const struct repo *repo, struct strv *entries, struct strv *omissions);
