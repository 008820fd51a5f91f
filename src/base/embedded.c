#include "base/embedded.h"

#include <stdlib.h>
#include <string.h>

const char *embedded_text(const char *name)
{
	for (const struct embedded *file = embedded_files; file->name; file++)
		if (!strcmp(file->name, name))
			return file->text;
	abort();
}
