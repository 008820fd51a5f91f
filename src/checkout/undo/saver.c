#include "checkout/undo/saver.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>
#include <uv.h>

#include "base/os.h"
#include "base/path.h"
#include "base/text.h"
#include "checkout/undo/losses.h"
#include "checkout/undo/tree_scan.h"
#include "policy/limits.h"

/* From the start of the save. */
#define LAUNCH_WAIT_MS 50
/* After this long, connections go ahead rather than time out. */
#define HOLD_MS 20000
#define NOTICE_MS 2000

/* The process sends a byte as it ends each. */
enum stage { STAGE_GIT_DIR = 1, STAGE_WORKTREE, STAGE_OVER };

struct shared {
	_Atomic int64_t started_ns;
	atomic_bool is_saved;
	char missed[256]; /* a file that the command removed before the save got there */
	struct error problem;
};

struct saver {
	const struct project *project;
	const struct plan *plan;
	struct save save;
	size_t keep;
	uint64_t size;
	bool waits;
	struct shared *shared;
	pid_t process;
	int news;
	enum stage done;
	uint64_t began_ms;
};

static uint64_t now_ms(void)
{
	return uv_hrtime() / 1000000;
}

static void load_cache(struct snapshot *cache, const struct store *store, const struct save *save)
{
	AUTO_SAVES struct saves saves = { 0 };
	struct error ignored;

	saves_list(&saves, store);
	for (const struct save *at = saves.items; at < saves.items + saves.len; at++) {
		if (at->problem || at->id_len != save->id_len || !path_same(at->root, save->root))
			continue;
		if (snapshot_load(cache, store, id_is_set(&at->end) ? &at->end : &at->start,
				  &ignored) < 0)
			snapshot_release(cache);
		return;
	}
}

/* Only an earlier save can tell what a directory held that the command changed first. */
static void find_missed(const struct tree_scan *scan, struct shared *shared)
{
	struct stat st;

	SNAPSHOT_EACH(old, scan->cache) {
		const struct entry *entry = snapshot_find(scan->snapshot, old->path);

		if (entry ? entry->omission != OMIT_LATE
			  : entry_is_in_git_dir(old) || old->omission)
			continue;
		const struct entry *above = snapshot_above(scan->snapshot, old->path);
		AUTO_FREE char *dir = save_locate(scan->save, above ? above->path : "");
		if (entry || (!(above && above->omission) &&
			      (lstat(dir, &st) < 0 || os_ctime_ns(&st) >= shared->started_ns))) {
			snprintf(shared->missed, sizeof(shared->missed), "%s", old->path);
			return;
		}
	}
}

static int make_save(struct saver *saver, int news, struct error *err)
{
	const struct state *state = &saver->project->state;
	struct snapshot snapshot = { 0 }, cache = { 0 };
	AUTO_STORE struct store store = STORE_INIT;
	AUTO_STRV struct strv live = { 0 };

	/* A save tells git's files from the worktree's by their directory. */
	if (path_same(saver->save.git_dir, saver->save.root) ||
	    path_same(saver->save.common_dir, saver->save.root)) {
		error_set(err, "%s is a git directory, and not a worktree", saver->save.root);
		return error_hint(err, "work in one that 'git worktree add' makes");
	}
	if (store_open(&store, state, saver->save.id_len, err) < 0)
		return -1;
	state_list_live(&live, state->dir);
	load_cache(&cache, &store, &saver->save);

	struct launch_scan launch = { saver->plan, saver->size, live.len <= 1,
				      &saver->shared->started_ns };
	AUTO_TREE_SCAN struct tree_scan scan = { .snapshot = &snapshot,
						 .store = &store,
						 .save = &saver->save,
						 .cache = &cache,
						 .launch = &launch };
	if (tree_scan_git_dir(&scan, err) < 0)
		return -1;
	fd_write_all(news, "", 1);
	if (tree_scan_worktree(&scan, err) < 0)
		return -1;
	bool overran = saver->shared->started_ns;
	fd_write_all(news, "", 1);
	if (tree_scan_finish(&scan, err) < 0 ||
	    snapshot_store(&snapshot, &store, &saver->save.start, err) < 0 ||
	    save_write(&saver->save, &store, err) < 0)
		return -1;
	if (overran)
		find_missed(&scan, saver->shared);
	saver->shared->is_saved = true;
	saves_trim(&store, &live, saver->keep, saver->size);
	return 0;
}

/* In a session of its own, it is out of the reach of the terminal's signals. */
static _Noreturn void run_process(struct saver *saver, int news)
{
	int null = open("/dev/null", O_RDWR);

	setsid();
	os_name_process("projbox-save");
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		dup2(null, fd);
	dup2(news, STDERR_FILENO + 1);
	os_close_from(STDERR_FILENO + 2);
	_exit(chdir("/") < 0 || make_save(saver, STDERR_FILENO + 1, &saver->shared->problem) < 0);
}

static void start_process(struct saver *saver)
{
	uv_os_sock_t ends[2] = { -1, -1 };
	sigset_t all, mask;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, &mask);
	saver->process = uv_socketpair(SOCK_STREAM, 0, ends, 0, 0) < 0 ? -1 : fork();
	if (saver->process == 0)
		run_process(saver, ends[1]);
	if (saver->process < 0) {
		error_errno(&saver->shared->problem, "cannot start a process");
		saver->done = STAGE_OVER;
	}
	sigprocmask(SIG_SETMASK, &mask, NULL);
	fd_close(&ends[1]);
	saver->news = ends[0];
}

struct saver *saver_start(const struct project *project, const struct policy *policy,
			  const struct plan *plan)
{
	/* A process has one run, and ends with it. */
	static struct saver saver;

	if (!limits_undo_keep(&policy->settings))
		return NULL;
	saver = (struct saver){ .project = project,
				.plan = plan,
				.keep = limits_undo_keep(&policy->settings),
				.size = limits_undo_size(&policy->settings),
				.waits = settings_is(&policy->settings, KEY_UNDO_WAIT, "yes"),
				.shared = mmap(NULL, sizeof(struct shared), PROT_READ | PROT_WRITE,
					       MAP_SHARED | MAP_ANONYMOUS, -1, 0),
				.began_ms = now_ms() };
	if (saver.shared == MAP_FAILED) {
		notice("warning: this run cannot be undone: %s", strerror(errno));
		return NULL;
	}
	save_init(&saver.save, &project->repo, plan->run_id, project->options->command[0]);
	start_process(&saver);
	return &saver;
}

static bool has_done(struct saver *saver, enum stage stage, int wait_ms)
{
	uint64_t until_ms = now_ms() + (uint64_t)(wait_ms > 0 ? wait_ms : 0);

	while (saver->done < stage) {
		uint64_t now = now_ms();
		int ready = poll(&(struct pollfd){ .fd = saver->news, .events = POLLIN }, 1,
				 now < until_ms ? (int)(until_ms - now) : 0);
		char byte;

		if (ready == 0)
			return false;
		if (ready > 0)
			saver->done =
				read(saver->news, &byte, 1) == 1 ? saver->done + 1 : STAGE_OVER;
	}
	return true;
}

static void wait_for(struct saver *saver, enum stage stage, const char *what)
{
	if (!has_done(saver, stage, NOTICE_MS) && !saver->project->options->quiet)
		notice("%s; later runs save only what has changed", what);
	while (!has_done(saver, stage, NOTICE_MS))
		continue;
}

static char *describe_failure(const struct saver *saver)
{
	const struct error *problem = &saver->shared->problem;

	return xasprintf("this run cannot be undone: %s; %s",
			 *problem->text ? problem->text : "the process that saves it was killed",
			 *problem->hint ? problem->hint : "to do without, set [undo] keep = 0");
}

void saver_await(struct saver *saver)
{
	if (!saver)
		return;
	wait_for(saver, STAGE_GIT_DIR, "saving the git directory, for undo");
	if (saver->waits)
		wait_for(saver, STAGE_WORKTREE, "saving the worktree, for undo");
	if (!has_done(saver, STAGE_WORKTREE, (int)(saver->began_ms + LAUNCH_WAIT_MS - now_ms())))
		saver->shared->started_ns = os_file_clock_ns();
	/* The exit report says it again, since a full-screen agent soon covers this. */
	if (saver->done == STAGE_OVER && !saver->shared->is_saved) {
		AUTO_FREE char *message = describe_failure(saver);

		notice("warning: %s", message);
	}
}

bool saver_is_busy(struct saver *saver)
{
	return saver && !has_done(saver, STAGE_WORKTREE, 0) && now_ms() < saver->began_ms + HOLD_MS;
}

static void reap(struct saver *saver)
{
	while (saver->process > 0 && waitpid(saver->process, NULL, 0) < 0 && errno == EINTR)
		continue;
	saver->process = 0;
	fd_close(&saver->news);
}

static void report_omissions(struct strv *messages, const struct saver *saver,
			     const struct snapshot *before)
{
	const char *late = *saver->shared->missed ? saver->shared->missed : NULL, *large = NULL;
	size_t count = 0;

	SNAPSHOT_EACH(entry, before) {
		if (entry->omission == OMIT_LATE && entry->role == ROLE_CLEAN)
			late = entry->path;
		if (entry->omission == OMIT_OVER_SIZE && !count++)
			large = entry->path;
	}
	if (late)
		strv_take(messages,
			  xasprintf("files such as %s were changed before they could be saved for "
				    "undo; "
				    "to have a launch wait for the save, set [undo] wait = yes",
				    late));
	if (large && !saver->project->options->quiet)
		strv_take(
			messages,
			xasprintf(
				"%zu file%s, such as %s, did not fit into the save for undo; have "
				"git ignore what needs none, or raise [undo] size",
				count, count == 1 ? "" : "s", large));
}

static int record_end(struct saver *saver, struct strv *messages, struct error *err)
{
	const struct state *state = &saver->project->state;
	AUTO_STORE struct store store = STORE_INIT;
	AUTO_SAVE struct save save = { 0 };
	AUTO_CHANGES struct changes changes = { 0 };
	AUTO_STRV struct strv losses = { 0 };

	if (store_open(&store, state, saver->save.id_len, err) < 0 ||
	    save_read(&save, &store, saver->save.run, err) < 0)
		return -1;
	changes_init(&changes, &store, &save, state);
	if (snapshot_load(&changes.before, &store, &save.start, err) < 0)
		return -1;
	report_omissions(messages, saver, &changes.before);
	if (tree_scan_end(&changes.now, &store, &save, &changes.before, err) < 0)
		return -1;
	changes_compare_files(&changes);
	save.changed = changes.file_count;
	if (save_write(&save, &store, err) < 0 || changes_compare_refs(&changes, NULL, err) < 0)
		return -1;
	losses_find(&losses, &changes);
	if (losses.len) {
		AUTO_FREE char *list = strv_join(&losses, ", ");

		strv_take(messages,
			  xasprintf("work was lost in this run: %s; to see it: projbox changes "
				    "%s; to get it back: projbox undo %s",
				    list, save.run, save.run));
	}
	return 0;
}

void saver_finish(struct saver *saver, struct strv *messages)
{
	struct error err;

	if (!saver)
		return;
	wait_for(saver, STAGE_OVER, "finishing the save for undo");
	reap(saver);
	if (!saver->shared->is_saved)
		strv_take(messages, describe_failure(saver));
	/* If the user has moved the checkout, the guard has said so. */
	else if (file_is_dir(saver->save.root) && record_end(saver, messages, &err) < 0)
		strv_take(messages, xasprintf("cannot tell whether work was lost: %s; to look: "
					      "projbox changes %s",
					      err.text, saver->save.run));
}

void saver_cancel(struct saver *saver)
{
	AUTO_STORE struct store store = STORE_INIT;
	AUTO_SAVE struct save save = { 0 };
	struct error ignored;

	if (!saver || saver->process <= 0)
		return;
	kill(saver->process, SIGKILL);
	reap(saver);
	if (!store_open(&store, &saver->project->state, saver->save.id_len, &ignored) &&
	    !save_read(&save, &store, saver->save.run, &ignored))
		unlink(save.file);
}
