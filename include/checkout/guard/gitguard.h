#pragma once
/*
 * Keeps what the agent leaves in a checkout from acting outside the sandbox: git's hooks and
 * config where the kernel cannot lock them, and hard links. During the run it is a process of its
 * own, so that it waits for nothing that the supervisor does, and outlives a kill of it.
 */

#include "base/journal.h"
#include "sandbox/sandbox.h"

struct gitguard;

/*
 * Separates hard links, notes what the checkouts hold, and starts the guard's process. It forks,
 * so the caller must have no threads yet. Call it before the command starts. All arguments must
 * outlive the guard, but for the policy. The process keeps `run_lock` open.
 */
struct gitguard *gitguard_start(const struct project *project, const struct policy *policy,
				const struct plan *plan, struct sandbox *sandbox,
				struct journal *journal, int run_lock, struct error *err);

/* Logs the findings that are new. If the guard's process has died, it ends the run. */
void gitguard_tick(struct gitguard *guard);

/* Checks everything now, while the sandbox is stopped. */
void gitguard_check(struct gitguard *guard);

/* Once the sandbox is gone: stops the guard's process, checks everything, and appends
 * the lines for the report. */
void gitguard_finish(struct gitguard *guard, struct strv *messages);

/* Whether the guard ended the run, or would have. */
bool gitguard_ended_run(const struct gitguard *guard);

/* Where a path of the plan is now, if the user moved the checkout. The caller frees it. */
char *gitguard_locate(const struct gitguard *guard, const char *path);

/* Accepts NULL. */
void gitguard_release(struct gitguard *guard);
