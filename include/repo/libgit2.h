#pragma once

#include "base/error.h"

/* Initialises libgit2, once, for reading and writing files. Its network code is left unusable. */
int libgit2_start(struct error *err);

/* The message of libgit2's last failure. */
const char *libgit2_problem(void);
