#include "run/guard.h"

#include <signal.h>
#include <string.h>

#include "base/os.h"
#include "base/path.h"
#include "base/text.h"
#include "plan/git_locks.h"
#include "plan/macos.h"
#include "plan/plan_order.h"
#include "plan/saves_process.h"
#include "repo/hooks.h"
#include "report/findings.h"
#include "run/hooks_path.h"
#include "run/keeper.h"
#include "run/terminal.h"

/* Nearly every tick is answered within this. Any other is taken up by the next. */
#define TICK_WAIT_MS 2
#define DISMISS_TIMEOUT_MS 5000

/* Both answers to CHECKOUT_PREPARE can come before that to CHECKOUT_DISMISS. */
#define MAX_LAST_ANSWERS 3

/* A wait for a check is announced after this, and then looks out for signals. */
#define SILENT_WAIT_MS 10000
#define INTERRUPT_POLL_MS 100

/* In a run's directory: what it took for the user's at its launch. */
#define BASELINE "baseline"

static bool may_fetch(const struct run_guard *guard, const char *url)
{
	AUTO_FREE char *rewritten = remote_rewrite(&guard->project->repo.config, url);

	return settings_find(&guard->judge->policy->settings, KEY_FETCH, rewritten);
}

static bool keep_hooks_path(const struct run_guard *guard, const char *value)
{
	AUTO_FREE char *config = path_join(guard->project->repo.common_dir, "config");
	struct error err = { 0 };
	bool is_kept = hooks_path_keep(guard->project, guard->hooks_path, value, &err);

	if (*err.text)
		findings_log(guard->journal, config,
			     "later runs will miss the change to core.hookspath: %s", err.text);
	return is_kept;
}

static bool serve(void *context, struct link *link, const struct message *request)
{
	struct run_guard *guard = context;

	if (request->type == ASK_MAY_FETCH)
		return confined_reply(link, may_fetch(guard, request->texts[0]));
	if (request->type == ASK_KEEP_HOOKS_PATH)
		return confined_reply(link, keep_hooks_path(guard, request->texts[0]));
	guard->has_news |= request->type == JOB_FINDING;
	return findings_serve(guard->journal, link, request) ||
	       keeper_serve(guard, &guard->writer, request);
}

/* The checkouts come first. A `.git` file in one can lead to wherever else the agent writes. */
static void list_roots(struct strv *roots, const struct plan *plan)
{
	strv_add_all(roots, strv_items(&plan->checkouts));
	for (size_t i = 0; i < plan->rule_count; i++)
		if (plan->rules[i].access == ACCESS_WRITE && plan->rules[i].kind != PATH_SCRATCH &&
		    !path_below_any(plan->rules[i].path, roots))
			strv_add(roots, plan->rules[i].path);
}

/* Agents read their settings from where they are started, as well as from the root. */
static void add_watched(struct strv *order, const struct run_guard *guard, const char *hooks)
{
	const struct plan *plan = guard->plan;
	AUTO_STRV struct strv in_git_dirs = { 0 }, paths = { 0 };

	SETTINGS_EACH(setting, &guard->judge->policy->settings, KEY_WATCH) {
		const char *value = setting->value, *in_git_dir = text_after(value, ".git/");

		if (in_git_dir) {
			strv_add_new(&in_git_dirs, in_git_dir);
			continue;
		}
		strv_take(&paths, project_path(guard->project, value));
		if (!strchr("~/$", *value) && !path_same(plan->cwd, plan->root))
			strv_take(&paths, path_join(plan->cwd, value));
	}
	order_add(order, hooks);
	saves_process_add_leftovers(order, &guard->project->repo, &guard->project->presets);
	order_add_list(order, &in_git_dirs);
	order_add_list(order, &paths);
}

/* Which hard links count as outside depends on these lines, so they label the cached tree. */
static void add_tree_label(struct strv *order, const struct plan *plan, const struct policy *policy)
{
	AUTO_FREE char *checkouts = strv_join(&plan->checkouts, "\n");
	AUTO_BUF struct buf lines = { 0 };

	buf_addf(&lines, "%s%s", checkouts, plan->guards_packs ? "\npacks" : "");
	SETTINGS_EACH(setting, &policy->settings, KEY_ANY)
		if ((setting->key == KEY_HIDE || setting->key == KEY_BLANK ||
		     setting->key == KEY_READONLY) &&
		    setting->layer != LAYER_PRESET)
			buf_addf(&lines, "\n%s", setting->value);
	strv_take(order, text_digest(lines.data));
}

static int start_writer(struct run_guard *guard, const struct strv *own_dirs, const char *hooks,
			struct error *err)
{
	AUTO_CONFINEMENT struct confinement confinement = { .is_writer = true,
							    .scratch = own_dirs->items[0] };
	struct confined *writer = &guard->writer;
	const struct plan *plan = guard->plan;

	STRV_EACH(dir, own_dirs)
		if (dir_make_exact(dir, err) < 0)
			return -1;
	guard->checkouts = xcalloc(plan->checkouts.len, sizeof(int));
	for (size_t i = 0; i < plan->checkouts.len; i++)
		if ((guard->checkouts[i] =
			     os_open_exact(plan->checkouts.items[i], OS_LOOKUP | O_DIRECTORY)) < 0)
			return dir_refuse_unsearchable(plan->checkouts.items[i], err);
	list_roots(&writer->roots, plan);
	strv_add_all(&confinement.writable, strv_items(&writer->roots));
	strv_add_all(&confinement.writable, strv_items(own_dirs));
	if (!path_below(plan->home, hooks))
		strv_add(&confinement.listable, hooks);
	writer->serve = serve;
	writer->context = guard;
	return confined_start(writer, "projbox-write", &confinement, err);
}

int run_guard_start(struct run_guard *guard, struct error *err)
{
	const struct project *project = guard->project;
	const struct policy *policy = guard->judge->policy;
	AUTO_FREE char *hooks = hooks_dir(&project->repo);
	AUTO_STRV struct strv own_dirs = { 0 }, order = { 0 };

	guard->sent_socket = -1;
	if (guard->plan->clone)
		return 0;
	strv_take(&own_dirs, path_join(project->state.dir, "trees"));
	strv_take(&own_dirs, path_join(project->state.dir, "aside"));
	if (guard->plan->platform == PLATFORM_MACOS)
		strv_take(&own_dirs, macos_config_additions_dir(guard->plan));
	if (start_writer(guard, &own_dirs, hooks, err) < 0)
		return -1;
	guard->hooks_path = hooks_path_load(project);
	repo_add_to_order(&order, &project->repo);
	plan_add_to_order(&order, guard->plan);
	order_add(&order, own_dirs.items[0]);
	order_add(&order, own_dirs.items[1]);
	order_add(&order, project->repo.git_prefix);
	order_add_number(&order, project->options->quiet);
	add_watched(&order, guard, hooks);
	add_tree_label(&order, guard->plan, policy);
	order_add_number(&order, settings_is(&policy->settings, KEY_LEND, "yes"));
	order_add(&order, guard->hooks_path);
	confined_send(&guard->writer, CHECKOUT_PREPARE, &order, -1);
	return 0;
}

int run_guard_await(struct run_guard *guard, struct error *err)
{
	int result = guard->plan->clone ? 0 : confined_await(&guard->writer, -1, err);

	fd_close(&guard->sent_socket);
	return result < 0 ? -1 : 0;
}

static int hand_over(struct run_guard *guard, enum checkout_order which, const char *run_dir,
		     int flags, struct error *err)
{
	AUTO_FREE char *file = path_join(run_dir, BASELINE);
	AUTO_CLOSE int fd = open(file, flags | O_NOFOLLOW | O_CLOEXEC, 0600);

	if (fd < 0 && which == CHECKOUT_INHERIT && file_errno_is_missing())
		return 0;
	if (fd < 0)
		return error_errno(err, "cannot open %s", file);
	confined_send(&guard->writer, which, NULL, fd);
	return confined_await(&guard->writer, -1, err);
}

/* Under the lock, no other run can start its agent between our search for runs and our scan. */
static int learn_baseline(struct run_guard *guard, struct error *err)
{
	AUTO_CLOSE int lock = state_lock(&guard->project->state, err);
	AUTO_FREE char *dir = path_parent(guard->plan->run_dir);
	AUTO_STRV struct strv runs = { 0 };

	if (lock < 0)
		return -1;
	if (dir_list(&runs, dir) < 0)
		return dir_refuse_unsearchable(dir, err);
	STRV_EACH(run, &runs)
		if (hand_over(guard, CHECKOUT_INHERIT, run, O_RDONLY, err) < 0)
			return -1;
	if (hand_over(guard, CHECKOUT_LEARN, guard->plan->run_dir, O_WRONLY | O_CREAT | O_EXCL,
		      err) < 0)
		return -1;
	if (guard->plan->platform != PLATFORM_LINUX ||
	    !settings_is(&guard->judge->policy->settings, KEY_LEND, "yes"))
		return 0;
	int result =
		git_locks_note_nested(guard->project, guard->plan, guard->writer.answer.lists, err);
	guard->needs_new_plan = result > 0;
	return result > 0 ? error_set(err, "a nested repository holds a login") : result;
}

int run_guard_watch(struct run_guard *guard, int run_lock, struct error *err)
{
	if (guard->plan->clone)
		return 0;
	/* macOS takes a socket for garbage if all that refers to it is a message on its way. */
	guard->sent_socket = keeper_start(guard, run_lock, err);
	if (guard->sent_socket < 0 || confined_await(&guard->writer, -1, err) < 0 ||
	    learn_baseline(guard, err) < 0)
		return -1;
	confined_send(&guard->writer, CHECKOUT_WATCH, NULL, guard->sent_socket);
	return 0;
}

static void end_run(struct run_guard *guard, const char *problem)
{
	sandbox_kill(guard->sandbox, false);
	if (!guard->ended_run)
		findings_log(guard->journal, guard->plan->root,
			     "the run was ended: %s; start projbox again", problem);
	guard->ended_run = true;
}

static int await_writer(struct run_guard *guard, int timeout_ms, struct error *err)
{
	return confined_await(&guard->writer, timeout_ms, err);
}

/* The keeper passes on the findings of a last check that the watcher has had to make. */
static int await_keeper(struct run_guard *guard, int timeout_ms, struct error *err)
{
	AUTO_JOB_ANSWER struct job_answer answer = { .serve = findings_serve,
						     .context = guard->journal };

	return job_await(&guard->keeper.link, "the process that guards git's hooks and config",
			 &answer, timeout_ms, err);
}

/*
 * An honest check can take any time, and a hijacked one could feign progress, so it is the user who
 * ends the wait. That counts only after the notice: a Ctrl-C before it was meant for the agent.
 */
static int await_check(struct run_guard *guard,
		       int (*await)(struct run_guard *, int, struct error *), struct error *err)
{
	int result = await(guard, SILENT_WAIT_MS, err);

	if (result != JOB_PENDING)
		return result;
	unsigned interrupts = terminal_count_interrupts();
	notice("still checking git's hooks and config; Ctrl-C stops the wait");
	while (result == JOB_PENDING && terminal_count_interrupts() == interrupts)
		result = await(guard, INTERRUPT_POLL_MS, err);
	if (result == JOB_PENDING)
		return error_set(err, "the check of git's hooks and config was interrupted");
	return result;
}

/* A writer that fails is killed, so that the watcher makes the last check. */
static void await_answer(struct run_guard *guard, int timeout_ms)
{
	struct error err;

	if (!guard->is_busy)
		return;
	int result = timeout_ms < 0 ? await_check(guard, await_writer, &err)
				    : await_writer(guard, timeout_ms, &err);
	guard->is_busy = result == JOB_PENDING;
	if (result < 0 && !guard->is_busy) {
		end_run(guard, err.text);
		confined_kill(&guard->writer);
	}
	guard->ended_run |= result > 0;
	job_answer_release(&guard->writer.answer);
}

/* The writer takes each order as a sign that all its findings are in the log. */
static void give_order(struct run_guard *guard, enum checkout_order which, int timeout_ms)
{
	await_answer(guard, timeout_ms);
	if (guard->is_busy || !guard->writer.number)
		return;
	journal_flush(guard->journal);
	confined_send(&guard->writer, which, NULL, -1);
	guard->order = which;
	guard->is_busy = true;
	guard->has_news = false;
	await_answer(guard, timeout_ms);
}

void run_guard_tick(struct run_guard *guard)
{
	struct error err;

	give_order(guard, CHECKOUT_TICK, TICK_WAIT_MS);
	if (guard->has_news)
		give_order(guard, CHECKOUT_TICK, 0);
	if (guard->ended_run || guard->plan->clone)
		return;
	int result = await_keeper(guard, 0, &err);
	if (result == JOB_PENDING)
		return;
	guard->has_last_check = result == 0;
	end_run(guard, result < 0 ? err.text : "the process that writes the checkout has died");
}

void run_guard_order(struct run_guard *guard, enum checkout_order which)
{
	give_order(guard, which, -1);
}

void run_guard_begin_finish(struct run_guard *guard)
{
	give_order(guard, CHECKOUT_FINISH, 0);
}

void run_guard_finish(struct run_guard *guard)
{
	struct error err;

	if (guard->plan->clone)
		return;
	if (guard->order == CHECKOUT_FINISH)
		await_answer(guard, -1);
	else
		give_order(guard, CHECKOUT_FINISH, -1);
	if (guard->writer.number) {
		journal_flush(guard->journal);
		confined_send(&guard->writer, CHECKOUT_DISMISS, NULL, -1);
		guard->order = CHECKOUT_DISMISS;
		return;
	}
	if (!guard->has_last_check && await_check(guard, await_keeper, &err) < 0)
		findings_log(guard->journal, guard->plan->root,
			     "the last check of git's hooks and config could not be made; before "
			     "you run git here, look at what the run changed: projbox changes %s",
			     guard->plan->run_id);
	findings_log(guard->journal, guard->plan->root,
		     "any changes to git config inside were dropped; see what holds with: git "
		     "config --list");
}

void run_guard_release(struct run_guard *guard)
{
	if (guard->writer.number && guard->order != CHECKOUT_DISMISS)
		confined_send(&guard->writer, CHECKOUT_DISMISS, NULL, -1);
	/* It must not be killed while it copies a hard link, or before git's config is back. */
	for (int i = 0; i < MAX_LAST_ANSWERS && guard->writer.number; i++) {
		int result = await_writer(guard, DISMISS_TIMEOUT_MS, IGNORE_ERROR);

		if (result == CHECKOUT_DISMISS || result == JOB_PENDING)
			break;
	}
	confined_close(&guard->writer);
	child_end(&guard->keeper, true);
}
