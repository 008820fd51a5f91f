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

/* The saving of one checkout, in that repository's own store. */
struct part {
	struct saves_process reader;
	char *run_id;
	int stage; /* the last enum save_stage */
	int64_t marks_done;
	bool has_failed, is_gone;
	struct error problem;
};

#define PARTS_EACH(part, saver)                                                                    \
	for (struct part *part = (saver)->parts; part < (saver)->parts + (saver)->part_count;      \
	     part++)

struct saver {
	const struct project *project;
	struct sandbox *sandbox;
	bool waits, is_finished;
	struct part *parts; /* the run's own checkout, and then its siblings */
	size_t part_count;
	int64_t marks;

	int listener, client; /* for saver_ask(); a client that stays has the sandbox stopped */
	uv_poll_t poll;
	int64_t stopped_until_ms;
};

static void start_part(struct saver *saver, const struct repo *repo, const struct state *state,
		       const struct policy *policy, struct plan plan)
{
	const struct project *project = saver->project;
	struct part *part = &saver->parts[saver->part_count++];
	AUTO_STRV struct strv fields = { 0 }, live = { 0 };

	*part = (struct part){
		.reader = { .repo = repo, .state = state, .presets = &project->presets },
		.run_id = xstrdup(plan.run_id)
	};
	/* The worktrees of one repository share a store, in which a run has one save. */
	for (const struct part *other = saver->parts; other < part; other++)
		if (path_same(other->reader.state->dir, state->dir))
			text_random_hex(part->run_id, RUN_ID_LEN + 1);
	plan.run_id = part->run_id;
	state_list_live(&live, project->state.dir);
	if (!path_same(state->dir, project->state.dir))
		state_list_live(&live, state->dir);
	plan_add_to_order(&fields, &plan);
	order_add(&fields, project->options->command[0]);
	order_add_number(&fields, plan.clone || live.len <= 1);
	order_add_number(&fields, (int64_t)limits_undo_keep(&policy->settings));
	order_add_number(&fields, (int64_t)limits_undo_size(&policy->settings));
	order_add_number(&fields, (int64_t)(dirwatch_limit() / SHARE_OF_WATCHES /
					    (project->sibling_count + 1)));
	order_add_number(&fields, project->options->quiet);
	part->has_failed =
		(part != saver->parts && (state_create(state, &part->problem) < 0 ||
					  state_note_checkout(state, repo, &part->problem) < 0)) ||
		saves_process_start(&part->reader, CHECKOUT_SAVE, &fields, -1, &part->problem) < 0;
}

struct saver *saver_start(const struct project *project, const struct policy *policy,
			  const struct plan *plan, const struct rundir *dir)
{
	/* A process has one run, and ends with it. */
	static struct saver saver;

	if (!limits_undo_keep(&policy->settings))
		return NULL;
	saver = (struct saver){
		.project = project,
		.waits = !project->agent || settings_is(&policy->settings, KEY_UNDO_WAIT, "yes"),
		.parts = xcalloc(project->sibling_count + 1, sizeof(struct part)),
		.listener = rundir_socket(dir->lock, SOCKET_NAME, true),
		.client = -1,
	};
	start_part(&saver, project->work, project->store, policy,
		   plan->clone ? *plan->of_copy : *plan);
	for (size_t i = 0; i < project->sibling_count; i++)
		start_part(&saver, &project->siblings[i].repo, &project->siblings[i].state, policy,
			   *plan);
	return &saver;
}

/* Whether the reader has reached a stage and answered so many marks, or never will. */
static bool part_has_done(const struct saver *saver, struct part *part, enum save_stage stage,
			  int64_t marks, int64_t until_ms)
{
	while (!part->has_failed && (part->stage < (int)stage || part->marks_done < marks)) {
		int64_t left_ms = until_ms - clock_now_ms();
		int result = confined_await(&part->reader.process, left_ms > 0 ? (int)left_ms : 0,
					    &part->problem);

		if (result == JOB_PENDING)
			return false;
		if (part->stage < SAVE_RECORDED)
			part->has_failed = result != part->stage + 1;
		else
			part->has_failed =
				result < SAVE_MARKED || ++part->marks_done > saver->marks;
		if (part->has_failed)
			saves_process_close(&part->reader);
		else
			part->stage = result;
	}
	return true;
}

static bool has_done(struct saver *saver, enum save_stage stage, int64_t marks, int64_t wait_ms)
{
	int64_t until_ms = clock_now_ms() + wait_ms;
	bool all = true;

	PARTS_EACH(part, saver)
		all &= part_has_done(saver, part, stage, marks, until_ms);
	return all;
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
	PARTS_EACH(part, saver)
		if (!part->has_failed)
			confined_send(&part->reader.process, CHECKOUT_SAVE, &order, -1);
}

static const char *problem_text(const struct part *part)
{
	return *part->problem.text ? part->problem.text
				   : "the process that saves it gave a wrong answer";
}

/* What a line about a sibling starts with. The caller frees it. */
static char *place_of(const struct saver *saver, const struct part *part)
{
	AUTO_FREE char *pretty = path_pretty(part->reader.repo->root, saver->project->repo.home);

	return part == saver->parts ? xstrdup("") : xasprintf("in %s, ", pretty);
}

static char *describe_failure(const struct saver *saver, const struct part *part)
{
	AUTO_FREE char *place = place_of(saver, part);

	return xasprintf("%sthis run cannot be undone: %s; %s", place, problem_text(part),
			 *part->problem.hint ? part->problem.hint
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
	} else if (has_done(saver, SAVE_GIT_DIR, saver->marks - 2 * MAX_OPEN_MARKS, 0)) {
		mark(saver, MARK_NOW, NULL);
		has_done(saver, SAVE_RECORDED, saver->marks, NOTICE_MS);
	}
	fd_write_all(client, &pauses, 1);
}

int saver_ask(const char *run_dir, bool pauses, struct error *err)
{
	int dir = os_open_exact(run_dir, OS_READ_DIR);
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
	PARTS_EACH(part, saver) {
		AUTO_FREE char *message = part->has_failed && part->stage < SAVE_RECORDED
						  ? describe_failure(saver, part)
						  : NULL;

		if (message)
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

	if (!rest || !saver)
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

struct ending {
	struct journal *journal;
	char *place;
};

/* A sibling's findings name commands that must be run there. */
static bool log_finding(void *context, struct link *link, const struct message *finding)
{
	const struct ending *ending = context;

	if (finding->type != JOB_FINDING || !*ending->place)
		return findings_serve(ending->journal, link, finding);
	findings_log(ending->journal, finding->texts[0], "%s%s (run that there)", ending->place,
		     finding->texts[1]);
	return true;
}

static void report_end(struct saver *saver, struct part *part, struct ending *ending)
{
	const struct repo *repo = part->reader.repo;
	AUTO_FREE char *failure = describe_failure(saver, part);
	/*
	 * Ending the first reader takes as long as closing its watches, so it is left to
	 * the last.
	 */
	struct saves_process second = { .repo = repo,
					.state = part->reader.state,
					.presets = part->reader.presets,
					.process = { .serve = log_finding, .context = ending } };
	bool has_changed = !part->has_failed && part->stage == SAVE_ENDED_CHANGED;

	if (part->has_failed && part->stage < SAVE_RECORDED)
		findings_log(ending->journal, repo->root, "%s", failure);
	else if (part->has_failed || (has_changed && saves_process_report_end(&second, part->run_id,
									      &part->problem) < 0))
		findings_log(ending->journal, repo->root,
			     "%scannot tell whether work was lost: %s; to look: projbox changes %s",
			     ending->place, problem_text(part), part->run_id);
	AUTO_FREE char *advice =
		xasprintf("%sthe run changed files too; to see them, run there: projbox changes %s",
			  ending->place, part->run_id);
	if (has_changed && *ending->place)
		journal_note(ending->journal, "advice", advice);
}

void saver_finish(struct saver *saver, struct journal *journal)
{
	if (!saver)
		return;
	AUTO_FREE struct ending *endings = xcalloc(saver->part_count, sizeof(*endings));

	saver->is_finished = true;
	PARTS_EACH(part, saver) {
		endings[part - saver->parts] = (struct ending){ journal, place_of(saver, part) };
		part->reader.process.serve = log_finding;
		part->reader.process.context = &endings[part - saver->parts];
		/* If the user has moved the checkout, the guard has said so. */
		part->has_failed |= part->is_gone = !file_is_dir(part->reader.repo->root);
	}
	mark(saver, MARK_END, NULL);
	wait_for(saver, SAVE_RECORDED, "saving the end of the run");
	PARTS_EACH(part, saver) {
		if (!part_has_done(saver, part, SAVE_RECORDED, saver->marks, 0))
			part->has_failed = error_set(&part->problem, "the save was interrupted");
		if (!part->is_gone)
			report_end(saver, part, &endings[part - saver->parts]);
		saves_process_close(&part->reader);
		free(endings[part - saver->parts].place);
	}
}

bool saver_saw_no_change(const struct saver *saver)
{
	return saver && !saver->parts->has_failed && saver->parts->stage == SAVE_ENDED;
}

static void cancel_part(struct part *part)
{
	AUTO_FREE char *dir = path_join(part->reader.state->dir, STORE_DIR "/saves");
	AUTO_FREE char *live = xasprintf("%s/../live/%s", dir, part->run_id);
	AUTO_FREE char *ending = xasprintf("-%s.json", part->run_id);
	AUTO_STRV struct strv records = { 0 };

	confined_kill(&part->reader.process);
	rmdir(live);
	dir_list(&records, dir);
	STRV_EACH(record, &records)
		if (text_ends(record, ending))
			unlink(record);
}

void saver_cancel(struct saver *saver)
{
	if (!saver || saver->is_finished)
		return;
	PARTS_EACH(part, saver)
		cancel_part(part);
}
