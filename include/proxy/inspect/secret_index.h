#pragma once

/* The values of the user's own secrets, indexed in each spelling that a request may give them. */

#include "base/buf.h"
#include "base/json.h"
#include "policy/project.h"

/* A longer value is known by this much of its start. */
#define NEEDLE_VALUE_MAX 512

struct known_secret {
	char *name, *value;
	char *kind; /* "the value of $GITHUB_TOKEN" */
};

struct secret_index {
	struct known_secret *secrets;
	size_t secret_count;
	struct needle *items;
	size_t len;
	uint16_t *buckets;
	json_t *known;	       /* a set of NAME=VALUE */
	struct strv omissions; /* what was passed over, each a sentence with its cure */
};

/* Adds the secrets that this process's environment and the worktree's .env files have just now. */
void secret_index_collect(struct secret_index *needles, const struct project *project,
			  const struct settings *settings);
void secret_index_release(struct secret_index *needles);

/* The kind of a secret that text holds, or NULL. */
const char *secret_index_find(const struct secret_index *needles, const char *text, size_t len);

/* Replaces `plain` by text without its line breaks, and with URL and JSON escapes undone. */
void secret_index_unescape(struct buf *plain, const char *text, size_t len);
