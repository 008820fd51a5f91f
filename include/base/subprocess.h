#pragma once

/* Runs one of the user's programs from "/", in a session of its own and so without a terminal. */

#include <uv.h>

#include "base/buf.h"
#include "base/error.h"
#include "base/strv.h"

#define SUBPROCESS_TIMED_OUT (-1)

/* In place of a descriptor: /dev/null, or for standard output a capture of its first MiB. */
#define SUBPROCESS_NULL (-1)
#define SUBPROCESS_CAPTURE (-2)

struct subprocess_options {
	const struct strv *argv, *env; /* argv starts with a path */
	int stdio[3];		       /* they stay the caller's */
	int timeout_ms;		       /* 0 for none */
	/* `status` is as in a shell, or SUBPROCESS_TIMED_OUT. It may call subprocess_free(). */
	void (*ended)(void *context, int status, const struct buf *output);
	void *context;
};

struct subprocess;

struct subprocess *subprocess_start(uv_loop_t *loop, const struct subprocess_options *options,
				    struct error *err);

/* Stops or continues its process group. */
void subprocess_pause(struct subprocess *process, bool paused);

/* Gives it at most that long to exit, without the loop. Free it next. */
void subprocess_linger(struct subprocess *process, int timeout_ms);

/* Kills its process group if it still runs. No callback follows. Accepts NULL. */
void subprocess_free(struct subprocess *process);

/* The failure of one that was not killed, but exited with an error. Any other is -1. */
#define SUBPROCESS_REFUSED (-2)

/* Runs a program to its end, and fails unless it exits with 0. `ended` is not called. */
int subprocess_run(struct buf *captured, const struct subprocess_options *options,
		   struct error *err);

/* The same with no input, appending its standard output. */
int subprocess_output(struct buf *output, const struct strv *argv, const struct strv *env,
		      int timeout_ms, struct error *err);
