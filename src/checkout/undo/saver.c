/* The reader that saves a run: it decides when a checkpoint is due, and whose changes it has. */

#include <time.h>

#include "checkout/parent.h"
#include "checkout/undo/recorder.h"
#include "plan/plan_order.h"

/* A timed checkpoint comes this long after a change, and no sooner than the gap after the last. */
#define SETTLE_MS 200
#define MIN_GAP_MS 500
/* Gaps are at least this many times what a look costs: while the tree changes, and when it is idle.
 */
#define BUSY_FACTOR 10
#define IDLE_FACTOR 2000
#define IDLE_GAP_MS 2000
#define WATCHED_IDLE_GAP_MS 60000
/* With more checkpoints than thinning can bring below this, hooks too must keep a gap. */
#define MANY_CHECKPOINTS 1000
/* For the sandbox to die and the guard to put git's config back, once the supervisor is killed. */
#define KILLED_WAIT_MS 100

struct saver {
	struct recorder recorder;
	bool has_hooks, is_paused;
	size_t open_calls;
	char *call;	 /* the latest of those */
	int carried;	 /* the author of changes that a checkpoint missed, or -1 */
	bool is_noticed; /* the watch has seen a change */
	int64_t due_ms, earliest_ms, gap_ms, survey_ms;
	struct error problem; /* of the last checkpoint that failed */
};

static int64_t larger(int64_t a, int64_t b)
{
	return a > b ? a : b;
}

static int64_t processor_ms(void)
{
	return (int64_t)clock() / (CLOCKS_PER_SEC / 1000);
}

/* Where nothing is watched, looks are frequent after a change, and grow rare. */
static void schedule(struct saver *saver, bool is_active, int64_t cost_ms)
{
	int64_t count = (int64_t)saver->recorder.save.checkpoint_count, now_ms = clock_now_ms();
	int64_t least_ms = larger(larger(MIN_GAP_MS, BUSY_FACTOR * cost_ms),
				  count > MANY_CHECKPOINTS ? count : 0);
	bool is_watched = saver->recorder.saving.watch.events >= 0;
	int64_t most_ms = larger(is_watched ? WATCHED_IDLE_GAP_MS : IDLE_GAP_MS,
				 IDLE_FACTOR * saver->survey_ms);

	saver->gap_ms = is_active ? least_ms : 2 * saver->gap_ms;
	if (is_watched || saver->gap_ms > most_ms)
		saver->gap_ms = larger(most_ms, least_ms);
	saver->is_noticed = false;
	saver->earliest_ms = now_ms + least_ms;
	saver->due_ms = now_ms + saver->gap_ms;
}

static enum author author_now(const struct saver *saver, enum checkpoint_kind kind)
{
	if (kind == CHECKPOINT_AFTER_TOOL || (saver->open_calls && !saver->is_paused))
		return AUTHOR_AGENT;
	return saver->has_hooks || saver->is_paused ? AUTHOR_USER : AUTHOR_UNKNOWN;
}

/* Without a `call`, the checkpoint names the one that is open. */
static int take(struct saver *saver, enum checkpoint_kind kind, const char *call, bool is_thorough)
{
	struct recorder *recorder = &saver->recorder;
	struct checkpoint next = { .kind = kind,
				   .author = author_now(saver, kind),
				   .call = (char *)call };
	bool is_hook = kind == CHECKPOINT_BEFORE_TOOL || kind == CHECKPOINT_AFTER_TOOL;

	if (kind != CHECKPOINT_END)
		tree_watch_begin(&recorder->saving.watch, &recorder->last);
	int64_t began_ms = processor_ms();
	if (!call && next.author == AUTHOR_AGENT)
		next.call = saver->call;
	if (saver->carried >= 0 && saver->carried != (int)next.author)
		next.author = AUTHOR_UNKNOWN;
	saver->carried = (int)next.author;
	if (is_hook && recorder->save.checkpoint_count > MANY_CHECKPOINTS &&
	    clock_now_ms() < saver->earliest_ms)
		return 0;
	int result = recorder_add(recorder, next, is_thorough, &saver->problem);
	int64_t cost_ms = processor_ms() - began_ms;
	if (result >= 0)
		saver->carried = -1;
	if (result == 0 && (is_thorough || recorder->saving.watch.events < 0))
		saver->survey_ms = cost_ms;
	schedule(saver, result > 0 || is_hook, cost_ms);
	return result;
}

/* An agent calls its first hook before it does anything, so what came earlier was the user's. */
static void note_hooks(struct saver *saver)
{
	struct save *save = &saver->recorder.save;

	for (size_t i = 1; !saver->has_hooks && i < save->checkpoint_count; i++)
		save->checkpoints[i].author = AUTHOR_USER;
	saver->has_hooks = true;
}

static void take_mark(struct saver *saver, enum save_mark mark, const char *call)
{
	struct recorder *recorder = &saver->recorder;
	struct save *save = &recorder->save;

	if (mark == MARK_BEFORE_TOOL || mark == MARK_TURN)
		note_hooks(saver);
	if (mark == MARK_BEFORE_TOOL) {
		take(saver, CHECKPOINT_BEFORE_TOOL, call, false);
		mem_replace(&saver->call, xstrdup(call));
		saver->open_calls++;
	} else if (mark == MARK_AFTER_TOOL) {
		take(saver, CHECKPOINT_AFTER_TOOL, call, false);
		saver->open_calls -= saver->open_calls > 0;
	} else if (mark == MARK_TURN) {
		/* A call that was refused or interrupted has no hook after it. */
		take(saver, saver->open_calls ? CHECKPOINT_AFTER_TOOL : CHECKPOINT_BEFORE_TOOL,
		     NULL, false);
		saver->open_calls = 0;
		struct checkpoint *newest = save_newest(save);
		if (!newest->ends_turn && (newest->ends_turn = newest->number > 0))
			save_write(save, &recorder->undo, &saver->problem);
	} else {
		take(saver, CHECKPOINT_TIMED, NULL, true);
		saver->is_paused = mark == MARK_PAUSE || (saver->is_paused && mark != MARK_RESUME);
	}
}

/* Returns at the end of the run, and whether the supervisor is still there. */
static bool follow(struct saver *saver)
{
	for (;; recorder_tidy(&saver->recorder)) {
		AUTO_MESSAGE struct message message = { 0 };
		int events = saver->is_noticed ? -1 : saver->recorder.saving.watch.events;
		int64_t left_ms = saver->due_ms - clock_now_ms();

		if (left_ms <= 0) {
			take(saver, CHECKPOINT_TIMED, NULL, !saver->is_noticed);
			continue;
		}
		int found = parent_await(&message, events, (int)left_ms);
		if (found < 0)
			return false;
		if (!found && events >= 0 && clock_now_ms() < saver->due_ms) {
			saver->is_noticed = true;
			saver->due_ms = larger(clock_now_ms() + SETTLE_MS, saver->earliest_ms);
		} else if (found) {
			struct order order = { .next = message.texts };
			enum save_mark mark = (enum save_mark)order_number(&order);

			if (mark == MARK_END)
				return true;
			take_mark(saver, mark, order_optional(&order));
			parent_send_done(SAVE_MARKED, NULL);
		}
	}
}

static void report_omissions(const struct saver *saver, const struct snapshot *snapshot)
{
	const char *large = NULL;
	size_t count = 0;

	SNAPSHOT_EACH(entry, snapshot)
		if (entry->omission == OMIT_OVER_SIZE && entry->role != ROLE_IGNORED && !count++)
			large = entry->path;
	if (large)
		parent_report(saver->recorder.undo.root,
			      "%zu file%s, such as %s, did not fit into the save for undo; raise "
			      "[undo] size",
			      count, count == 1 ? "" : "s", large);
}

int do_save(struct order *order, struct error *err)
{
	static struct saver saver = { .carried = -1 };
	static struct plan plan;
	struct recorder *recorder = &saver.recorder;

	if (undo_open(&recorder->undo, order, err) < 0)
		return -1;
	plan_from_order(&plan, order);
	recorder->trim.run = recorder->save.run = plan.run_id;
	recorder->save.command = order_text(order);
	recorder->saving.plan = &plan;
	recorder->saving.alone = order_number(order);
	recorder->trim.keep = (size_t)order_number(order);
	recorder->trim.size = recorder->saving.size = (uint64_t)order_number(order);
	tree_watch_init(&recorder->saving.watch, &recorder->undo, (size_t)order_number(order));
	bool is_quiet = order_number(order);
	if (recorder_begin(recorder, err) < 0)
		return -1;
	/* Until one has been timed, a look is taken to cost what it does on a slow disk. */
	saver.survey_ms = (int64_t)recorder->last.len / 500;
	saver.gap_ms = MIN_GAP_MS;
	saver.due_ms = clock_now_ms() + SETTLE_MS;
	if (!follow(&saver))
		uv_sleep(KILLED_WAIT_MS);
	struct error missed = saver.problem;
	if (take(&saver, CHECKPOINT_END, NULL, true) < 0) {
		*err = saver.problem;
		return -1;
	}
	recorder_tidy(recorder);
	if (*missed.text)
		parent_report(recorder->undo.root,
			      "a checkpoint failed: %s; for the others: projbox changes --list",
			      missed.text);
	if (!is_quiet)
		report_omissions(&saver, &recorder->last);
	return recorder->save.changed ? SAVE_ENDED_CHANGED : SAVE_ENDED;
}
