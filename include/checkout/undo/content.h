#pragma once

/*
 * Content is named as git names a blob, by the repository's own hash function. So the index tells
 * whether git has a file's exact bytes, and no copy is needed.
 */

#include <stdint.h>

#include "base/copy.h"
#include "checkout/git/index.h"

/* A SHA-1 is padded with zeros. All zeros stand for no id. */
struct id {
	unsigned char bytes[SHA256_LEN];
	uint8_t len;
};

struct id_text {
	char hex[2 * SHA256_LEN + 1];
};

bool id_is_set(const struct id *id);
bool id_equal(const struct id *a, const struct id *b);
struct id id_from_bytes(const void *bytes, size_t id_len);
struct id_text id_format(const struct id *id);
bool id_parse(struct id *id, const char *hex, size_t id_len);

/* Computes the id, or returns CONTENT_UNREADABLE. */
int content_hash(const struct content *content, struct id *id, size_t id_len);

/* The same for the bytes alone, as LFS names a file and as an index ends. */
int content_checksum(const struct content *content, struct id *id, size_t id_len);

/* Whether the content can be read, and is the object of that id and type, such as "blob". */
bool content_has_id(const struct content *content, const char *type, const struct id *id);
