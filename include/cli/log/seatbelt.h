#pragma once

/* Turns Seatbelt's denials in the macOS system log into "seatbelt" events. */

#include "base/json.h"
#include "base/strv.h"

/* `logs` has the paths of runs' logs, oldest first. */

/* Returns a new event for a line of the system log, or NULL if it is no denial of these runs. */
json_t *log_seatbelt_event(const char *line, const struct strv *logs);

/* Returns a new array of the runs' denials so far. It warns if the system log is unreadable. */
json_t *log_seatbelt_past(const struct strv *logs);

/* Returns a non-blocking descriptor that streams new lines of the system log, or -1. */
int log_seatbelt_stream(void);
