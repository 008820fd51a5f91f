#include "base/mem.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void *must(void *allocated)
{
	if (!allocated) {
		fputs("projbox: out of memory\n", stderr);
		_exit(EXIT_PROJBOX);
	}
	return allocated;
}

void *xcalloc(size_t count, size_t size)
{
	return must(calloc(count ? count : 1, size));
}

void *xrealloc(void *old, size_t size)
{
	return must(realloc(old, size ? size : 1));
}

char *xstrdup(const char *text)
{
	return text ? must(strdup(text)) : NULL;
}

char *xstrndup(const char *text, size_t max)
{
	return must(strndup(text, max));
}

char *xvasprintf(const char *format, va_list args)
{
	char *text = NULL;

	return must(vasprintf(&text, format, args) < 0 ? NULL : text);
}

char *xasprintf(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	char *text = xvasprintf(format, args);
	va_end(args);
	return text;
}

void mem_replace(char **slot, char *text)
{
	free(*slot);
	*slot = text;
}

char *mem_take(char **slot)
{
	char *text = *slot;

	*slot = NULL;
	return text;
}

void fd_close(int *fd)
{
	int saved = errno;

	if (*fd >= 0)
		close(*fd);
	*fd = -1;
	errno = saved;
}

void mem_free_variable(void *address_of_pointer)
{
	int saved = errno;

	free(*(void **)address_of_pointer);
	errno = saved;
}

/* The capacity is not stored: it is the length rounded up to a power of two. */
void *mem_grow(void *array, size_t len, size_t element_size)
{
	if ((len & (len - 1)) == 0)
		array = xrealloc(array, (len ? len * 2 : 1) * element_size);
	memset((char *)array + len * element_size, 0, element_size);
	return array;
}

int mem_compare_names(const void *left, const void *right)
{
	return strcmp(*(char *const *)left, *(char *const *)right);
}

void mem_sort(void *array, size_t len, size_t element_size)
{
	if (len)
		qsort(array, len, element_size, mem_compare_names);
}

size_t mem_seek(const void *array, size_t len, size_t element_size, const char *name,
		int (*compare)(const char *, const char *))
{
	size_t low = 0, high = len;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (compare(*(char *const *)((const char *)array + middle * element_size), name) <
		    0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

void *mem_find(const void *array, size_t len, size_t element_size, const char *name)
{
	size_t at = mem_seek(array, len, element_size, name, strcmp);
	char *element = at < len ? (char *)array + at * element_size : NULL;

	return element && !mem_compare_names(element, &name) ? element : NULL;
}
