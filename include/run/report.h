#pragma once

/* Collects refusals and findings, and prints them at exit, when the terminal is free again. */

#include "base/journal.h"
#include "policy/config/presets.h"

struct report {
	struct journal *journal;
	json_t *refusals; /* "host:port" and the like, to its count, rule and remedy */
	size_t uncounted; /* refusals beyond what is remembered */
	int skipped_port; /* the last one that could not be published, or 0 */
	struct strv findings;
	const struct preset *agent; /* or NULL */
	struct strv background;	    /* those of its `background` hosts that were refused */
};

/* From here on, refusals that reach the journal are counted. */
void report_init(struct report *report, struct journal *journal, const struct preset *agent);

/* Adds a line about a file, with the command to act on it, and logs it. Repeats are dropped. */
void report_finding(struct report *report, const char *path, const char *format, ...) PRINTF(3);

/* Prints nothing if there is nothing to say. `quiet` leaves out the refusals. */
void report_print(const struct report *report, bool quiet);
