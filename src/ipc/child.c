#include "ipc/child.h"

#include <errno.h>
#include <fcntl.h>
#include <openssl/crypto.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/os.h"

extern char **environ;

static bool is_kept(const struct child_options *options, int fd)
{
	for (size_t i = 0; i < options->kept_count; i++)
		if (options->kept[i] == fd)
			return true;
	return false;
}

/* A descriptor of the parent's that stayed open here would hide its death from others. */
static void close_descriptors(const struct child_options *options, int link)
{
	int null = open("/dev/null", O_RDWR), last = link;

	for (size_t i = 0; i < options->kept_count; i++)
		last = options->kept[i] > last ? options->kept[i] : last;
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (!is_kept(options, fd) && dup2(null, fd) < 0)
			_exit(EXIT_PROJBOX);
	for (int fd = STDERR_FILENO + 1; fd < last; fd++)
		if (fd != link && !is_kept(options, fd))
			close(fd);
	os_close_from(last + 1);
}

void child_erase_environment(void)
{
	for (char **variable = environ; *variable; variable++)
		OPENSSL_cleanse(*variable, strlen(*variable));
	*environ = NULL;
}

static _Noreturn void run(const struct child_options *options, int socket)
{
	struct link parent;

	/* Not setsid(): Linux schedules each session apart, which slows a tunnel by a quarter. */
	setpgid(0, 0);
	int terminal = open("/dev/tty", O_RDONLY | O_NONBLOCK);
	ioctl(terminal, TIOCNOTTY, 0);
	fd_close(&terminal);
	os_name_process(options->name);
	close_descriptors(options, socket);
	if (!options->keeps_environment)
		child_erase_environment();
	link_open(&parent, socket, PEER_TRUSTED);
	options->main(&parent, options->context);
	_exit(0);
}

int child_start(struct child *child, const struct child_options *options, struct error *err)
{
	uv_os_sock_t ends[2];
	sigset_t all, mask;

	*child = (struct child){ 0 };
	errno = -uv_socketpair(SOCK_STREAM, 0, ends, UV_NONBLOCK_PIPE, UV_NONBLOCK_PIPE);
	if (errno)
		return error_errno(err, "cannot start the process %s", options->name);
	/* If a caller left SIGCHLD ignored, a dead child's id could pass to another process. */
	struct sigaction now;
	if (sigaction(SIGCHLD, NULL, &now) == 0 && now.sa_handler == SIG_IGN)
		signal(SIGCHLD, SIG_DFL);
	sigfillset(&all);
	sigdelset(&all, SIGCHLD);
	sigprocmask(SIG_BLOCK, &all, &mask);
	pid_t pid = fork();
	if (pid == 0)
		run(options, ends[1]);
	if (pid < 0) {
		error_errno(err, "cannot start the process %s", options->name);
		close(ends[0]);
	}
	sigprocmask(SIG_SETMASK, &mask, NULL);
	close(ends[1]);
	if (pid < 0)
		return -1;
	child->pid = pid;
	link_open(&child->link, ends[0], options->peer);
	return 0;
}

void child_pause(const struct child *child, bool paused)
{
	if (child->pid > 0)
		kill(child->pid, paused ? SIGSTOP : SIGCONT);
}

void child_end(struct child *child, bool kills)
{
	if (child->pid > 0 && kills)
		kill(child->pid, SIGKILL);
	link_close(&child->link);
	while (child->pid > 0 && waitpid(child->pid, NULL, 0) < 0 && errno == EINTR)
		continue;
	child->pid = 0;
}
