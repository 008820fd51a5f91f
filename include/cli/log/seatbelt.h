#pragma once

/* Seatbelt's denials as "seatbelt" events. Only macOS has any. */

#include "base/json.h"
#include "base/strv.h"

/* `logs` has the paths of runs' logs, oldest first. */

/* A new event for a line of the system's log, or NULL if it is no denial of one of the runs. */
json_t *log_seatbelt_event(const char *line, const struct strv *logs);

/* A new array of the runs' denials so far. It says so on stderr if the system withholds them. */
json_t *log_seatbelt_past(const struct strv *logs);

/* A non-blocking descriptor that gives the lines to come, or -1. */
int log_seatbelt_stream(void);
