#include "sandbox/macos/members.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/os.h"
#include "sandbox/macos/darwin.h"

/* A process that is stuck in the kernel must not hold projbox for ever. */
#define MAX_ROUNDS 1000
#define ROUND_PAUSE_US 2000

/* Returns how many processes still needed the signal. */
static size_t signal_once(const char *run_id, int number)
{
	AUTO_FREE struct member *members = NULL;
	size_t count = darwin_members(run_id, &members), signalled = 0;

	for (size_t i = 0; i < count; i++)
		if (number != SIGSTOP || !members[i].stopped)
			signalled += kill(members[i].pid, number) == 0;
	return signalled;
}

void members_signal(const char *run_id, int number)
{
	bool insist = number == SIGSTOP || number == SIGKILL;

	for (int round = 0; signal_once(run_id, number) && insist && round < MAX_ROUNDS; round++)
		usleep(ROUND_PAUSE_US);
}

/* The watcher starts its own session, so that a signal to the whole job does not kill it. */
static _Noreturn void watch(int lifeline, const char *run_id)
{
	sigset_t all;
	char byte;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	setsid();
	dup2(lifeline, STDIN_FILENO);
	os_close_from(STDOUT_FILENO);
	while (read(STDIN_FILENO, &byte, 1) < 0 && errno == EINTR)
		;
	members_signal(run_id, SIGKILL);
	_exit(0);
}

int watcher_start(struct watcher *watcher, const char *run_id, struct error *err)
{
	int ends[2];

	if (pipe(ends) < 0)
		return error_errno(err, "cannot make a pipe");
	AUTO_CLOSE int watched = ends[0];
	AUTO_CLOSE int held = ends[1];
	pid_t pid = fcntl(held, F_SETFD, FD_CLOEXEC) < 0 ? -1 : fork();

	if (pid < 0)
		return error_errno(err, "cannot start the process that ends the run");
	if (pid == 0)
		watch(watched, run_id);
	*watcher = (struct watcher){ pid, held };
	held = -1;
	return 0;
}

void watcher_finish(struct watcher *watcher)
{
	if (!watcher->pid)
		return;
	fd_close(&watcher->lifeline);
	while (waitpid(watcher->pid, NULL, 0) < 0 && errno == EINTR)
		;
	watcher->pid = 0;
}
