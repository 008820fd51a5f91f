#pragma once

/*
 * A repository's store of saved content: a directory with one file for each id. It lies in
 * projbox's state, which no sandbox can reach. docs/state.md has the layout.
 */

#include <sys/stat.h>

#include "base/json.h"
#include "checkout/undo/content.h"

struct store {
	char *dir;
	struct strv scratch; /* this process's temporary directories */
	int blobs;	     /* holds a shared lock, which keeps store_sweep() out */
	size_t id_len;	     /* for what is added */
	bool grew;
};

/* The result is never freed. */
struct store *store_open(const char *dir, size_t id_len, struct error *err);

/* One who has the store open for long gives up the lock between its writes. */
void store_hold(const struct store *store, bool holds);

/* Gives up the lock, and removes the temporary directories. */
void store_close(struct store *store);

/* Makes a temporary directory. The caller frees its path. */
char *store_make_scratch(struct store *store, struct error *err);
void store_remove_scratch(struct store *store);

bool store_has(const struct store *store, const struct id *id, uint64_t size);

/* Copies or clones content, and sets the id of what was stored. Fails as file_copy_at() does. */
int store_add(struct store *store, const struct content *content, struct id *id, struct error *err);

/* The same for bytes in memory, which are not written if the store has them. */
int store_add_bytes(struct store *store, const struct buf *bytes, struct id *id, struct error *err);

/* Gives a file a second name among the blobs. Nothing may change the file again. */
bool store_link_in(struct store *store, const char *path, const char *name);

/* Gives stored content a second name, in a temporary directory. */
int store_link_out(const struct store *store, const struct id *id, const char *path,
		   struct error *err);

/* Checks that stored content is whole. */
int store_verify(const struct store *store, const struct id *id, struct error *err);

/* Opens stored content, unchecked. The caller closes content->fd. */
int store_open_blob(const struct store *store, const struct id *id, struct content *content,
		    struct error *err);

/* Reads stored content into an empty buffer, and checks it. */
int store_load(const struct store *store, const struct id *id, struct buf *out, struct error *err);

/* These fill err for a file of the store that is not as it was written, and return -1. */
int store_damaged(const char *file, struct error *err);
int store_blob_damaged(const struct store *store, const struct id *id, struct error *err);

/* What a file takes up, less its holes. */
uint64_t store_space_of(const struct stat *st);

/* Adds an id to `marks`. If it is new there, returns the space that removing it would free. */
uint64_t store_mark(const struct store *store, const struct id *id, json_t *marks);

/*
 * Removes what is not marked. Hold `blobs` exclusively. Directories that killed processes left
 * become scratch: removing one may need the supervisor, which may be waiting for that lock.
 */
void store_sweep(struct store *store, const json_t *marks);
