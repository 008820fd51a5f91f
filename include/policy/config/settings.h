#pragma once

/* A setting is one validated value of a policy key, with the place that it came from. */

#include "policy/config/values.h"
#include "verdict/verdict.h"

/* Copies share the strings and the parts, which therefore never change. */
struct setting {
	enum key_id key;
	char *value;		   /* in its canonical form */
	char *text;		   /* the line as a policy file has it: "allow = example.com" */
	struct value_parts *parts; /* empty unless the key has a `split` */
	char *source;		   /* "file:line", "remote origin", "preset npm" */
	int line;		   /* in the file that it was parsed from, or 0 */
	enum layer layer;
	bool is_stored;	  /* it was read from the stored approval */
	bool is_registry; /* an `allow` that was seeded for a package registry */
	bool is_kept;	  /* a restriction that was stored without asking the user */
};

struct settings {
	struct setting *items;
	size_t len;
};

#define AUTO_SETTINGS AUTO(settings_release)

/* Visits the settings of one key, or of KEY_ANY. The body must not add to the list. */
#define SETTINGS_EACH(item, list, id)                                                              \
	for (const struct setting *item = settings_next(list, NULL, id); item;                     \
	     item = settings_next(list, item, id))

const struct setting *settings_next(const struct settings *list, const struct setting *after,
				    enum key_id key);

/* Validates the value, splits it into its parts, and appends the setting. */
int settings_add(struct settings *list, enum key_id key, const char *value, const char *source,
		 enum layer layer, struct error *err);

/* The same for a value that is known to be canonical, which it takes. Returns the setting. */
struct setting *settings_take(struct settings *list, enum key_id key, char *value,
			      const char *source, enum layer layer);

/* Appends a copy and returns it. The pointer is valid until the list next grows. */
struct setting *settings_copy(struct settings *list, const struct setting *setting);
void settings_copy_all(struct settings *list, const struct settings *more);
void settings_remove(struct settings *list, size_t index);
void settings_release(struct settings *list);

const struct setting *settings_last(const struct settings *list, enum key_id key);
const struct setting *settings_find(const struct settings *list, enum key_id key,
				    const char *value);

/* Returns the last value of a key, or NULL. */
const char *settings_value(const struct settings *list, enum key_id key);

/* For a key with fixed choices: whether its last value, or else its default, is this one. */
bool settings_is(const struct settings *list, enum key_id key, const char *choice);
