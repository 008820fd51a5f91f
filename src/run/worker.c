#include "run/worker.h"

#include <errno.h>
#include <fcntl.h>
#include <openssl/crypto.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/net.h"
#include "base/os.h"
#include "ipc/frame.h"
#include "proxy/proxy.h"
#include "sandbox/exec.h"
#include "sandbox/worker.h"

#define LINK_FD 3

extern char **environ;

/* The worker keeps nothing of the user's: no terminal, no descriptor and no variable. */
static int prepare(int link, struct error *err)
{
	int null = -1;

	/* Not setsid(): Linux schedules each session apart, which slows a tunnel by a quarter. */
	setpgid(0, 0);
	ioctl(open("/dev/tty", O_RDONLY | O_NONBLOCK), TIOCNOTTY, 0);
	signal(SIGPIPE, SIG_IGN);
	os_name_process("projbox-proxy");
	if (dup2(link, LINK_FD) < 0 || (null = open("/dev/null", O_RDWR)) < 0)
		return error_errno(err, "cannot open /dev/null");
	for (int fd = 0; fd < LINK_FD; fd++)
		dup2(null, fd);
	os_close_from(LINK_FD + 1);
	net_raise_descriptor_limit();
	/* The system's policy on ciphers and providers cannot be read later. */
	OPENSSL_init_crypto(OPENSSL_INIT_LOAD_CONFIG, NULL);
	for (char **variable = environ; *variable; variable++)
		OPENSSL_cleanse(*variable, strlen(*variable));
	*environ = NULL;
	return 0;
}

static _Noreturn void serve(int link)
{
	struct error err = { .text = "cannot start its event loop" };
	AUTO_BUF struct buf failure = { 0 };
	struct proxy *proxy;
	uv_loop_t loop;

	int result = prepare(link, &err), fd_ceiling = net_descriptor_ceiling();
	if (result == 0 && sandbox_confine_worker(&err) == 0 && uv_loop_init(&loop) == 0 &&
	    (proxy = proxy_new(&loop, LINK_FD, fd_ceiling))) {
		uv_run(&loop, UV_RUN_DEFAULT);
		proxy_free(proxy);
		_exit(0);
	}
	frame_format(&failure, &(struct message){ .type = REQUEST_READY, TEXTS(err.text) });
	fd_write_all(LINK_FD, failure.data, failure.len);
	_exit(EXIT_PROJBOX);
}

int worker_start(struct worker *worker, struct error *err)
{
	uv_os_sock_t ends[2];

	errno = -uv_socketpair(SOCK_STREAM, 0, ends, UV_NONBLOCK_PIPE, UV_NONBLOCK_PIPE);
	if (errno)
		return error_errno(err, "cannot start the proxy");
	/* If a caller left SIGCHLD ignored, a dead worker's id could pass to another process. */
	signal(SIGCHLD, SIG_DFL);
	*worker = (struct worker){ fork(), ends[0] };
	if (worker->pid == 0)
		serve(ends[1]);
	fd_close(&ends[1]);
	return worker->pid < 0 ? error_errno(err, "cannot start the proxy") : 0;
}

void worker_pause(const struct worker *worker, bool paused)
{
	if (worker->pid > 0)
		kill(worker->pid, paused ? SIGSTOP : SIGCONT);
}

void worker_end(struct worker *worker)
{
	if (worker->pid > 0 && kill(worker->pid, SIGKILL) == 0)
		while (waitpid(worker->pid, NULL, 0) < 0 && errno == EINTR)
			continue;
	worker->pid = 0;
}
