#pragma once

/* What a reader or a writer that needs the saves or git may reach, and the handle on it. */

#include "policy/config/presets.h"
#include "policy/config/state.h"
#include "repo/confined.h"

struct saves_process {
	/* Set these first. They must outlive it. */
	const struct repo *repo;
	const struct state *state;
	const struct presets *presets; /* NULL if it scans nothing */
	bool is_writer, runs_git, needs_libgit2;
	struct strv readable, writable; /* more that it may reach; closing it frees these */

	struct confined process;
	struct strv alternates; /* object directories outside the checkout that it may read */
	bool has_alternates;
	enum checkout_order first;
	struct strv fields;
	int fd;
};

#define AUTO_SAVES_PROCESS AUTO(saves_process_close)

/* Starts it and sends its first order, without waiting. `fd`, if not -1, stays the caller's. */
int saves_process_start(struct saves_process *saves, enum checkout_order first,
			const struct strv *fields, int fd, struct error *err);

/* confined_await(), but a process that needs alternates is started anew with them. */
int saves_process_await(struct saves_process *saves, int timeout_ms, struct error *err);

/* Adds what an undo's writer needs for checkout/guard/leftovers.h. A run's needs the same. */
void saves_process_add_leftovers(struct strv *order, const struct repo *repo,
				 const struct presets *presets);

/* Accepts one that was never started. */
void saves_process_close(struct saves_process *saves);

/* Has a reader send a finding for each loss of a run. Set `serve` too; it closes the process. */
int saves_process_report_end(struct saves_process *saves, const char *run, struct error *err);
