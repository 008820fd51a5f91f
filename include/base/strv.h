#pragma once

#include "base/mem.h"

/* A list of owned strings. A zeroed list is empty; any other has NULL at items[len]. */
struct strv {
	char **items;
	size_t len;
};

#define AUTO_STRV AUTO(strv_release)

/* Declares `const char *item` and visits the list, which the body must not change. */
#define STRV_EACH(item, list)                                                                      \
	for (const char *const *item##_at = strv_items(list), *item = *item##_at; item;            \
	     item = *++item##_at)

/* The items, ending with NULL even when there are none. */
const char *const *strv_items(const struct strv *list);

void strv_take(struct strv *list, char *text); /* the list then owns text */
void strv_add(struct strv *list, const char *text);
void strv_add_all(struct strv *list, const char *const *texts);
bool strv_add_new(struct strv *list, const char *text); /* false if it was there */
bool strv_has(const struct strv *list, const char *text);
void strv_remove(struct strv *list, size_t index);
void strv_sort(struct strv *list);

/* Appends the pieces of text between any of the separators, trimmed, leaving out empty ones. */
void strv_split(struct strv *list, const char *text, const char *separators);

/* Appends each string of a list in which NULs end them, empty ones too. */
void strv_split_nul(struct strv *list, const char *bytes, size_t len);

/* The caller frees the result. */
char *strv_join(const struct strv *list, const char *separator);
void strv_release(struct strv *list);

/* For a list of NAME=VALUE strings. Setting NULL removes the name. */
const char *env_get(const struct strv *env, const char *name);
void env_set(struct strv *env, const char *name, const char *value);
void env_copy_own(struct strv *env); /* appends this process's environment */

/* A variable of this process, or NULL when it is unset or empty. */
const char *env_value(const char *name);
