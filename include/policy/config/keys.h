#pragma once

/* The table of policy keys. Parsing, approval, `policy` and spelling suggestions all read it. */

#include "base/error.h"

enum key_id {
#define KEY(id, ...) id,
#include "policy/config/key_table.h"
#undef KEY
	KEY_COUNT,
	KEY_ANY = KEY_COUNT, /* for SETTINGS_EACH */
};

enum key_shape {
	SHAPE_ONE,    /* the last value wins */
	SHAPE_WORDS,  /* a list, split at commas and spaces */
	SHAPE_COMMAS, /* a list, split at commas */
	SHAPE_LINES,  /* a list, one item a line */
};

/* A file of one scope may hold the keys of that scope and of those before it. */
enum key_scope { SCOPE_REPO, SCOPE_USER, SCOPE_PRESET, SCOPE_INTERNAL };

/* When a line of the repository's policy file takes effect. */
enum key_trust {
	TRUST_GRANT,	   /* if it is in the file and in the approval */
	TRUST_RESTRICTION, /* if it is in either */
	TRUST_AS_APPROVED, /* if it is in the approval */
};

/* Keys that some code treats alike. */
enum key_group { GROUP_NONE, GROUP_LAUNCHDARKLY, GROUP_IMPORT };

struct value_parts;

struct key {
	const char *section, *name;
	enum key_shape shape;
	enum key_scope scope;
	enum key_trust trust;
	enum key_group group;
	/* Returns a value's one spelling, which the caller frees, or NULL. May itself be NULL. */
	char *(*check)(const char *value, struct error *err);
	/* Splits a value that has passed the check. It is NULL if the values have one part. */
	void (*split)(struct value_parts *parts, const char *value);
	const char *choices;	 /* the values, if they are a fixed set; the first is the default */
	const char *restricting; /* values that are restrictions, whatever `trust` says */
};

extern const struct key keys[KEY_COUNT];

/* Both ignore case. On failure the hint suggests the nearest valid name. */
int keys_check_section(const char *section, struct error *err);
int keys_find(const char *section, const char *name, struct error *err); /* the id, or -1 */

/* Validates a value. Returns its canonical form, which the caller frees, or NULL. */
char *keys_check_value(enum key_id id, const char *value, struct error *err);
enum key_trust keys_trust(enum key_id id, const char *value);
