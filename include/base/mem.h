#pragma once

/* Allocation that exits when memory runs out, and scope-bound cleanup. */

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>

/* The exit status when projbox itself fails or refuses. */
#define EXIT_PROJBOX 125

#define ARRAY_LEN(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))
#define AUTO(release) __attribute__((cleanup(release)))
#define AUTO_FREE AUTO(mem_free_variable)
#define AUTO_CLOSE AUTO(fd_close)

/*
 * Appends a zeroed element to a heap array and yields its address, which holds until the next
 * push. The array starts as NULL with a length of 0.
 */
#define ARRAY_PUSH(array, len)                                                                     \
	((array) = mem_grow((array), (len), sizeof(*(array))), &(array)[(len)++])

void *xcalloc(size_t count, size_t size);
void *xrealloc(void *old, size_t size);
char *xstrdup(const char *text); /* NULL gives NULL */
char *xstrndup(const char *text, size_t max);
char *xasprintf(const char *format, ...) PRINTF(1);
char *xvasprintf(const char *format, va_list args) __attribute__((format(printf, 1, 0)));

/* Frees *slot and stores text, which it then owns. */
void mem_replace(char **slot, char *text);

/* Returns *slot and leaves NULL there, to keep a value out of an AUTO_FREE variable. */
char *mem_take(char **slot);

/* Closes *fd unless it is negative, and sets it to -1. errno is kept. */
void fd_close(int *fd);

void mem_free_variable(void *address_of_pointer);
void *mem_grow(void *array, size_t len, size_t element_size);

/* These are for an array of strings, or of structs that start with a `char *` as their name. */
int mem_compare_names(const void *left, const void *right);
void mem_sort(void *array, size_t len, size_t element_size);

/* In a sorted one, the position of the first that is not before `name`. */
size_t mem_seek(const void *array, size_t len, size_t element_size, const char *name,
		int (*compare)(const char *, const char *));

/* In a sorted one, the first of that name, or NULL. */
void *mem_find(const void *array, size_t len, size_t element_size, const char *name);
