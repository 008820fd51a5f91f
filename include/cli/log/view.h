#pragma once

/* Turns a log's events into what `projbox log` prints. */

#include <stdio.h>

#include "base/json.h"

/* Set the first four members and zero the rest. */
struct log_view {
	FILE *out;
	bool json, denied_only, colour;
	bool labelled;	/* each line names its run; it may be turned on at any time */
	json_t *labels; /* each run that has started, to its label */
	json_t *folds;	/* the traffic since the last event of any other kind, by what it repeats */
	char *heading;	/* the run and day that were last announced */
};

/* Anything but an object with an `event` is passed over. */
void log_view_add(struct log_view *view, json_t *event);

/* Prints the traffic that has not been seen yet, and holds repeats of the rest back. */
void log_view_show_new(struct log_view *view);

/* Prints everything that is held back. */
void log_view_flush(struct log_view *view);
