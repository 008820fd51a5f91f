#pragma once

/* Reads a run's log a line at a time, while the run may be writing and rotating it. */

#include "base/file.h"
#include "policy/config/state.h"

/* Appends the paths of a repository's logs, the oldest first. */
void log_list(struct strv *logs, const struct state *state);

/* Whether a log belongs to one of the runs that state_list_live() gave. */
bool log_is_of_any(const char *log, const struct strv *run_dirs);

/* Set the descriptor and zero the rest. */
struct log_reader {
	int fd;
	struct buf partial;
	bool has_gone;
};

/* Appends each complete line that can be read without waiting. */
void log_reader_drain(struct log_reader *reader, struct strv *lines);
void log_reader_release(struct log_reader *reader);

/*
 * The same for the log at path, starting with a descriptor of -1. It reads PATH.1 first, and goes
 * on across rotations. A launch may remove an old log at any time, which is no error.
 */
int log_read(struct log_reader *reader, const char *path, struct strv *lines, struct error *err);
