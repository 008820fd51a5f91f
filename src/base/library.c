#include "base/library.h"

#include <dlfcn.h>
#include <string.h>

int library_bind(void *library, const struct library_symbol *symbols, size_t count,
		 struct error *err)
{
	for (size_t i = 0; i < count; i++) {
		void *function = library ? dlsym(library, symbols[i].name) : NULL;

		if (!function)
			return error_set(err, "%s", dlerror());
		memcpy(symbols[i].slot, &function, sizeof(function));
	}
	return 0;
}
