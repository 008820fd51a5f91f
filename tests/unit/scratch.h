#pragma once

/* For tests that each work in a new directory. */

#include "support.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"

static char *scratch;
static struct error err;

static inline int make_scratch(void **state)
{
	AUTO_FREE char *name = path_join(env_value("TMPDIR") ? env_value("TMPDIR") : "/tmp",
					 "projbox-unit.XXXXXX");

	(void)state;
	scratch = mkdtemp(name) ? path_real(name) : NULL;
	return scratch ? chdir(scratch) : -1;
}

static inline int remove_scratch(void **state)
{
	AUTO_FREE char *dir = mem_take(&scratch);

	(void)state;
	return chdir("/") < 0 ? -1 : file_remove_exact(dir, &err);
}

#define IN_SCRATCH(test) cmocka_unit_test_setup_teardown(test, make_scratch, remove_scratch)
