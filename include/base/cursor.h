#pragma once

/* Bounded reading of binary formats. After one read fails, every later one does too. */

#include <stdint.h>

#include "base/buf.h"

/* The most bytes in a path or a ref's name. */
#define CURSOR_NAME_MAX 4096

struct cursor {
	const char *at;
	size_t left;
	bool failed;
};

/* The next len bytes, or NULL. */
const char *cursor_take(struct cursor *in, uint64_t len);

/* A big-endian number of 1 to 8 bytes, or 0. */
uint64_t cursor_number(struct cursor *in, size_t len);

/* A number in git's offset encoding, or 0. */
uint64_t cursor_varint(struct cursor *in);

/* Expands a prefix-compressed name: keeps that many bytes of the last, and reads `more`. */
void cursor_name(struct cursor *in, struct buf *name, uint64_t keep, uint64_t more);
