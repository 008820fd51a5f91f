#pragma once

/* Turns Seatbelt's denials in the macOS system log into "seatbelt" events. */

#include "base/json.h"
#include "base/strv.h"

/* `logs` has the paths of runs' logs, oldest first. */

/* Appends the command that prints every run's denials since a log began, or with NULL new ones. */
void log_seatbelt_command(struct strv *argv, const char *log);

/*
 * Returns a new event for a line of its output. It is NULL for anything but a denial of these runs,
 * and for the denials that every program causes as it starts.
 */
json_t *log_seatbelt_event(const char *line, const struct strv *logs);

/* Returns a new array of the runs' denials so far. It warns if the system log is unreadable. */
json_t *log_seatbelt_past(const struct strv *logs);

/* Returns a non-blocking descriptor that streams new lines of the system log, or -1. */
int log_seatbelt_stream(void);
