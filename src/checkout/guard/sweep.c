#include "checkout/guard/sweep.h"

#include <string.h>

#include "base/clock.h"
#include "base/dirwatch.h"
#include "base/os.h"
#include "checkout/guard/quarantine.h"

#define MS_NS ((uint64_t)1000000)

/* Also the least time that an installer has to finish a hook. */
#define PERIOD_MS 500

/* How long to pause after some work, as a multiple of the time that it took. */
#define REST_POLLING 10
#define REST_RECHECK 20
/*
 * Where all is watched a recheck rests far longer, but by its processor time. Otherwise one stall
 * of a second, on a slow disk or a loaded machine, would put off the next for 40 minutes.
 */
#define REST_RECHECK_WATCHED 2500

/* The user's editor and dev server need watches too, and so do other runs. */
#define SHARE_OF_WATCHES 8

struct sweep {
	int events;
	bool fired[1 << 16]; /* by watch number; where two share a slot, both are examined */
	bool has_events;
	size_t watches_left;
	size_t watched, polled; /* directories, in the last update */
};

static void note_event(void *context, int watch, const char *name)
{
	struct sweep *sweep = context;

	(void)name;
	sweep->has_events = true;
	if (watch == DIRWATCH_OVERFLOW)
		memset(sweep->fired, true, sizeof(sweep->fired));
	else
		sweep->fired[(size_t)watch % sizeof(sweep->fired)] = true;
}

/* The watch is set before the directory is examined, so that no change falls in between. */
static enum dir_advice advise(void *context, struct dirnode *node, const char *path,
			      bool parent_changed)
{
	struct sweep *sweep = context;
	bool had_watch = node->watch > 0;
	bool fired = had_watch && sweep->fired[(size_t)node->watch % sizeof(sweep->fired)];

	if (had_watch && !fired && !parent_changed) {
		sweep->watched++;
		return DIR_UNTOUCHED;
	}
	if (had_watch || sweep->watches_left)
		node->watch = dirwatch_add(sweep->events, path, DIRWATCH_ANY_CHANGE);
	sweep->watches_left -= !had_watch && node->watch > 0;
	sweep->watched += node->watch > 0;
	sweep->polled += node->watch <= 0;
	return fired || (!had_watch && node->watch > 0) ? DIR_TOUCHED : DIR_COMPARE;
}

/*
 * A file can change with no event in its directory, as through a mapping, or a second name. So
 * every git directory is checked now and then, and not only those where an event came from.
 */
void sweep_run(void *context)
{
	struct guard *guard = context;
	struct dirnode *tree = guard->tree;
	struct sweep sweep = { .events = -1, .polled = 1 };
	AUTO_JSON json_t *unfinished = NULL;
	uint64_t recheck_due_ns = 0;
	size_t share = 0;

	for (int rest_ms = PERIOD_MS; guard_wait(guard, -1, rest_ms);) {
		AUTO_JSON json_t *before = unfinished;
		unfinished = json_object();
		AUTO_SCAN_ACCESS struct scan_access scan = { .guard = guard,
							     .unfinished = unfinished,
							     .unfinished_before = before };
		uint64_t started_ns = uv_hrtime();

		if (sweep.events < 0 && (sweep.events = dirwatch_open()) >= 0)
			share = dirwatch_limit() / SHARE_OF_WATCHES;
		memset(sweep.fired, false, sizeof(sweep.fired));
		sweep.has_events = false;
		dirwatch_read(sweep.events, note_event, &sweep);

		rest_ms = PERIOD_MS;
		if (sweep.has_events || sweep.polled || tree->changed) {
			struct dirwalk walk = { .scan = &scan,
						.advise = advise,
						.context = &sweep };

			sweep.watches_left = share > sweep.watched ? share - sweep.watched : 0;
			sweep.watched = sweep.polled = 0;
			dirtree_update(tree, NULL, &walk);
			uint64_t spent_ms = (uv_hrtime() - started_ns) / MS_NS;
			if (!tree->changed && spent_ms * REST_POLLING > PERIOD_MS)
				rest_ms = (int)(spent_ms * REST_POLLING);
			guard->changes += tree->changed;
			repos_check(&scan, true, NULL);
		}
		if ((started_ns = uv_hrtime()) >= recheck_due_ns || json_object_size(before)) {
			uint64_t used_ns = os_thread_time_ns();

			repos_check(&scan, false, NULL);
			used_ns = os_thread_time_ns() - used_ns;
			recheck_due_ns = uv_hrtime() + (uv_hrtime() - started_ns) * REST_RECHECK +
					 (sweep.polled ? 0 : used_ns * REST_RECHECK_WATCHED);
		}
		/* The agent can make the other thread slow, and gains no tries by that. */
		if (scan.planted_in)
			quarantine_count_try(guard, scan.planted_in,
					     clock_now_ms() < guard->gitlinks_late_from_ms
						     ? PLANTING_ELSEWHERE
						     : PLANTING_AT_HAND);
	}
}
