#pragma once

#include <sys/types.h>

/*
 * Running the user's own tools outside the sandbox. They must never be something that the agent
 * wrote, so they are found, and find their own helpers, outside the places that it can write.
 */

#include "base/buf.h"
#include "base/path.h"

/* Resolves path, or returns NULL if it lies in, or leads through, one of the untrusted roots. */
char *program_resolve_trusted(const char *path, const struct strv *untrusted);

/* Fails if a word of a shell command, to be run from "/", is a path in an untrusted root. */
int program_check_shell(const char *command, const char *home, const struct strv *untrusted,
			struct error *err);

/* This process's environment, less whatever would load code from an untrusted root. */
void program_environment(struct strv *env, const struct strv *untrusted);

/* The path of a program on env's PATH, which the caller frees, or NULL. */
char *program_find(const char *name, const struct strv *env, const struct strv *untrusted);

/* Runs a program in this process's place. If it cannot, it says so and returns a shell's status. */
int program_exec(const char *program, char *const *args);

/*
 * Starts one in this process group, so that Ctrl-C reaches it, unlike those of base/subprocess.h.
 * It gets only `fds`, which become 0, 1 and so on, in turn; -1 gives /dev/null. `env` and `dir` may
 * be NULL. Returns its id, or -1 with errno set.
 */
pid_t program_start(const char *const *argv, const struct strv *env, const char *dir,
		    const int *fds, int fd_count);

/* Waits for a child to end, and returns its status as a shell would, or -1. */
int program_wait(pid_t pid);
