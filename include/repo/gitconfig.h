#pragma once

/* Git configuration as a flat list, in the order that git reads it. */

#include "base/file.h"
#include "base/json.h"

#define GITCONFIG_MAX_BYTES (4 * MIB)

struct gitconfig_entry {
	char *key;   /* section and name in lower case, as git lists them */
	char *value; /* "true" for a key without one; in a list of changes, NULL removes the key */
	bool local;  /* from the repository's files rather than the user's or the system's */
};

struct gitconfig {
	struct gitconfig_entry *entries;
	size_t len;
	json_t *index; /* each key's positions in entries, made on first use */
	size_t indexed;
};

#define AUTO_GITCONFIG AUTO(gitconfig_release)
#define GITCONFIG_EACH(entry, config)                                                              \
	for (const struct gitconfig_entry *entry = (config)->entries;                              \
	     entry && entry < (config)->entries + (config)->len; entry++)

/* Appends the entries of one file's text. Includes are listed, never followed. */
int gitconfig_parse(struct gitconfig *config, const struct buf *text, struct error *err);
void gitconfig_add(struct gitconfig *config, const char *key, const char *value);
void gitconfig_release(struct gitconfig *config);

/* The last value of key, or NULL. gitconfig_get_users() ignores the repository's own files. */
const char *gitconfig_get(const struct gitconfig *config, const char *key);
const char *gitconfig_get_users(const struct gitconfig *config, const char *key);
bool gitconfig_is_true(const char *value); /* NULL is false */
bool gitconfig_has(const struct gitconfig *config, const struct gitconfig_entry *entry);

/*
 * A key with all its values, in constant time. GITCONFIG_EACH_KEY() visits each key once, and
 * leaves out those before the first heading, which git can neither look up nor set.
 */
#define GITCONFIG_EACH_KEY(key, config)                                                            \
	for (const char *key = gitconfig_next_key(config, NULL); key;                              \
	     key = gitconfig_next_key(config, key))
const char *gitconfig_next_key(struct gitconfig *config, const char *previous);
bool gitconfig_has_key(struct gitconfig *config, const char *key);
size_t gitconfig_count(struct gitconfig *config, const char *key);
const char *gitconfig_value(struct gitconfig *config, const char *key, size_t nth); /* or NULL */

/* Appends the values that key has in `from`, or else its removal. */
void gitconfig_copy_key(struct gitconfig *to, struct gitconfig *from, const char *key);
void gitconfig_remove(struct gitconfig *config, const char *key);

/* A key up to and including its last dot, which the caller frees. */
char *gitconfig_section(const char *key);

/* For a key "SECTION.x.NAME", returns x, which the caller frees; for any other, NULL. */
char *gitconfig_subsection(const char *key, const char *section, const char *name);

/* These append git's file syntax: all of config, or one entry without its section heading. */
void gitconfig_format(struct buf *text, const struct gitconfig *config);
void gitconfig_format_entry(struct buf *text, const struct gitconfig_entry *entry);

/* Appends one file's entries, without its includes. A missing or broken file has none. */
void gitconfig_read_plain(struct gitconfig *config, const char *dir, const char *name);
