#include "repo/libgit2.h"

#include <dlfcn.h>

#include "base/library.h"
#include "base/os.h"

struct libgit2 libgit2;

#define SYMBOL(name) { "git_" #name, &libgit2.name },

static const struct library_symbol symbols[] = { LIBGIT2_FUNCTIONS(SYMBOL) };

int libgit2_start(struct error *err)
{
	/* On macOS it is linked, since only the linker knows a path that outlasts its upgrades. */
	void *library =
		dlopen(os_is_macos ? NULL : "libgit2.so." LIBGIT2_SOVERSION, RTLD_NOW | RTLD_LOCAL);

	if (library_bind(library, symbols, ARRAY_LEN(symbols), err) < 0) {
		error_at(err, "cannot load libgit2");
		return error_hint(err, "install version " LIBGIT2_SOVERSION
				       " of it, or build projbox again");
	}
	return libgit2.libgit2_init() < 0
		       ? error_set(err, "cannot start libgit2: %s", libgit2_problem())
		       : 0;
}

const char *libgit2_problem(void)
{
	const git_error *last = libgit2.error_last();

	return last && last->message ? last->message : "no reason given";
}
