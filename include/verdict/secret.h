#pragma once

/* What looks like a secret. */

#include <stdint.h>
#include <string.h>

#include "base/mem.h"

/* Requests are searched for at most this many of the user's values, and for no shorter one. */
#define SECRETS_MAX 4096
#define SECRET_MIN_LEN 8

/* Whether a variable's name suggests a secret: GITHUB_TOKEN, but not MAX_TOKENS or AUTH_MODE. */
bool secret_name(const char *name);

/* Whether a value is "true", "off" or the like, which is no secret under any name. */
bool secret_is_switch(const char *value);

/*
 * The first value that text gives to such a name, which the caller frees, or NULL: as in
 * ";Password=x", "?token=x", "-Ddb.password=x", "Authorization: Bearer x", "${TOKEN:-x}" or JSON.
 */
char *secret_field(const char *text);

/* Whether an option takes a secret as its next word in any program, as --password does. */
bool secret_option(const char *word);

/* Start one with only `at` set, to a text. */
struct secret_search {
	const char *at;
	size_t program; /* whose arguments these are */
	char quote;	/* that was opened after its name */
};

/*
 * The next secret that a command gives to an option, as in "--token x", "mysql -px" or
 * "curl -u me:x", or NULL. It points into the text, inside any quotes, and *len is its length.
 */
const char *secret_argument(struct secret_search *search, size_t *len);

/* A secret of either kind, which the caller frees, or NULL. */
char *secret_assigned(const char *text);

/* Whether text holds a private key or a token of a well-known shape. */
bool secret_value(const char *text);

enum secret_service { SERVICE_OTHER, SERVICE_FORGE, SERVICE_MODEL, SERVICE_REGISTRY };

struct secret_shape {
	const char *kind;     /* "a GitHub token" */
	const char *prefixes; /* separated by spaces */
	const char *symbols;  /* what may follow a prefix, beside letters and digits */
	size_t min, max;      /* how many characters do */
	const char *domains;  /* of the service that issues it, separated by spaces */
	enum secret_service service;
};

/*
 * Finds the first such secret that starts at *at or later, and moves *at past its prefix. `ended`
 * says that no more text will follow these bytes.
 */
const struct secret_shape *secret_find(const char *text, size_t len, size_t *at, bool ended);

/* Whether host is one of the shape's domains, or lies below one. */
bool secret_is_for(const struct secret_shape *shape, const char *host);

/* The part of a variable's value that is worth searching for, which the caller frees, or NULL. */
char *secret_in_variable(const char *name, const char *value);

/* A hash of the first SECRET_MIN_LEN bytes, too short to give them away. */
static inline uint16_t secret_bucket(const char *bytes)
{
	uint64_t start;

	memcpy(&start, bytes, sizeof(start));
	return (uint16_t)(start * 0x9e3779b97f4a7c15U >> 48);
}

/* "BUCKET LENGTH DIGEST", by which a process can find a value that it must not learn. */
char *secret_fingerprint(const char *value);
