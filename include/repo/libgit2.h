#pragma once

/* libgit2, loaded on demand: with the libraries that it brings, it would be a fifth of a launch. */

#include <git2.h>

#include "base/error.h"

#define LIBGIT2_FUNCTIONS(X)                                                                       \
	X(libgit2_init)                                                                            \
	X(error_last)                                                                              \
	X(diff_options_init)                                                                       \
	X(patch_from_buffers)                                                                      \
	X(patch_to_buf)                                                                            \
	X(patch_free)                                                                              \
	X(buf_dispose)

#define LIBGIT2_MEMBER(name) __typeof__(git_##name) *name;

struct libgit2 {
	LIBGIT2_FUNCTIONS(LIBGIT2_MEMBER)
};

/* Usable once libgit2_start() has succeeded. */
extern struct libgit2 libgit2;

int libgit2_start(struct error *err);

/* The message of libgit2's last failure. */
const char *libgit2_problem(void);
