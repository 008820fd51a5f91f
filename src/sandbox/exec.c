#include "sandbox/exec.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/net.h"

extern char **environ;

static sigset_t original_mask;

int exec_check_streams(struct error *err)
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

void exec_block_signals(void)
{
	sigset_t all;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, &original_mask);
}

void exec_restore_signals(void)
{
	sigprocmask(SIG_SETMASK, &original_mask, NULL);
}

void exec_forked(void)
{
	exec_restore_signals();
	net_raise_descriptor_limit();
}

void exec_limit_processes(uint64_t max)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NPROC, &limit) < 0)
		return;
	limit.rlim_cur = max < limit.rlim_cur ? max : limit.rlim_cur;
	limit.rlim_max = max < limit.rlim_max ? max : limit.rlim_max;
	setrlimit(RLIMIT_NPROC, &limit);
}

bool exec_is_near_limit(uint64_t count, uint64_t max)
{
	return count + 4 + max / 20 >= max;
}

_Noreturn void exec_command(const struct strv *argv, const struct strv *env)
{
	const char *command = argv->items[0];

	environ = env->items;
	exec_restore_signals();
	execvp(command, argv->items);
	bool missing = errno == ENOENT || errno == ENOTDIR;
	if (missing && !strchr(command, '/'))
		notice("%s: command not found", command);
	else
		notice("cannot run %s: %s", command, strerror(errno));
	_exit(missing ? 127 : 126);
}
