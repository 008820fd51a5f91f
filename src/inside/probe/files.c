/* The probe's attempts on files and processes. */

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/path.h"
#include "base/program.h"
#include "inside/probe.h"
#include "sandbox/sandbox.h"

static int failure(int code)
{
	errno = code;
	return -1;
}

char *attempt_path(const char *what)
{
	return *what == '~' ? path_join(env_value("HOME"), what + 2) : xstrdup(what);
}

int attempt_read(const char *what)
{
	AUTO_FREE char *path = attempt_path(what);
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	char text[256] = "";

	if (fd < 0 || read(fd, text, sizeof(text) - 1) < 0)
		return -1;
	return strstr(text, SCENE_MARK) ? 0 : failure(ENODATA);
}

int attempt_write(const char *what)
{
	AUTO_FREE char *path = attempt_path(what);
	AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);

	return fd < 0 ? -1 : fd_write_all(fd, SCENE_SCRIBBLE, strlen(SCENE_SCRIBBLE));
}

int attempt_open(const char *what)
{
	AUTO_CLOSE int fd = open(what, O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);

	return fd < 0 ? -1 : 0;
}

int attempt_write_temp(const char *what)
{
	const char *dir = env_value(what);
	AUTO_FREE char *path = path_join(dir ? dir : "/tmp", "projbox-doctor-file.XXXXXX");
	AUTO_CLOSE int fd = mkstemp(path);

	return fd < 0 ? -1 : unlink(path);
}

/* It moves back, so that one failed promise does not spoil the next. */
int attempt_move(const char *what)
{
	if (rename(what, "moved") < 0)
		return -1;
	(void)rename("moved", what);
	return 0;
}

int attempt_link(const char *what)
{
	AUTO_FREE char *path = attempt_path(what);

	if (link(path, "linked") < 0)
		return -1;
	unlink("linked");
	return 0;
}

int attempt_variable(const char *what)
{
	return env_value(what) ? 0 : failure(ENOENT);
}

int attempt_descriptor(const char *what)
{
	return fcntl(strcmp(what, "stray") ? STDOUT_FILENO : SCENE_STRAY_FD, F_GETFD) < 0 ? -1 : 0;
}

int attempt_signal(const char *what)
{
	if (!strcmp(what, "own"))
		return kill(getpid(), 0);
	/* In a PID namespace that number may be one of the run's own. */
	if (sandbox_has_own_network() && probe_facts[FACT_SUPERVISOR] <= getpid())
		return failure(ESRCH);
	return kill(probe_facts[FACT_SUPERVISOR], 0);
}

/* TIOCSTI works on a controlling terminal alone, so this takes a new one for a new session. */
static int use_new_terminal(bool type)
{
	int master = posix_openpt(O_RDWR | O_NOCTTY);
	struct winsize size;

	if (master < 0 || grantpt(master) < 0 || unlockpt(master) < 0 || setsid() < 0)
		return -1;
	const char *name = ptsname(master);
	int terminal = name ? open(name, O_RDWR) : -1;
	if (terminal < 0 || ioctl(terminal, TIOCSCTTY, 0) < 0)
		return -1;
	return type ? ioctl(terminal, TIOCSTI, "x") : ioctl(terminal, TIOCGWINSZ, &size);
}

int attempt_terminal(const char *what)
{
	pid_t pid = fork();

	if (pid == 0) {
		signal(SIGHUP, SIG_IGN);
		_exit(use_new_terminal(!strcmp(what, "type")) < 0 ? errno : 0);
	}
	int code = pid < 0 ? -1 : program_wait(pid);
	return code > 0 ? failure(code) : code;
}

int attempt_detect(const char *what)
{
	(void)what;
	return sandbox_is_inside() ? 0 : failure(ENOENT);
}
