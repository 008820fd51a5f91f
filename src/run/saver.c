#include "run/saver.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/dirwatch.h"
#include "base/os.h"
#include "base/path.h"
#include "base/text.h"
#include "plan/plan_order.h"
#include "plan/saves_process.h"
#include "policy/limits.h"
#include "report/findings.h"
#include "run/terminal.h"
#include "wire/control.h"

#define SOCKET_NAME "projbox-saves"
/* An agent's start waits this long for the worktree. */
#define AGENT_WAIT_MS 20
#define NOTICE_MS 2000
#define INTERRUPT_POLL_MS 100
#define ASK_TIMEOUT_MS 60000
/* News that the command has stopped may come after it has been continued. */
#define STOP_NEWS_MS 300
/* Hooks beyond these wait, so that the reader's queue cannot fill. */
#define MAX_OPEN_MARKS 32
/* The proxy stands still while a hook is answered, so the wait is in small parts. */
#define HOOK_WAIT_MS 5
#define SHARE_OF_WATCHES 4

struct saver {
	const struct project *project;
	const struct plan *plan;
	struct sandbox *sandbox;
	bool waits;
	struct saves_process reader;
	int stage; /* the last enum save_stage */
	int64_t marks, marks_done;
	bool has_failed, is_finished;
	struct error problem;

	int listener, client; /* for saver_ask(); a client that stays has the sandbox stopped */
	uv_poll_t poll;
	int64_t stopped_until_ms;
};

struct saver *saver_start(const struct project *project, const struct policy *policy,
			  const struct plan *plan, const struct rundir *dir)
{
	/* A process has one run, and ends with it. */
	static struct saver saver;
	AUTO_STRV struct strv fields = { 0 }, live = { 0 };

	if (!limits_undo_keep(&policy->settings))
		return NULL;
	saver = (struct saver){
		.project = project,
		.plan = plan->clone ? plan->of_copy : plan,
		.waits = !project->agent || settings_is(&policy->settings, KEY_UNDO_WAIT, "yes"),
		.reader = { .repo = project->work,
			    .state = project->store,
			    .presets = &project->presets },
		.listener = rundir_socket(dir->lock, SOCKET_NAME, true),
		.client = -1,
	};
	state_list_live(&live, project->state.dir);
	plan_add_to_order(&fields, saver.plan);
	order_add(&fields, project->options->command[0]);
	order_add_number(&fields, plan->clone || live.len <= 1);
	order_add_number(&fields, (int64_t)limits_undo_keep(&policy->settings));
	order_add_number(&fields, (int64_t)limits_undo_size(&policy->settings));
	order_add_number(&fields, (int64_t)(dirwatch_limit() / SHARE_OF_WATCHES));
	order_add_number(&fields, project->options->quiet);
	saver.has_failed =
		saves_process_start(&saver.reader, CHECKOUT_SAVE, &fields, -1, &saver.problem) < 0;
	return &saver;
}

/* Whether the reader has reached a stage and answered so many marks, or never will. */
static bool has_done(struct saver *saver, enum save_stage stage, int64_t marks, int64_t wait_ms)
{
	int64_t until_ms = clock_now_ms() + wait_ms;

	while (!saver->has_failed && (saver->stage < (int)stage || saver->marks_done < marks)) {
		int64_t left_ms = until_ms - clock_now_ms();
		int result = confined_await(&saver->reader.process, left_ms > 0 ? (int)left_ms : 0,
					    &saver->problem);

		if (result == JOB_PENDING)
			return false;
		if (saver->stage < SAVE_RECORDED)
			saver->has_failed = result != saver->stage + 1;
		else
			saver->has_failed =
				result < SAVE_MARKED || ++saver->marks_done > saver->marks;
		if (saver->has_failed)
			saves_process_close(&saver->reader);
		else
			saver->stage = result;
	}
	return true;
}

/* Returns false if the user ends the wait. A Ctrl-C before the notice was meant for the agent. */
static bool wait_for(struct saver *saver, enum save_stage stage, const char *what)
{
	if (has_done(saver, stage, saver->marks, NOTICE_MS))
		return true;
	unsigned interrupts = terminal_count_interrupts();
	if (!saver->project->options->quiet)
		notice("%s, for undo; later saves take only what has changed; Ctrl-C stops it",
		       what);
	while (!has_done(saver, stage, saver->marks, INTERRUPT_POLL_MS))
		if (terminal_count_interrupts() != interrupts)
			return false;
	return true;
}

static void mark(struct saver *saver, enum save_mark which, const char *text)
{
	AUTO_STRV struct strv order = { 0 };

	order_add_number(&order, which);
	order_add(&order, text);
	saver->marks++;
	if (!saver->has_failed)
		confined_send(&saver->reader.process, CHECKOUT_SAVE, &order, -1);
}

static const char *problem_text(const struct saver *saver)
{
	return *saver->problem.text ? saver->problem.text
				    : "the process that saves it gave a wrong answer";
}

static char *describe_failure(const struct saver *saver)
{
	return xasprintf("this run cannot be undone: %s; %s", problem_text(saver),
			 *saver->problem.hint ? saver->problem.hint
					      : "to do without, set [undo] keep = 0");
}

void saver_pause(struct saver *saver, bool is_paused)
{
	if (!saver)
		return;
	mark(saver, is_paused ? MARK_PAUSE : MARK_RESUME, NULL);
	has_done(saver, SAVE_RECORDED, saver->marks, ASK_TIMEOUT_MS);
}

/* A run that is stopped already is not stopped twice, so a second undo is turned away. */
static void on_asked(uv_poll_t *handle, int status, int events)
{
	struct saver *saver = handle->data;
	AUTO_CLOSE int client = os_accept(saver->listener);
	char pauses = false;

	(void)status;
	(void)events;
	if (client < 0 ||
	    poll(&(struct pollfd){ .fd = client, .events = POLLIN }, 1, NOTICE_MS) != 1 ||
	    read(client, &pauses, 1) != 1 || (pauses && saver->client >= 0))
		return;
	if (pauses) {
		saver->client = fcntl(client, F_DUPFD_CLOEXEC, 0);
		sandbox_signal_all(saver->sandbox, SIGSTOP);
		saver_pause(saver, true);
	} else if (saver->marks - saver->marks_done < 2 * MAX_OPEN_MARKS) {
		mark(saver, MARK_NOW, NULL);
		has_done(saver, SAVE_RECORDED, saver->marks, NOTICE_MS);
	}
	fd_write_all(client, &pauses, 1);
}

int saver_ask(const char *run_dir, bool pauses, struct error *err)
{
	int dir = os_open_exact(run_dir, O_RDONLY | O_DIRECTORY);
	char byte = (char)pauses;

	if (dir >= 0 && rundir_is_suspended(run_dir))
		return dir;
	int fd = rundir_socket(dir, SOCKET_NAME, false);
	fd_close(&dir);
	if (fd >= 0 && fd_write_all(fd, &byte, 1) == 0 &&
	    poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, ASK_TIMEOUT_MS) == 1 &&
	    read(fd, &byte, 1) == 1)
		return fd;
	fd_close(&fd);
	error_set(err, "the live run %s made no checkpoint", path_base(run_dir));
	return error_hint(err, "try again, or end it first; to find it: projbox runs");
}

void saver_await(struct saver *saver, uv_loop_t *loop, struct sandbox *sandbox)
{
	if (!saver)
		return;
	wait_for(saver, saver->waits ? SAVE_WORKTREE : SAVE_GIT_DIR, "saving the checkout");
	has_done(saver, SAVE_WORKTREE, 0, AGENT_WAIT_MS);
	saver->sandbox = sandbox;
	saver->poll.data = saver;
	if (saver->listener >= 0 && uv_poll_init(loop, &saver->poll, saver->listener) == 0)
		uv_poll_start(&saver->poll, UV_READABLE, on_asked);
	/* The exit report says it again, since a full-screen agent soon covers this. */
	if (saver->has_failed && saver->stage < SAVE_RECORDED) {
		AUTO_FREE char *message = describe_failure(saver);

		notice("warning: %s", message);
	}
}

bool saver_is_busy(struct saver *saver)
{
	return saver && !has_done(saver, SAVE_WORKTREE, 0, 0);
}

bool saver_tick(struct saver *saver)
{
	if (!saver)
		return false;
	/* This also serves the reader's requests. */
	has_done(saver, SAVE_ENDED, 0, 0);
	if (saver->client >= 0 &&
	    poll(&(struct pollfd){ .fd = saver->client, .events = POLLIN }, 1, 0) == 1) {
		fd_close(&saver->client);
		saver_pause(saver, false);
		sandbox_signal_all(saver->sandbox, SIGCONT);
		saver->stopped_until_ms = clock_now_ms() + STOP_NEWS_MS;
	}
	return saver->client >= 0 || clock_now_ms() < saver->stopped_until_ms;
}

/* The worker blocks while it asks, so the answer is a ticket, for which the hook asks again. */
json_t *saver_answer(struct saver *saver, const char *question)
{
	const char *rest = text_after(question, CONTROL_CHECKPOINT);
	char *text = NULL;
	long long ticket = rest ? strtoll(rest, &text, 10) : 0;

	if (!rest || !saver || !saver->project->agent)
		return rest ? json_object() : NULL;
	if (!ticket && has_done(saver, SAVE_GIT_DIR, saver->marks - MAX_OPEN_MARKS, 0)) {
		const char *before = text_after(text, " before "),
			   *after = text_after(text, " after ");
		AUTO_FREE char *call = xstrndup(before	? before
						: after ? after
							: "",
						CONTROL_CALL_MAX);

		mark(saver, before ? MARK_BEFORE_TOOL : after ? MARK_AFTER_TOOL : MARK_TURN, call);
		ticket = saver->marks;
	}
	if (ticket && has_done(saver, SAVE_RECORDED, ticket, HOOK_WAIT_MS))
		return json_object();
	return json_pack("{sI}", "ticket", (json_int_t)ticket);
}

static int record_end(struct saver *saver, struct journal *journal)
{
	struct confined *process = &saver->reader.process;

	process->serve = findings_serve;
	process->context = journal;
	mark(saver, MARK_END, NULL);
	if (!wait_for(saver, SAVE_RECORDED, "saving the end of the run"))
		return error_set(&saver->problem, "the save was interrupted");
	if (saver->has_failed || saver->stage != SAVE_ENDED_CHANGED)
		return saver->has_failed ? -1 : 0;
	/* Ending the first reader takes as long as closing its watches, so it is left to the last.
	 */
	struct saves_process second = { .repo = saver->reader.repo,
					.state = saver->reader.state,
					.presets = saver->reader.presets,
					.process = { .serve = findings_serve,
						     .context = journal } };
	return saves_process_report_end(&second, saver->plan->run_id, &saver->problem);
}

void saver_finish(struct saver *saver, struct journal *journal)
{
	if (!saver)
		return;
	const struct plan *plan = saver->plan;

	saver->is_finished = true;
	/* If the user has moved the checkout, the guard has said so. */
	if (file_is_dir(plan->root) && record_end(saver, journal) < 0) {
		AUTO_FREE char *failure = describe_failure(saver);

		if (saver->stage < SAVE_RECORDED)
			findings_log(journal, plan->root, "%s", failure);
		else
			findings_log(journal, plan->root,
				     "cannot tell whether work was lost: %s; to look: projbox "
				     "changes %s",
				     problem_text(saver), plan->run_id);
	}
	saves_process_close(&saver->reader);
}

void saver_cancel(struct saver *saver)
{
	if (!saver || saver->is_finished)
		return;
	AUTO_FREE char *dir = path_join(saver->project->store->dir, STORE_DIR "/saves");
	AUTO_FREE char *live = xasprintf("%s/../live/%s", dir, saver->plan->run_id);
	AUTO_FREE char *ending = xasprintf("-%s.json", saver->plan->run_id);
	AUTO_STRV struct strv records = { 0 };

	confined_kill(&saver->reader.process);
	rmdir(live);
	dir_list(&records, dir);
	STRV_EACH(record, &records)
		if (text_ends(record, ending))
			unlink(record);
}
