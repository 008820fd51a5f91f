/* Confines a child as the proxy's worker is confined, and sees what it can still do. */

#include <errno.h>
#include <fcntl.h>
#include <openssl/rand.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/net.h"
#include "base/os.h"
#include "cli/doctor/doctor.h"
#include "run/worker.h"

#define SHELL "/bin/sh"
#define PATIENCE_MS 10000

static bool can_open(void)
{
	AUTO_CLOSE int fd = open(SHELL, O_RDONLY | O_CLOEXEC);

	return fd >= 0;
}

static int connect_to(int port)
{
	struct sockaddr_storage address;
	socklen_t len = net_loopback(&address, AF_INET, port);
	int fd = socket(AF_INET, SOCK_STREAM, 0);

	if (fd >= 0 && connect(fd, (struct sockaddr *)&address, len) < 0)
		fd_close(&fd);
	return fd;
}

/* These are the worker's calls that a system's sandbox might check. */
static bool can_serve(uv_loop_t *loop, int listener)
{
	AUTO_CLOSE int client = os_accept(listener);
	static uv_poll_t handle;
	unsigned char key[32];

	return client >= 0 && net_local_port(client) > 0 && RAND_bytes(key, sizeof(key)) == 1 &&
	       uv_poll_init(loop, &handle, client) == 0 && shutdown(client, SHUT_WR) == 0;
}

/* Sends a struct error, which is empty if all was refused. A program that runs sends nothing. */
static _Noreturn void try_confined(int report, int listener)
{
	int port = net_local_port(listener);
	AUTO_CLOSE int client = connect_to(port);
	struct error err = { 0 };
	uv_loop_t loop;

	probe_facts.supervisor = getppid();
	if (!can_open() || client < 0 ||
	    poll(&(struct pollfd){ .fd = listener, .events = POLLIN }, 1, PATIENCE_MS) != 1) {
		error_errno(&err, "should work before it is confined, and was refused");
	} else if (worker_prepare(&loop, &err) == 0) {
		if (!can_serve(&loop, listener))
			error_errno(&err, "should work, and was refused: serving a client");
		else if (can_open())
			error_set(&err, "should be refused, and worked: opening a file");
		else if (connect_to(port) >= 0)
			error_set(&err, "should be refused, and worked: making a connection");
		else if (attempt_read_environment("outside") == 0)
			error_set(&err,
				  "should be refused, and worked: reading projbox's environment");
		else
			execl(SHELL, "sh", "-c", ":", (char *)NULL);
	}
	_exit(fd_write_all(report, &err, sizeof(err)) < 0);
}

int worker_check_confinement(struct error *err)
{
	AUTO_CLOSE int listener = net_listen_loopback(os_socket(AF_INET), AF_INET, 0);
	int ends[2] = { -1, -1 }, status = 0;
	pid_t pid = listener < 0 || socketpair(AF_UNIX, SOCK_STREAM, 0, ends) < 0 ? -1 : fork();

	if (pid == 0)
		try_confined(ends[1], listener);
	if (pid < 0)
		error_errno(err, "cannot start a process to confine");
	fd_close(&ends[1]);
	AUTO_CLOSE int report = ends[0];
	if (pid < 0)
		return -1;

	ssize_t len = recv(report, err, sizeof(*err), MSG_WAITALL);
	while (waitpid(pid, &status, 0) < 0 && errno == EINTR)
		continue;
	if (len == sizeof(*err))
		return *err->text ? -1 : 0;
	if (status)
		return error_set(err, "should work, and was refused: writing to its socket");
	return error_set(err, "should be refused, and worked: running a program");
}
