/*
 * A run's writer. It keeps what the agent leaves in a checkout from acting outside the sandbox:
 * git's hooks and config where the kernel cannot lock them, and hard links. It merges git's config,
 * and makes the checks for which the supervisor waits.
 *
 * During the run a fork of it watches the checkouts. That serves the keeper, so it waits for
 * nothing that the supervisor does, and it makes the last check if this process or the supervisor
 * is killed.
 */

#include <unistd.h>

#include "base/os.h"
#include "checkout/config/private_config.h"
#include "checkout/guard/findings.h"
#include "checkout/guard/gitlinks.h"
#include "checkout/guard/hardlinks.h"
#include "checkout/guard/missing_locks.h"
#include "checkout/guard/replaced_config.h"
#include "checkout/guard/sweep.h"
#include "checkout/guard/watched.h"
#include "checkout/parent.h"
#include "ipc/child.h"
#include "ipc/job.h"
#include "plan/plan_order.h"

/* Closing an inotify instance takes milliseconds, so the briefest runs get only the last check. */
#define START_DELAY_MS 20
#define STOP_TIMEOUT_MS 5000
#define MAX_ROUNDS 1000

/* A process has one run, and ends with it. */
static struct writer {
	struct guard guard;
	struct plan plan;
	struct config_links config_links;
	struct missing_locks missing_locks;
	struct watched watched;
	struct gitcopies copies;
	struct strv git_dirs; /* at launch */
	struct child watcher;
} writer;

/*
 * It goes round until nothing has moved. The user can move a checkout at any moment, and the agent
 * can leave a pointer that leads somewhere only once a quarantine has renamed a file.
 */
static void check_all(bool is_last)
{
	struct guard *guard = &writer.guard;

	for (int round = 1;; round++) {
		AUTO_SCAN_ACCESS struct scan_access scan = { .guard = guard, .final = true };
		AUTO_STRV struct strv git_dirs = { 0 };

		roots_follow(guard);
		missing_locks_check(&writer.missing_locks, &scan);
		replaced_config_settle(&writer.config_links, &scan);
		dirtree_update(guard->tree, NULL, &(struct dirwalk){ .scan = &scan });
		repos_check(&scan, false, &git_dirs);
		leftovers_check(&writer.watched.leftovers, &scan, &git_dirs);
		if ((roots_follow(guard) || scan.planted_in) && round < MAX_ROUNDS)
			continue;
		if (is_last) {
			watched_report(&writer.watched, &scan, &git_dirs);
			missing_locks_report(&writer.missing_locks, &scan);
			findings_send(&writer.guard);
			findings_correct(guard, &git_dirs);
		}
		return;
	}
}

/* Each job has a thread, so that one which the agent makes slow holds up no other. */
static void keep_watch(struct guard *guard)
{
	uv_thread_cb jobs[] = { gitlinks_run, sweep_run, hardlinks_watch };
	uv_thread_t threads[ARRAY_LEN(jobs)];

	for (size_t i = 0; i < ARRAY_LEN(jobs); i++)
		if (uv_thread_create(&threads[i], jobs[i], guard) < 0)
			_exit(EXIT_PROJBOX);
	os_prefer_promptness();
	missing_locks_run(&writer.missing_locks, guard);
	while (guard_wait(guard, -1, STOP_TIMEOUT_MS))
		continue;
	guard->stopping = true;
	for (size_t i = 0; i < ARRAY_LEN(jobs); i++)
		uv_thread_join(&threads[i]);
	guard->stopping = false;
}

/* The writer sends a message to stop it, hears one back, and hangs up once all is logged. */
static void run_watcher(struct link *to_writer, void *context)
{
	struct message stop;
	struct link keeper;

	link_open(&keeper, *(int *)context, PEER_TRUSTED);
	parent_adopt(&keeper);
	writer.guard.stop = to_writer->watch->fd;
	if (guard_wait(&writer.guard, -1, START_DELAY_MS))
		keep_watch(&writer.guard);
	while (link_await(to_writer, &stop, -1, IGNORE_ERROR) > 0)
		job_send_done(to_writer, 0, NULL);
	if (writer.guard.tally->finished)
		return;
	bool has_ended = parent_ask(MESSAGE(ASK_END_RUN, .numbers = { true }), false);
	check_all(true);
	if (has_ended)
		config_links_remove(&writer.config_links, &writer.guard);
	findings_send(&writer.guard);
	parent_send_done(0, NULL);
}

int do_prepare(struct order *order, struct error *err)
{
	struct guard *guard = &writer.guard;

	guard->plan = &writer.plan;
	guard->checkout = order_checkout(order);
	plan_from_order(&writer.plan, order);
	guard->trees_dir = order_text(order);
	guard->aside_dir = order_text(order);
	guard->git_prefix = order_optional(order);
	guard->quiet = order_number(order);
	watched_from_order(&writer.watched, order);
	const char *label = order_text(order);

	AUTO_SCAN_ACCESS struct scan_access scan = { .guard = guard };
	if (guard_open(guard, err) < 0 || config_links_make(&writer.config_links, &scan, err) < 0)
		return -1;
	parent_send_done(0, NULL);
	if (gitcopies_create(&writer.copies, &guard->checkout, &writer.plan, order, err) < 0)
		return -1;
	return hardlinks_separate(&scan, label, err);
}

int do_inherit(struct order *order, struct error *err)
{
	return baseline_inherit(&writer.guard, order->fd, err);
}

int do_learn(struct order *order, struct error *err)
{
	AUTO_SCAN_ACCESS struct scan_access scan = { .guard = &writer.guard, .learning = true };

	repos_check(&scan, false, &writer.git_dirs);
	leftovers_check(&writer.watched.leftovers, &scan, &writer.git_dirs);
	STRV_EACH(dir, &writer.git_dirs)
		if (!strv_has(&writer.plan.git_dirs, dir) && gitcopies_has_login(dir))
			parent_send_item(0, dir);
	return baseline_publish(&writer.guard, order->fd, err);
}

static void note_watched(void)
{
	AUTO_SCAN_ACCESS struct scan_access scan = { .guard = &writer.guard };

	watched_snapshot(&writer.watched, &scan, &writer.git_dirs);
	missing_locks_init(&writer.missing_locks, &writer.config_links, &scan);
}

int do_watch(struct order *order, struct error *err)
{
	const struct guard *guard = &writer.guard;
	AUTO_FREE int *kept = NULL;
	size_t count = 0;

	note_watched();
	*ARRAY_PUSH(kept, count) = order->fd;
	for (size_t i = 0; i < guard->roots.len; i++)
		*ARRAY_PUSH(kept, count) = guard->root_fds[i];
	for (size_t i = 0; i < writer.config_links.count; i++)
		*ARRAY_PUSH(kept, count) = writer.config_links.dirs[i].locked;
	return child_start(&writer.watcher,
			   &(struct child_options){ .name = "gitguard",
						    .peer = PEER_JOB,
						    .main = run_watcher,
						    .context = kept,
						    .kept = kept,
						    .kept_count = count,
						    .has_own_session = true },
			   err);
}

static void finish(void)
{
	AUTO_MESSAGE struct message stopped = { 0 };

	link_send_now(&writer.watcher.link, MESSAGE(JOB_ORDER));
	if (link_await(&writer.watcher.link, &stopped, STOP_TIMEOUT_MS, IGNORE_ERROR) <= 0)
		child_end(&writer.watcher, true);
	check_all(true);
	for (size_t i = 0; i < writer.copies.len; i++)
		mem_replace(&writer.copies.items[i].path,
			    roots_now(&writer.guard, writer.copies.items[i].path));
	gitcopies_finish(&writer.copies);
	config_links_remove(&writer.config_links, &writer.guard);
}

/* Each order during the run. The result is whether the guard has ended the run, or would have. */
int do_guard(struct order *order, struct error *err)
{
	struct guard *guard = &writer.guard;

	(void)err;
	/* The supervisor has logged all that it was sent before it sends another order. */
	guard->tally->logged_count = guard->sent_count;
	if (order->which == CHECKOUT_FINISH)
		finish();
	else if (order->which != CHECKOUT_CHECK)
		gitcopies_refresh(&writer.copies, order->which == CHECKOUT_CATCH_UP);
	else if (!missing_locks_check_moved(guard))
		check_all(false);
	findings_send(guard);
	return guard->tally->ended_run;
}

/* Its result tells its answer from those to earlier orders. */
int do_dismiss(struct order *order, struct error *err)
{
	(void)err;
	if (writer.watcher.pid)
		writer.guard.tally->finished = true;
	config_links_remove(&writer.config_links, &writer.guard);
	child_end(&writer.watcher, false);
	return (int)order->which;
}

/* Before there is a watcher, no command has started. */
void writer_abandon(void)
{
	if (!writer.watcher.pid)
		config_links_remove(&writer.config_links, &writer.guard);
}
