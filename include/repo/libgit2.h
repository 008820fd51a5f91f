#pragma once

/*
 * libgit2, loaded on demand. On macOS it may be a later 1.x than projbox was built with, so use
 * only those members of its structures that have kept their places.
 */

#include <git2.h>
#include <git2/sys/repository.h>

#include "base/error.h"

#define LIBGIT2_FUNCTIONS(X)                                                                       \
	X(libgit2_init)                                                                            \
	X(libgit2_version)                                                                         \
	X(repository_discover)                                                                     \
	X(repository_new)                                                                          \
	X(repository_set_config)                                                                   \
	X(repository_free)                                                                         \
	X(config_open_ondisk)                                                                      \
	X(config_foreach)                                                                          \
	X(config_free)                                                                             \
	X(remote_list)                                                                             \
	X(strarray_dispose)                                                                        \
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

/*
 * It loads no root certificates, so libgit2 is of no use for HTTPS. It changes the environment for
 * a moment, which no other thread may be reading.
 */
int libgit2_start(struct error *err);

/* The message of libgit2's last failure. */
const char *libgit2_problem(void);
