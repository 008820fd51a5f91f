#pragma once

/* The rules in force during a run: they follow the policy files and LaunchDarkly. */

#include "launchdarkly/flags.h"
#include "plan/plan.h"

#define LIVE_MAX_FILES 8

struct live_policy {
	uv_loop_t *loop;
	struct project *project;
	const struct plan *plan;
	struct journal *journal;
	void (*changed)(void *context); /* the rules changed; the old ones last for the call */
	void *context;

	struct policy *policy;
	struct policy *launched; /* the first one, which lasts */
	struct judge judge;
	struct flags *flags;
	struct error problem; /* what is wrong with a policy file just now; empty if nothing */
	struct strv files;
	uint64_t loaded[LIVE_MAX_FILES], seen[LIVE_MAX_FILES]; /* their stamps */
	uint64_t rested_ns;	 /* from when the repository's file alone may cause a reload */
	uint64_t retry_ns;	 /* when failed saves are next tried */
	struct settings unsaved; /* restrictions that hold, and have yet to reach the approval */
	bool was_over_bound;	 /* an edit brought restrictions that could not be kept */
	struct strv granted;	 /* the lines that live_grants_apply() has seen */
	struct buf remarks;	 /* lines for the next client of the control socket */
	uv_poll_t control;
};

/* Loads the policy, when `project` is set. It may be called again, until live_policy_start(). */
int live_policy_load(struct live_policy *live, struct error *err);

/*
 * Set the first six members first. It waits for LaunchDarkly, and then takes requests on `control`.
 */
int live_policy_start(struct live_policy *live, int control, struct error *err);

/*
 * The step of live_policy_start() that starts LaunchDarkly, if configured. `journal` may be NULL.
 */
int live_policy_start_flags(struct live_policy *live, struct error *err);

/*
 * Loads the policy again, if a file has changed and has since been left alone for a moment, and
 * tries again to save what could not be saved. Returns whether a file had changed.
 */
bool live_policy_tick(struct live_policy *live);

/* Loads it again without waiting, if a file has changed. */
void live_policy_catch_up(struct live_policy *live);

/* At the end of a run: catches up, saves, and logs an error for what the next run will lack. */
void live_policy_finish(struct live_policy *live);

/*
 * Answers one of these in JSON, or returns NULL. INODE is what the asker finds at PATH inside.
 *
 *   policy                   host HOST:PORT    request METHOD HOST:PORT PATH
 *   read|write [INODE] PATH  variable NAME     push REF [REMOTE]
 */
json_t *live_policy_answer(struct live_policy *live, const char *question);

void live_policy_stop(struct live_policy *live);
