#pragma once

#include <string.h>

#include "base/mem.h"

/* A growable byte buffer. A zeroed buf is empty. Once anything is added, data[len] is NUL. */
struct buf {
	char *data;
	size_t len, cap;
};

#define AUTO_BUF AUTO(buf_release)

/* A string as a buffer that is only read. It borrows the text, until the end of the block. */
#define BUF_OF(text) (&(const struct buf){ (char *)(text), strlen(text), 0 })

void buf_add(struct buf *buf, const void *bytes, size_t len);
void buf_adds(struct buf *buf, const char *text);
void buf_addc(struct buf *buf, char c);
void buf_addf(struct buf *buf, const char *format, ...) PRINTF(2);

/* Reserves space and returns where to write. Call buf_resize() afterwards to set the length. */
char *buf_reserve(struct buf *buf, size_t more);
void buf_resize(struct buf *buf, size_t len);

/* Removes bytes from the front. */
void buf_drop(struct buf *buf, size_t len);

/* Replaces the content of `to` by that of `from`, which is left empty. */
void buf_move(struct buf *to, struct buf *from);

bool buf_equal(const struct buf *a, const struct buf *b);

/* The content as a string, never NULL. */
const char *buf_str(const struct buf *buf);

/* Returns the content as a string that the caller frees, and leaves buf empty. */
char *buf_detach(struct buf *buf);
void buf_release(struct buf *buf);
