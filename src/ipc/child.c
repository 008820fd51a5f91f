#include "ipc/child.h"

#include <errno.h>
#include <fcntl.h>
#include <openssl/crypto.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/os.h"
#include "base/program.h"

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

	if (options->has_own_session) {
		setsid();
	} else {
		AUTO_CLOSE int terminal = open("/dev/tty", O_RDONLY | O_NONBLOCK);

		setpgid(0, 0);
		ioctl(terminal, TIOCNOTTY, 0);
	}
	os_name_process(options->name);
	close_descriptors(options, socket);
	if (!options->keeps_environment)
		child_erase_environment();
	link_open(&parent, socket, PEER_TRUSTED);
	options->main(&parent, options->context);
	_exit(0);
}

int child_open_link(struct link *link, enum peer peer, struct error *err)
{
	uv_os_sock_t ends[2];

	errno = -uv_socketpair(SOCK_STREAM, 0, ends, UV_NONBLOCK_PIPE, UV_NONBLOCK_PIPE);
	if (errno)
		return error_errno(err, "cannot start a process");
	link_open(link, ends[0], peer);
	return ends[1];
}

pid_t child_fork(const struct child_options *options, int socket, struct error *err)
{
	struct sigaction now;
	sigset_t all, mask;

	/* If a caller left SIGCHLD ignored, a dead child's id could pass to another process. */
	if (sigaction(SIGCHLD, NULL, &now) == 0 && now.sa_handler == SIG_IGN)
		signal(SIGCHLD, SIG_DFL);
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, &mask);
	pid_t pid = fork();
	if (pid == 0)
		run(options, socket);
	if (pid < 0) {
		error_errno(err, "cannot start the process %s", options->name);
		error_hint(err, "free some memory, or raise the limit on processes ('ulimit -u')");
	}
	sigprocmask(SIG_SETMASK, &mask, NULL);
	close(socket);
	return pid;
}

int child_start(struct child *child, const struct child_options *options, struct error *err)
{
	*child = (struct child){ 0 };
	int socket = child_open_link(&child->link, options->peer, err);

	if (socket >= 0 && (child->pid = child_fork(options, socket, err)) > 0)
		return 0;
	child_end(child, false);
	return -1;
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
	if (child->pid > 0)
		program_wait(child->pid);
	child->pid = 0;
}
