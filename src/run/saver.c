#include "run/saver.h"

#include <unistd.h>

#include "base/clock.h"
#include "base/os.h"
#include "base/path.h"
#include "base/text.h"
#include "plan/plan_order.h"
#include "plan/saves_process.h"
#include "policy/limits.h"
#include "report/findings.h"

/* From the start of the save. */
#define LAUNCH_WAIT_MS 50
/* At least, however long the git directory took. */
#define WORKTREE_WAIT_MS 20
/* After this long, connections go ahead rather than time out. */
#define HOLD_MS 20000
#define NOTICE_MS 2000

struct saver {
	const struct project *project;
	const struct plan *plan;
	bool waits;
	struct saves_process reader; /* the one that saves, and then the one that records the end */
	int start_time; /* a file that the first has mapped, for when the command starts */
	int done;	/* the last save_stage */
	bool is_saved, is_ending, is_finished;
	char *missed; /* a file that the command removed before the save got there */
	struct error problem;
	int64_t began_ms;
};

static int start(struct saver *saver, const struct policy *policy, struct error *err)
{
	AUTO_STRV struct strv fields = { 0 }, live = { 0 };

	if (saver->start_time < 0 || ftruncate(saver->start_time, sizeof(int64_t)) < 0)
		return error_errno(err, "cannot make a scratch file");
	state_list_live(&live, saver->project->state.dir);
	plan_add_to_order(&fields, saver->plan);
	order_add(&fields, saver->project->options->command[0]);
	order_add_list(&fields, &live);
	order_add_number(&fields, (int64_t)limits_undo_keep(&policy->settings));
	order_add_number(&fields, (int64_t)limits_undo_size(&policy->settings));
	return saves_process_start(&saver->reader, CHECKOUT_SAVE, &fields, saver->start_time, err);
}

struct saver *saver_start(const struct project *project, const struct policy *policy,
			  const struct plan *plan)
{
	/* A process has one run, and ends with it. */
	static struct saver saver;

	if (!limits_undo_keep(&policy->settings))
		return NULL;
	saver = (struct saver){
		.project = project,
		.plan = plan,
		.waits = settings_is(&policy->settings, KEY_UNDO_WAIT, "yes"),
		.reader = { .repo = &project->repo,
			    .state = &project->state,
			    .presets = &project->presets },
		.start_time = os_anonymous_file(),
		.began_ms = clock_now_ms(),
	};
	if (start(&saver, policy, &saver.problem) < 0)
		saver.done = SAVE_OVER;
	return &saver;
}

static bool has_done(struct saver *saver, enum save_stage stage, int64_t wait_ms)
{
	struct confined *process = &saver->reader.process;
	int64_t until_ms = clock_now_ms() + wait_ms;

	while (saver->done < (int)stage) {
		int64_t left_ms = until_ms - clock_now_ms();
		int result =
			confined_await(process, left_ms > 0 ? (int)left_ms : 0, &saver->problem);

		if (result == JOB_PENDING)
			return false;
		saver->done = result == saver->done + 1 ? result : SAVE_OVER;
		saver->is_saved |= saver->done == SAVE_RECORDED;
		if (saver->done == SAVE_OVER) {
			saver->missed = xstrdup(*strv_items(process->answer.lists));
			saves_process_close(&saver->reader);
		}
	}
	return true;
}

static void wait_for(struct saver *saver, enum save_stage stage, const char *what)
{
	if (!has_done(saver, stage, NOTICE_MS) && !saver->project->options->quiet)
		notice("%s; later runs save only what has changed", what);
	while (!has_done(saver, stage, NOTICE_MS))
		continue;
}

static char *describe_failure(const struct saver *saver)
{
	const struct error *problem = &saver->problem;

	return xasprintf("this run cannot be undone: %s; %s",
			 *problem->text ? problem->text
					: "the process that saves it gave a wrong answer",
			 *problem->hint ? problem->hint : "to do without, set [undo] keep = 0");
}

void saver_await(struct saver *saver)
{
	if (!saver)
		return;
	wait_for(saver, SAVE_GIT_DIR, "saving the git directory, for undo");
	if (saver->waits)
		wait_for(saver, SAVE_WORKTREE, "saving the worktree, for undo");
	int64_t left_ms = saver->began_ms + LAUNCH_WAIT_MS - clock_now_ms();
	if (!has_done(saver, SAVE_WORKTREE,
		      left_ms > WORKTREE_WAIT_MS ? left_ms : WORKTREE_WAIT_MS)) {
		int64_t started_ns = os_file_clock_ns();

		fd_write_all(saver->start_time, &started_ns, sizeof(started_ns));
	}
	fd_close(&saver->start_time);
	/* The exit report says it again, since a full-screen agent soon covers this. */
	if (saver->done == SAVE_OVER && !saver->is_saved) {
		AUTO_FREE char *message = describe_failure(saver);

		notice("warning: %s", message);
	}
}

bool saver_is_busy(struct saver *saver)
{
	if (!saver)
		return false;
	/* Once it is over the reader can go, and its memory with it. */
	has_done(saver, SAVE_OVER, 0);
	return saver->done < SAVE_WORKTREE && clock_now_ms() < saver->began_ms + HOLD_MS;
}

void saver_prepare_end(struct saver *saver)
{
	AUTO_STRV struct strv fields = { 0 };

	if (!saver || saver->is_ending || !has_done(saver, SAVE_OVER, 0) || !saver->is_saved)
		return;
	order_add(&fields, saver->plan->run_id);
	saver->reader.runs_git = true;
	saver->is_ending = saves_process_start(&saver->reader, CHECKOUT_OPEN_END, &fields, -1,
					       &saver->problem) == 0;
}

static int record_end(struct saver *saver, struct journal *journal)
{
	struct confined *process = &saver->reader.process;
	AUTO_STRV struct strv order = { 0 };

	saver_prepare_end(saver);
	if (!saver->is_ending || saves_process_await(&saver->reader, -1, &saver->problem) < 0)
		return -1;
	process->serve = findings_serve;
	process->context = journal;
	order_add(&order, saver->missed);
	order_add_number(&order, saver->project->options->quiet);
	return confined_ask(process, CHECKOUT_RECORD_END, &order, &saver->problem);
}

void saver_finish(struct saver *saver, struct journal *journal)
{
	if (!saver)
		return;
	const struct plan *plan = saver->plan;

	saver->is_finished = true;
	wait_for(saver, SAVE_OVER, "finishing the save for undo");
	AUTO_FREE char *failure = saver->is_saved ? NULL : describe_failure(saver);
	if (failure)
		findings_log(journal, plan->root, "%s", failure);
	/* If the user has moved the checkout, the guard has said so. */
	else if (file_is_dir(plan->root) && record_end(saver, journal) < 0)
		findings_log(journal, plan->root,
			     "cannot tell whether work was lost: %s; to look: projbox changes %s",
			     saver->problem.text, plan->run_id);
	saves_process_close(&saver->reader);
}

void saver_cancel(struct saver *saver)
{
	if (!saver || saver->is_finished)
		return;
	AUTO_FREE char *dir = path_join(saver->project->state.dir, STORE_DIR "/saves");
	AUTO_FREE char *ending = xasprintf("-%s.json", saver->plan->run_id);
	AUTO_STRV struct strv records = { 0 };

	confined_kill(&saver->reader.process);
	dir_list(&records, dir);
	STRV_EACH(record, &records)
		if (text_ends(record, ending))
			unlink(record);
}
