#pragma once

/* Libraries that few launches need are loaded on demand, as each brings dozens of others. */

#include "base/error.h"

struct library_symbol {
	const char *name;
	void *slot; /* a pointer to a function of that name's type */
};

/* Fills in the slots from a handle of dlopen(), which may be NULL if that has just failed. */
int library_bind(void *library, const struct library_symbol *symbols, size_t count,
		 struct error *err);
