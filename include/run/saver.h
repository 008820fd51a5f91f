#pragma once

/*
 * A run's checkpoints. A reader makes the first while the sandbox is set up, stays for the run, and
 * records its end even if projbox is killed. A save that cannot be made is a warning. Every
 * function that takes a saver accepts NULL.
 */

#include "base/journal.h"
#include "base/json.h"
#include "run/rundir.h"
#include "sandbox/sandbox.h"

struct saver;

/* Returns NULL if undo is off. */
struct saver *saver_start(const struct project *project, const struct policy *policy,
			  const struct plan *plan, const struct rundir *dir);

/* Call it just before the command starts. An agent does not wait for all: its connections do. */
void saver_await(struct saver *saver, uv_loop_t *loop, struct sandbox *sandbox);

/* Whether the command's connections must still wait. */
bool saver_is_busy(struct saver *saver);

/* Returns whether saver_ask() has the sandbox stopped, or had a moment ago. */
bool saver_tick(struct saver *saver);

/* While the sandbox is stopped, what changes is the user's. Each call waits for a checkpoint. */
void saver_pause(struct saver *saver, bool is_paused);

/* Answers a question of inside/checkpoint_shim.c, or returns NULL for any other. */
json_t *saver_answer(struct saver *saver, const char *question);

/* After the guards' last check: records the end, and logs what the user must hear. */
void saver_finish(struct saver *saver, struct journal *journal);

/* After that: whether the save shows that the run has changed nothing in its own checkout. */
bool saver_saw_no_change(const struct saver *saver);

/* For a launch that failed. */
void saver_cancel(struct saver *saver);

/*
 * For another projbox: has a live run make a checkpoint. With `pauses`, its sandbox then stays
 * stopped until the descriptor that this returns is closed. A suspended run is not asked.
 */
int saver_ask(const char *run_dir, bool pauses, struct error *err);
