/* Inside the sandbox: stands in for ssh, and copies between git and the supervisor. */

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/net.h"
#include "base/text.h"
#include "cli/control_client.h"
#include "wire/ssh_shim.h"

#define READ_BYTES (64 * KIB)
#define STILL_RUNNING (-2)

static bool read_exactly(int fd, void *bytes, size_t len)
{
	for (size_t at = 0; at < len;) {
		ssize_t got = read(fd, (char *)bytes + at, len - at);

		if (got == 0 || (got < 0 && errno != EINTR))
			return false;
		at += got > 0 ? (size_t)got : 0;
	}
	return true;
}

static int greet(int fd, const json_t *asked, struct error *err)
{
	AUTO_FREE char *line = json_dumps(asked, JSON_COMPACT);
	char answer[sizeof(SSH_SHIM_READY)] = "";

	if (!read_exactly(fd, answer, sizeof(answer) - 1) || strcmp(answer, SSH_SHIM_READY) != 0) {
		if (text_after(answer, "HTTP/1.1 5"))
			return error_set(err, "the supervisor cannot take another ssh connection; "
					      "see: projbox log");
		error_set(err, "the supervisor did not accept this run's token");
		return error_hint(err, "GIT_SSH_COMMAND works only in the run that set it");
	}
	if (fd_write_all(fd, line, strlen(line)) < 0 || fd_write_all(fd, "\n", 1) < 0)
		return error_errno(err, "cannot reach the sandbox's supervisor");
	return 0;
}

/* Writes out one frame. Returns the exit status if it was the last, or -1 if none came. */
static int copy_frame(int fd)
{
	unsigned char head[FRAME_HEAD_BYTES], bytes[READ_BYTES];

	if (!read_exactly(fd, head, sizeof(head)))
		return -1;
	size_t left =
		(size_t)head[1] << 24 | (size_t)head[2] << 16 | (size_t)head[3] << 8 | head[4];
	for (size_t len; left; left -= len) {
		len = left < sizeof(bytes) ? left : sizeof(bytes);
		if (!read_exactly(fd, bytes, len))
			return -1;
		if (head[0] == FRAME_EXIT)
			return bytes[0];
		if (head[0] == FRAME_STDERR)
			fd_write_all(STDERR_FILENO, bytes, len);
		else if (fd_write_all(STDOUT_FILENO, bytes, len) < 0)
			return EXIT_SSH;
	}
	return STILL_RUNNING;
}

static void *copy_input(void *socket)
{
	int fd = *(int *)socket;
	char bytes[READ_BYTES];

	for (ssize_t len; (len = read(STDIN_FILENO, bytes, sizeof(bytes))) != 0;)
		if (len < 0 ? errno != EINTR : fd_write_all(fd, bytes, (size_t)len) < 0)
			break;
	shutdown(fd, SHUT_WR);
	return NULL;
}

/* args are the proxy's port, the run's token, and then ssh's own. */
static int run(char *const *args, struct error *err)
{
	/* The input's thread uses it until the process ends. */
	static int fd;
	int port = args[0] && args[1] ? (int)text_number(args[0], 65535) : -1;
	int status = STILL_RUNNING;
	pthread_t input;

	if (port < 1)
		return error_set(err, "--ssh is what git runs in place of ssh inside a sandbox");
	AUTO_JSON json_t *asked = ssh_shim_request(args + 2, err);
	if (!asked || (fd = control_request(port, args[1], SSH_SHIM_PATH, err)) < 0 ||
	    greet(fd, asked, err) < 0)
		return -1;
	setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
	/* Either direction may block while the other must move. */
	if ((errno = pthread_create(&input, NULL, copy_input, &fd)))
		return error_errno(err, "cannot start a thread");
	while (status == STILL_RUNNING)
		status = copy_frame(fd);
	return status < 0 ? error_set(err, "the supervisor closed the connection") : status;
}

int ssh_shim_main(char *const *args)
{
	struct error err;

	signal(SIGPIPE, SIG_IGN);
	int status = run(args, &err);
	if (status < 0)
		error_print(&err);
	return status < 0 ? EXIT_SSH : status;
}
