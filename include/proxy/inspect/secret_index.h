#pragma once

/* The values of the user's own secrets, indexed in each spelling that a request may give them. */

#include <stdint.h>

#include "base/buf.h"

/* A longer value is known by this much of its start. */
#define NEEDLE_VALUE_MAX 512

struct known_secret {
	char *name, *value;
	char *kind; /* "the value of $GITHUB_TOKEN" */
	bool is_agents;
};

struct needle {
	char *text;
	size_t len;
	const char *kind;
	uint16_t next; /* in its bucket; like a bucket, an index plus 1, or 0 */
};

struct secret_index {
	struct known_secret *secrets;
	size_t secret_count;
	struct needle *items;
	size_t len;
	uint16_t *buckets;
};

/* A new index knows only how a private key starts. It takes at most SECRETS_MAX values. */
void secret_index_init(struct secret_index *needles);
void secret_index_add(struct secret_index *needles, const char *name, const char *value,
		      const char *kind, bool is_agents);

/* The kind of a secret that text holds, or NULL. */
const char *secret_index_find(const struct secret_index *needles, const char *text, size_t len);

/* Replaces `plain` by text without its line breaks, and with URL and JSON escapes undone. */
void secret_index_unescape(struct buf *plain, const char *text, size_t len);
