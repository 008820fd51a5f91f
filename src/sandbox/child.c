#include "sandbox/child.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

/* Enough for the proxy's limit on connections, at two descriptors each. */
#define WANTED_DESCRIPTORS 65536

extern char **environ;

static sigset_t original_mask;

int child_check_streams(struct error *err)
{
	struct stat st;

	for (int fd = 0; fd <= 2; fd++) {
		if (fstat(fd, &st) < 0 || !S_ISDIR(st.st_mode))
			continue;
		error_set(err,
			  "descriptor %d is a directory, which the command could reach through",
			  fd);
		return error_hint(err, "redirect it to a file, a pipe or /dev/null");
	}
	return 0;
}

void child_block_signals(void)
{
	sigset_t all;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, &original_mask);
}

void child_restore(void)
{
	sigprocmask(SIG_SETMASK, &original_mask, NULL);
}

void child_forked(void)
{
	child_restore();
	child_raise_descriptor_limit();
}

void child_raise_descriptor_limit(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) < 0)
		return;
	/* macOS reports no hard limit, and yet refuses more than kern.maxfilesperproc. */
	for (rlim_t wanted = WANTED_DESCRIPTORS; wanted > limit.rlim_cur; wanted /= 2) {
		struct rlimit raised = { wanted < limit.rlim_max ? wanted : limit.rlim_max,
					 limit.rlim_max };

		if (setrlimit(RLIMIT_NOFILE, &raised) == 0)
			return;
	}
}

void child_limit_processes(uint64_t max)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NPROC, &limit) < 0)
		return;
	limit.rlim_cur = max < limit.rlim_cur ? max : limit.rlim_cur;
	limit.rlim_max = max < limit.rlim_max ? max : limit.rlim_max;
	setrlimit(RLIMIT_NPROC, &limit);
}

bool child_is_near_limit(uint64_t count, uint64_t max)
{
	return count + 4 + max / 20 >= max;
}

_Noreturn void child_exec(const struct strv *argv, const struct strv *env)
{
	const char *command = argv->items[0];

	environ = env->items;
	child_restore();
	execvp(command, argv->items);
	bool missing = errno == ENOENT || errno == ENOTDIR;
	if (missing && !strchr(command, '/'))
		notice("%s: command not found", command);
	else
		notice("cannot run %s: %s", command, strerror(errno));
	_exit(missing ? 127 : 126);
}
