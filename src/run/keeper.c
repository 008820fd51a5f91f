#include "run/keeper.h"

#include <unistd.h>

#include "base/os.h"
#include "plan/git_locks.h"
#include "repo/gitdir.h"
#include "report/findings.h"

struct keeper {
	struct run_guard *guard;
	struct confined watcher;
	struct link *supervisor;
	bool is_alone;
	struct strv findings;
};

/* The checkouts come first among the roots, and the user may have moved them. */
static void follow_checkouts(const struct run_guard *guard, struct confined *process)
{
	for (size_t i = 0; i < guard->plan->checkouts.len; i++) {
		char *now = os_path_of(guard->checkouts[i]);

		if (now)
			mem_replace(&process->roots.items[i], now);
	}
}

bool keeper_serve(struct run_guard *guard, struct confined *process, const struct message *request)
{
	const char *const *texts = request->texts;
	bool answer = false;

	if (request->type != ASK_END_RUN)
		follow_checkouts(guard, process);
	switch (request->type) {
	case ASK_END_RUN:
		guard->ended_run = true;
		sandbox_kill(guard->sandbox, request->numbers[0]);
		answer = true;
		break;
	case ASK_OUTSIDE_WORKTREE:
		answer = confined_path_is_in(texts[0], &process->roots) &&
			 git_locks_is_outside_worktree(guard->plan, texts[0]);
		if (answer && request->numbers[0])
			sandbox_lock(guard->sandbox, texts[0]);
		break;
	case ASK_LEADS_BACK:
		answer = confined_path_is_in(texts[1], &process->roots) &&
			 gitdir_leads_back(texts[0], texts[1]);
		break;
	default:
		return false;
	}
	return confined_reply(&process->link, answer);
}

/* The watcher sends findings only when it makes the last check. */
static void take_finding(struct keeper *keeper, const struct message *finding)
{
	struct journal *journal = keeper->guard->journal;

	link_await_end(keeper->supervisor, keeper->is_alone ? 0 : 1);
	if (!keeper->supervisor->ended) {
		link_send_now(keeper->supervisor, finding);
		return;
	}
	if (!keeper->is_alone)
		journal_take_over(journal);
	keeper->is_alone = true;
	AUTO_JSON json_t *event = findings_event(journal, finding);
	findings_observe(&keeper->findings, event);
	if (!(finding->numbers[0] & FINDING_LOGGED))
		journal_add(journal, json_incref(event));
}

static bool serve(void *context, struct link *link, const struct message *request)
{
	struct keeper *keeper = context;

	(void)link;
	if (request->type != JOB_FINDING)
		return keeper_serve(keeper->guard, &keeper->watcher, request);
	take_finding(keeper, request);
	return true;
}

static void run(struct link *supervisor, void *context)
{
	struct keeper *keeper = context;
	struct error err;

	keeper->supervisor = supervisor;
	os_prefer_promptness();
	if (chdir("/") < 0)
		return;
	int result = confined_await(&keeper->watcher, -1, &err);
	if (keeper->is_alone)
		journal_flush(keeper->guard->journal);
	findings_print(&keeper->findings);
	job_send_done(supervisor, result, &err);
}

int keeper_start(struct run_guard *guard, int run_lock, struct error *err)
{
	struct keeper keeper = { .guard = guard,
				 .watcher = {
					 .who = "the process that guards git's hooks and config",
					 .roots = guard->writer.roots,
					 .serve = serve,
					 .context = &keeper } };
	size_t checkouts = guard->plan->checkouts.len;
	AUTO_FREE int *kept = xcalloc(5 + checkouts, sizeof(int));
	int socket = child_open_link(&keeper.watcher.link, PEER_WRITER, err);

	if (socket < 0)
		return -1;
	sandbox_guard_descriptors(guard->sandbox, kept);
	kept[2] = keeper.watcher.link.watch->fd;
	kept[3] = run_lock;
	kept[4] = STDERR_FILENO;
	for (size_t i = 0; i < checkouts; i++)
		kept[5 + i] = guard->checkouts[i];
	if (child_start(&guard->keeper,
			&(struct child_options){ .name = "gitguard",
						 .peer = PEER_WRITER,
						 .main = run,
						 .context = &keeper,
						 .kept = kept,
						 .kept_count = 5 + checkouts,
						 .has_own_session = true },
			err) < 0)
		fd_close(&socket);
	link_close(&keeper.watcher.link);
	return socket;
}
