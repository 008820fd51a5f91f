#pragma once

/* Reads a run's log a line at a time, while the run may be writing and rotating it. */

#include "base/file.h"

/* Longer lines are passed over. */
#define LOG_LINE_MAX MIB

typedef void log_line_handler(void *context, const char *line, size_t len);

/* Appends the paths of the logs in a directory, the oldest first. */
void log_list(struct strv *logs, const char *dir);

/* Whether a log belongs to one of the runs that state_list_live() gave. */
bool log_is_of_any(const char *log, const struct strv *run_dirs);

/* Set the descriptor and zero the rest. */
struct log_lines {
	int fd;
	struct buf partial;
	bool too_long;
};

/* Hands over each complete line that can be read without waiting. */
void log_lines_drain(struct log_lines *lines, log_line_handler *handler, void *context);
void log_lines_release(struct log_lines *lines);

/*
 * The same for the log at path, starting with a descriptor of -1. It reads PATH.1 first, and goes
 * on across rotations. Returns -1 with errno set if the log has gone, or cannot be opened.
 */
int log_read(struct log_lines *lines, const char *path, log_line_handler *handler, void *context);
