#pragma once

/* One of the user's programs, run from "/" without a terminal, with its pipes on the loop. */

#include <uv.h>

#include "base/error.h"
#include "base/strv.h"

struct tool;

/* A callback may call tool_free(). */
struct tool_events {
	/* `stream` is 1 for standard output and 2 for standard error. */
	void (*output)(void *context, int stream, const char *bytes, size_t len);
	void (*written)(void *context); /* the backlog has shrunk; may be NULL */
	/* After the last output. `status` is as in a shell, or TOOL_TIMED_OUT. */
	void (*ended)(void *context, int status);
};

#define TOOL_TIMED_OUT (-1)

/* argv starts with a path. A timeout_ms of 0 is none. */
struct tool *tool_start(uv_loop_t *loop, const struct strv *argv, const struct strv *env,
			int timeout_ms, const struct tool_events *events, void *context,
			struct error *err);

/* Queues input. What the program no longer reads is dropped. */
void tool_write(struct tool *tool, const void *bytes, size_t len);
size_t tool_backlog(const struct tool *tool);
void tool_end_input(struct tool *tool);

/* Stops or resumes reading its output. */
void tool_pause(struct tool *tool, bool paused);

/* Kills its process group if it still runs. No callback follows. Accepts NULL. */
void tool_free(struct tool *tool);
