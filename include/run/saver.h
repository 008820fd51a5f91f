#pragma once

/*
 * A run's save. A reader makes it while the sandbox is set up, and finishes it even if projbox is
 * killed. A save that cannot be made is a warning. Every function accepts NULL.
 */

#include "base/journal.h"
#include "plan/plan.h"

struct saver;

/* Returns NULL if undo is off. */
struct saver *saver_start(const struct project *project, const struct policy *policy,
			  const struct plan *plan);

/* Call it just before the command starts. Waits for the git directory, and briefly for the rest. */
void saver_await(struct saver *saver);

/* Whether the command's connections must still wait. */
bool saver_is_busy(struct saver *saver);

/* Once the sandbox is gone: has the save loaded, while the guards make their last check. */
void saver_prepare_end(struct saver *saver);

/* After that check: records how the run left the checkout, and logs what the user must hear. */
void saver_finish(struct saver *saver, struct journal *journal);

/* For a launch that failed. */
void saver_cancel(struct saver *saver);
