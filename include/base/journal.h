#pragma once

/* A run's log, as JSON Lines. docs/commands.md lists the events and their fields. */

#include "base/file.h"
#include "base/json.h"

/* A file that reaches this size becomes NAME.1, in place of any earlier one. */
#define JOURNAL_FILE_MAX (8 * MIB)
/* A launch removes the oldest files of its repository beyond either of these. */
#define JOURNAL_KEPT_FILES 100
#define JOURNAL_KEPT_BYTES (64 * MIB)

struct journal {
	char *path; /* DIR/TIME-RUN.jsonl, so that names sort by age */
	char *run_id;
	int fd;
	size_t size;
	struct buf pending;
	size_t lost; /* events that could not be written, as on a full disk */
	void (*observe)(void *context, const json_t *event); /* may be NULL */
	void *context;
};

int journal_open(struct journal *journal, const char *dir, const char *run_id, struct error *err);

/* In a fork that has closed `fd`: goes on from what the parent wrote before it died. */
void journal_take_over(struct journal *journal);

/* A new event, with its `time`, `run` and `event`, for journal_add() to take. */
json_t *journal_event(const struct journal *journal, const char *name);
/* The same, with a `host` and a `port`. */
json_t *journal_host_event(const struct journal *journal, const char *name, const char *host,
			   int port);
void journal_add(struct journal *journal, json_t *event);

/* Adds an event whose only other field is `message`. */
void journal_note(struct journal *journal, const char *name, const char *message);

/* Adds an "error" event with the problem and its cure. The exit report repeats such events. */
void journal_error(struct journal *journal, const struct error *err);

/* Writes what was added. The supervisor calls it each time before its loop waits. */
void journal_flush(struct journal *journal);
void journal_close(struct journal *journal);
