#include "checkout/guard/gitguard.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/os.h"
#include "checkout/guard/findings.h"
#include "checkout/guard/hardlinks.h"
#include "checkout/guard/missing_locks.h"
#include "checkout/guard/sweep.h"
#include "checkout/guard/watched.h"

/* Closing an inotify instance takes milliseconds, so the briefest runs have the last check alone.
 */
#define START_DELAY_MS 20
#define STOP_TIMEOUT_MS 5000
#define MAX_ROUNDS 1000

struct shared {
	struct tally tally;
	atomic_bool finished; /* the supervisor has made the last check */
};

struct gitguard {
	struct guard guard;
	struct shared *shared;
	struct journal *journal;
	struct dirnode tree;
	struct baseline baseline;
	struct missing_locks missing_locks;
	struct watched watched;
	pid_t process;
	int run_lock;
	int lifeline; /* a socket between the two processes */
};

/*
 * It goes round until nothing has moved. The user can move a checkout at any moment, and the agent
 * can leave a pointer that leads somewhere only once a quarantine has renamed a file. The last
 * check of a run has `messages`, for the report.
 */
static void check_all(struct gitguard *self, struct strv *messages)
{
	struct guard *guard = &self->guard;

	for (int round = 1;; round++) {
		AUTO_SCAN_ACCESS struct scan_access scan = { .guard = guard, .final = true };
		AUTO_STRV struct strv git_dirs = { 0 };

		roots_follow(guard);
		missing_locks_check(&self->missing_locks, &scan);
		dirtree_update(&self->tree, NULL, &(struct dirwalk){ .scan = &scan });
		repos_check(&scan, &self->tree, &self->baseline, REPOS_ALL, &git_dirs);
		if ((roots_follow(guard) || scan.has_renamed) && round < MAX_ROUNDS)
			continue;
		if (messages) {
			watched_report(&self->watched, &scan, &git_dirs);
			missing_locks_report(&self->missing_locks, &scan);
			findings_log_new(guard, self->journal);
			findings_list(guard, &git_dirs, self->journal, messages);
		}
		return;
	}
}

/* Whether the other process has sent a byte, or has died. */
static bool has_spoken(const struct gitguard *self, int timeout_ms)
{
	struct pollfd input = { .fd = self->lifeline, .events = POLLIN };
	int ready;

	while ((ready = poll(&input, 1, timeout_ms)) < 0 && errno == EINTR)
		continue;
	return ready > 0;
}

static void run_sweep(void *context)
{
	struct gitguard *self = context;

	sweep_run(&self->guard, &self->tree, &self->baseline, self->lifeline);
}

static void run_hardlinks(void *context)
{
	struct gitguard *self = context;

	hardlinks_watch(&self->guard, self->lifeline);
}

/* The supervisor was killed, so its last duties fall to this process. */
static void finish_alone(struct gitguard *self)
{
	AUTO_STRV struct strv messages = { 0 };

	sandbox_kill(self->guard.sandbox, true);
	journal_take_over(self->journal);
	check_all(self, &messages);
	journal_flush(self->journal);
	findings_print(&messages);
}

/* A descriptor of the supervisor's that stayed open here would hide its death from others. */
static void close_the_rest(const struct gitguard *self)
{
	size_t count = self->guard.root_count + 5;
	AUTO_FREE int *kept = xcalloc(count, sizeof(int));
	int null = open("/dev/null", O_RDWR), last = STDERR_FILENO;

	dup2(null, STDIN_FILENO);
	dup2(null, STDOUT_FILENO);
	sandbox_guard_descriptors(self->guard.sandbox, kept);
	kept[2] = self->lifeline;
	kept[3] = self->guard.findings;
	kept[4] = self->run_lock;
	for (size_t i = 0; i < self->guard.root_count; i++)
		kept[5 + i] = self->guard.roots[i].fd;
	for (size_t i = 0; i < count; i++)
		last = kept[i] > last ? kept[i] : last;
	os_close_from(last + 1);
	for (int fd = STDERR_FILENO + 1; fd < last; fd++) {
		bool is_kept = false;

		for (size_t i = 0; i < count; i++)
			is_kept |= kept[i] == fd;
		if (!is_kept)
			close(fd);
	}
}

/* Each job has a thread, so that one which the agent makes slow holds up no other. */
static void keep_watch(struct gitguard *self)
{
	uv_thread_t sweep, hardlinks;

	if (uv_thread_create(&sweep, run_sweep, self) < 0 ||
	    uv_thread_create(&hardlinks, run_hardlinks, self) < 0)
		_exit(EXIT_PROJBOX);
	missing_locks_run(&self->missing_locks, &self->guard, self->lifeline);
	has_spoken(self, -1);
	self->guard.stopping = true;
	uv_thread_join(&sweep);
	uv_thread_join(&hardlinks);
	self->guard.stopping = false;
}

/* The supervisor sends a byte to stop it, hears one back, and hangs up after its own last check. */
static _Noreturn void run_process(struct gitguard *self)
{
	char byte;

	/* Outside the terminal's session, neither Ctrl-Z nor a kill of the whole job reaches it. */
	setsid();
	os_name_process("gitguard");
	close_the_rest(self);
	if (chdir("/") < 0)
		_exit(EXIT_PROJBOX);
	if (!has_spoken(self, START_DELAY_MS))
		keep_watch(self);
	while (read(self->lifeline, &byte, 1) == 1 && write(self->lifeline, &byte, 1) == 1)
		continue;
	if (!self->shared->finished)
		finish_alone(self);
	_exit(0);
}

static int start_process(struct gitguard *self, struct error *err)
{
	uv_os_sock_t ends[2];
	sigset_t all, mask;
	int result = uv_socketpair(SOCK_STREAM, 0, ends, 0, 0);

	if (result < 0)
		return error_set(err, "cannot start the git guard: %s", uv_strerror(result));
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, &mask);
	self->process = fork();
	if (self->process == 0) {
		self->lifeline = ends[1];
		run_process(self);
	}
	result = self->process < 0 ? error_errno(err, "cannot start the git guard") : 0;
	sigprocmask(SIG_SETMASK, &mask, NULL);
	close(ends[1]);
	self->lifeline = ends[0];
	return result;
}

static int prepare(struct gitguard *self, const struct policy *policy, struct error *err)
{
	AUTO_SCAN_ACCESS struct scan_access scan = { .guard = &self->guard };
	AUTO_STRV struct strv git_dirs = { 0 };

	if (findings_open(&self->guard, err) < 0 || roots_open(&self->guard, err) < 0 ||
	    hardlinks_separate(&scan, &self->tree, policy, err) < 0)
		return -1;

	/* No other run can start its agent between our looking for runs and our learning. */
	AUTO_CLOSE int lock = state_lock(&self->guard.project->state, err);
	if (lock < 0 || baseline_inherit(&self->baseline, &self->guard, err) < 0)
		return -1;
	repos_check(&scan, &self->tree, &self->baseline, REPOS_LEARN, &git_dirs);
	if (baseline_publish(&self->baseline, &self->guard, err) < 0)
		return -1;
	fd_close(&lock);

	watched_snapshot(&self->watched, &scan, policy, &git_dirs);
	missing_locks_init(&self->missing_locks, &scan);
	return 0;
}

struct gitguard *gitguard_start(const struct project *project, const struct policy *policy,
				const struct plan *plan, struct sandbox *sandbox,
				struct journal *journal, int run_lock, struct error *err)
{
	/* A process has one run, and ends with it. */
	static struct gitguard self;
	struct shared *shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE,
				     MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	if (shared == MAP_FAILED) {
		error_errno(err, "cannot start the git guard");
		return NULL;
	}
	self = (struct gitguard){ .guard = { .project = project,
					     .plan = plan,
					     .sandbox = sandbox,
					     .tally = &shared->tally },
				  .shared = shared,
				  .journal = journal,
				  .baseline = { .files = json_object() },
				  .run_lock = run_lock,
				  .lifeline = -1 };
	return prepare(&self, policy, err) < 0 || start_process(&self, err) < 0 ? NULL : &self;
}

void gitguard_tick(struct gitguard *self)
{
	if (!self->guard.tally->ended_run && has_spoken(self, 0)) {
		guard_end_run(&self->guard);
		findings_add(&self->guard, self->guard.plan->root,
			     "the run was ended: the process that guards git's hooks and config "
			     "died; start projbox again");
	}
	findings_log_new(&self->guard, self->journal);
}

void gitguard_check(struct gitguard *self)
{
	if (!missing_locks_check_moved(&self->guard))
		check_all(self, NULL);
	findings_log_new(&self->guard, self->journal);
}

void gitguard_finish(struct gitguard *self, struct strv *messages)
{
	if (write(self->lifeline, "", 1) != 1 || !has_spoken(self, STOP_TIMEOUT_MS))
		kill(self->process, SIGKILL);
	check_all(self, messages);
	self->shared->finished = true;
	fd_close(&self->lifeline);
}

bool gitguard_ended_run(const struct gitguard *self)
{
	return self->guard.tally->ended_run;
}

char *gitguard_locate(const struct gitguard *self, const char *path)
{
	return roots_now(&self->guard, path);
}

void gitguard_release(struct gitguard *self)
{
	if (!self)
		return;
	self->shared->finished = true;
	fd_close(&self->lifeline);
	while (waitpid(self->process, NULL, 0) < 0 && errno == EINTR)
		continue;
}
