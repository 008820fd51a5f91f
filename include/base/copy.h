#pragma once

/* Reading and copying the bytes of a file, or of a part of one. */

#include <stdatomic.h>
#include <stdint.h>

#include "base/buf.h"

/* `size` bytes: in memory, or if `bytes` is NULL in a file from `offset` on. */
struct content {
	const char *bytes;
	int fd;
	uint64_t offset, size;
};

/* Failures, which set errno. A file that is too short is unreadable, with ENODATA. */
#define CONTENT_UNREADABLE (-1)
#define CONTENT_UNWRITABLE (-2)

/* Makes a whole file the content. It takes the descriptor; a negative one leaves errno as it is. */
int content_of_file(struct content *content, int fd);

int content_read_at(const struct content *content, uint64_t at, char *out, size_t len);

/* Appends all the bytes. */
int content_load(const struct content *content, struct buf *out);

/*
 * Creates a file of mode 0600 with the content, and returns it open to read and write. It is a
 * clone where the file system has those and the size makes it worthwhile. Holes stay holes,
 * except on macOS without a clone. It gives up once `stop`, which may be NULL, is set. A failure
 * leaves no file.
 */
int file_copy_at(const struct content *content, int dir, const char *name, const atomic_bool *stop);
