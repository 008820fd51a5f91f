#pragma once

/* A snapshot lists a worktree and its git directory. The numbers below are stored, and fixed. */

#include "checkout/undo/store.h"

/* Only a delta, which lists how one snapshot differs from another, has the first. */
enum entry_kind { ENTRY_GONE, ENTRY_DIR, ENTRY_FILE, ENTRY_LINK };

/* What an entry is to git. */
enum entry_role {
	ROLE_CLEAN = 1, /* as the index has it */
	ROLE_MODIFIED,
	ROLE_UNTRACKED,
	ROLE_IGNORED,
	/* In a git directory. */
	ROLE_GIT,
	ROLE_GIT_HEAD,
	ROLE_GIT_INDEX,
	ROLE_GIT_REFS,	 /* loose and packed refs, reflogs, reftables */
	ROLE_GIT_OBJECT, /* also Git LFS's, and the base of a split index */
};

/* Where an entry's content can be had. */
enum entry_place { PLACE_NOWHERE, PLACE_STORE, PLACE_GIT, PLACE_ASIDE };

/* Why an entry was left out, with all below it. */
enum omission {
	OMIT_NOTHING,
	OMIT_LARGE_IGNORED, /* only in format 1 */
	OMIT_OVER_SIZE,
	OMIT_UNREADABLE,
	OMIT_LATE,	/* only in format 1: the command changed it before the save got there */
	OMIT_HIDDEN,	/* from the sandbox */
	OMIT_UNCHECKED, /* git would obey it, and another live run may have planted it */
	OMIT_REBUILDABLE,
	OMIT_CHANGING, /* it is large, and is written too often for each version to be saved */
};

enum entry_flag {
	ENTRY_FOREIGN = 1 << 0,	  /* it belongs to another worktree */
	ENTRY_GUARDED = 1 << 1,	  /* the sandbox could not write it */
	ENTRY_RACY = 1 << 2,	  /* a change in the same tick of the clock would keep its stamp */
	ENTRY_UNCHECKED = 1 << 3, /* another run was live, and may have written it */
};

struct entry {
	char *path; /* from the top of the worktree; absolute in a git directory outside that */
	uint8_t kind, role, place, omission, flags;
	struct id id;
	uint16_t mode;
	uint16_t git_len; /* how much of the path names its git directory, or 0 */
	uint64_t size, stamp;
	uint64_t base; /* how the index's id for it begins; for an index, a digest of its entries */

	/* These are not stored. */
	int64_t mtime_ns;
	uint64_t seen;	  /* its stamp when it was listed, or 0 if a change could keep that */
	uint32_t context; /* a digest of the ignore rules and the index that classified it */
	bool is_skipped;  /* a directory that a scan did not enter, since nothing changed in it */
};

struct snapshot {
	struct entry *entries; /* sorted by path, so a directory comes before what it holds */
	size_t len;
};

#define AUTO_SNAPSHOT AUTO(snapshot_release)
#define SNAPSHOT_EACH(item, snapshot)                                                              \
	for (struct entry *item = (snapshot)->entries;                                             \
	     item && item < (snapshot)->entries + (snapshot)->len; item++)

void snapshot_release(struct snapshot *snapshot);

/* The entry for a path, or NULL. The snapshot may be NULL. */
const struct entry *snapshot_find(const struct snapshot *snapshot, const char *path);

/* The nearest entry above a path, or NULL. */
const struct entry *snapshot_above(const struct snapshot *snapshot, const char *path);

/* Appends a copy of an entry. */
void snapshot_add(struct snapshot *snapshot, const struct entry *entry);

/* Makes the delta between two snapshots. What lies in a skipped directory of `to` has not gone. */
void snapshot_diff(struct snapshot *delta, const struct snapshot *from, const struct snapshot *to);

/* Applies a delta to a snapshot, or with `is_delta` to an earlier delta. */
void snapshot_apply(struct snapshot *snapshot, const struct snapshot *delta, bool is_delta);

/* Sets an entry's kind, mode, size, stamp and time. */
void entry_set_status(struct entry *entry, const struct stat *st);
bool entry_stamp_has_ctime(const struct entry *entry);

enum entry_read_flag {
	READ_STORE = 1 << 0,  /* the content is stored too */
	READ_UNLOCK = 1 << 1, /* a file that its owner cannot read is made readable meanwhile */
};

/*
 * Reads a file or a link, and sets the entry's id. `st` becomes the file's status after the
 * reading. Fails as file_copy_at() does; only CONTENT_UNWRITABLE need fill err.
 */
int entry_read(struct entry *entry, int dir, const char *name, struct stat *st, unsigned how,
	       struct store *store, struct error *err);

/* Whether two entries of one path, of which either may be NULL, have the same content and mode. */
bool entry_same(const struct entry *a, const struct entry *b);

/* Whether it is a large file, and one that a save is still of use without. */
bool entry_is_bulky(const struct entry *entry);
bool entry_is_lfs_object(const struct entry *entry);

bool entry_is_in_git_dir(const struct entry *entry);
bool entry_holds_refs(const struct entry *entry); /* or a HEAD */

/* The part of its path below its git directory. */
const char *entry_git_name(const struct entry *entry);

/* A few words for the user. */
const char *omission_text(enum omission omission);

/* Snapshots are stored in chunks, and share those that are equal. */
int snapshot_store(const struct snapshot *snapshot, struct store *store, struct id *id,
		   struct error *err);
int snapshot_load(struct snapshot *snapshot, const struct store *store, const struct id *id,
		  struct error *err);

int snapshot_load_delta(struct snapshot *delta, const struct store *store, const struct id *id,
			struct error *err);

/*
 * Marks what a stored snapshot or delta needs, but appends bulky entries to `bulky` instead.
 * Returns the space of what was not marked before.
 */
uint64_t snapshot_mark(const struct store *store, const struct id *id, json_t *marks,
		       struct snapshot *bulky);
