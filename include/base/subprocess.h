#pragma once

/* One of the user's programs, run from "/" without a terminal, with its pipes on the loop. */

#include <uv.h>

#include "base/error.h"
#include "base/strv.h"

struct subprocess;

/* A callback may call subprocess_free(). */
struct subprocess_events {
	/* `stream` is 1 for standard output and 2 for standard error. */
	void (*output)(void *context, int stream, const char *bytes, size_t len);
	void (*written)(void *context); /* the backlog has shrunk; may be NULL */
	/* After the last output. `status` is as in a shell, or SUBPROCESS_TIMED_OUT. */
	void (*ended)(void *context, int status);
};

#define SUBPROCESS_TIMED_OUT (-1)

/* argv starts with a path. A timeout_ms of 0 is none. */
struct subprocess *subprocess_start(uv_loop_t *loop, const struct strv *argv,
				    const struct strv *env, int timeout_ms,
				    const struct subprocess_events *events, void *context,
				    struct error *err);

/* Queues input. What the program no longer reads is dropped. */
void subprocess_write(struct subprocess *tool, const void *bytes, size_t len);
size_t subprocess_backlog(const struct subprocess *tool);
void subprocess_end_input(struct subprocess *tool);

/* Stops or resumes reading its output. */
void subprocess_pause(struct subprocess *tool, bool paused);

/* Kills its process group if it still runs. No callback follows. Accepts NULL. */
void subprocess_free(struct subprocess *tool);
