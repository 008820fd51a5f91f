#pragma once

/*
 * The supervisor's side of the run's writer, checkout/guard/writer.c, which guards git's hooks and
 * config and merges the private copies of the config. Its findings go to the journal. A run in a
 * private copy needs none, and these functions then do nothing.
 */

#include "base/journal.h"
#include "ipc/child.h"
#include "policy/judge.h"
#include "repo/confined.h"
#include "sandbox/sandbox.h"

struct run_guard {
	/* Set these first. All must outlive it. The journal is used from run_guard_watch() on. */
	const struct project *project;
	const struct plan *plan;
	const struct judge *judge;
	struct sandbox *sandbox;
	struct journal *journal;

	bool needs_new_plan; /* run_guard_watch() failed, and another launch would not */
	bool ended_run;	     /* or would have */

	struct confined writer;
	struct child keeper;
	int sent_socket;  /* the watcher's end of its link to the keeper, until the writer has it */
	int *checkouts;	  /* a descriptor of each of the plan's, which finds it after a move */
	char *hooks_path; /* the core.hooksPath that the run has from an earlier one, or NULL */
	enum checkout_order order; /* the last that was given during the run */
	bool is_busy;		   /* the answer to that has not been read */
	bool has_news;		   /* findings have come since the last order */
	bool has_last_check;	   /* from the watcher, in the place of a writer that died */
};

/* Starts the writer, and does not wait. The plan's directories must exist. */
int run_guard_start(struct run_guard *guard, struct error *err);

/*
 * After run_guard_start(), waits until git's config files are links, so that the save sees no file
 * change its kind. After run_guard_watch(), waits until the command may start.
 */
int run_guard_await(struct run_guard *guard, struct error *err);

/*
 * Waits until the config is copied and hard links are separated, and has the checkouts watched. It
 * forks the keeper, which keeps `run_lock` open, so the caller must have no threads yet.
 */
int run_guard_watch(struct run_guard *guard, int run_lock, struct error *err);

/*
 * Logs new findings, and has the copies of the config refreshed. If a process has died, it ends the
 * run.
 */
void run_guard_tick(struct run_guard *guard);

/*
 * Waits for CHECKOUT_CHECK, which checks everything while the sandbox is stopped, or for
 * CHECKOUT_CATCH_UP, which refreshes every copy of the config before it continues.
 */
void run_guard_order(struct run_guard *guard, enum checkout_order which);

/*
 * Once the sandbox is gone: checks everything, and carries the config back. The user can interrupt
 * a long wait for this or for an order, and the guard has then ended the run.
 */
void run_guard_begin_finish(struct run_guard *guard); /* does not wait, and is optional */
void run_guard_finish(struct run_guard *guard);

/* Accepts one that was never started. */
void run_guard_release(struct run_guard *guard);
