#pragma once

/*
 * What a live run shows to other projbox processes, in a file of its directory. A file, unlike a
 * question on the control socket, can be read while the run is suspended.
 */

#include "report/refusals.h"
#include "run/ports.h"
#include "run/rundir.h"

struct status {
	char *path;
	json_t *facts;
	bool is_saved;
};

void status_init(struct status *status, const struct project *project, const struct plan *plan);

/* Saves the file if anything has changed. A failure is tried again at the next call. */
void status_update(struct status *status, const struct monitor *monitor, const struct ports *ports,
		   const struct refusals *refusals);

/* Appends an object, with the fields in docs/commands.md, for each live run of one repository. */
void status_list(json_t *runs, const char *state_dir);
