#pragma once

/*
 * Reads git's index: versions 2 to 4, split or sparse, with SHA-1 or SHA-256. libgit2 refuses
 * several of these, and asking git would run what the repository's configuration names.
 */

#include <stdint.h>

#include "base/buf.h"
#include "base/error.h"
#include "repo/gitdir.h"

#define INDEX_ASSUME_UNCHANGED 0x8000
#define INDEX_SKIP_WORKTREE 0x40000000

struct index_entry {
	char *name; /* in a sparse index, one that ends in '/' stands for a whole directory */
	char id[SHA256_LEN];
	uint32_t mode, size; /* the size is the file's in the worktree, cut to 32 bits */
	uint32_t flags;	     /* the stage, assume-unchanged, skip-worktree and intent-to-add */
	int64_t mtime_ns;
	size_t offset; /* in its file, which for a split index may be the shared one */
};

/* Sorted by name if git wrote it. The agent can write the index, so names are untrusted. */
struct index {
	struct index_entry *entries;
	size_t len;
	size_t id_len; /* the caller sets this first */

	/* Optional. Entries that it declines may be left out, which saves time and memory. */
	bool (*wants)(const void *context, const char *name, size_t len);
	const void *context;
	bool wants_only_gitlinks;
};

#define AUTO_INDEX AUTO(index_release)

static inline bool index_is_gitlink(uint32_t mode)
{
	return (mode & 0170000) == 0160000;
}

/* A missing index is an empty one. Release index whatever the result. */
int index_read(struct index *index, const char *git_dir, struct error *err);
void index_release(struct index *index);

/* The first entry of that name, or NULL. */
const struct index_entry *index_find(const struct index *index, const char *name);

/* Whether an entry's name starts with dir and a slash. */
bool index_has_below(const struct index *index, const char *dir);
