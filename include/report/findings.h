#pragma once

/* What the user must hear at exit. Each is an event of the log, and is printed from that. */

#include "base/journal.h"
#include "ipc/link.h"

/* Logs a line about a file, which may be NULL. It ends with the command to act on it. */
void findings_log(struct journal *journal, const char *path, const char *format, ...) PRINTF(3);

/* The event for a JOB_FINDING, which journal_add() takes. */
json_t *findings_event(const struct journal *journal, const struct message *finding);

/* Logs a JOB_FINDING, as a confined process's `serve` whose context is the journal. */
bool findings_serve(void *journal, struct link *link, const struct message *finding);

/* Keeps the lines to print, given each event. Repeats are dropped. */
void findings_observe(struct strv *lines, const json_t *event);
void findings_print(const struct strv *lines);
