/* Confines a child as the proxy's worker is confined, and sees what it can still do. */

#include <fcntl.h>
#include <openssl/rand.h>
#include <poll.h>
#include <unistd.h>

#include "base/net.h"
#include "base/os.h"
#include "cli/doctor/doctor.h"
#include "ipc/child.h"
#include "ipc/job.h"
#include "run/worker.h"

#define SHELL "/bin/sh"
#define PATIENCE_MS 10000

static bool can_open(void)
{
	AUTO_CLOSE int fd = open(SHELL, O_RDONLY | O_CLOEXEC);

	return fd >= 0;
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

static int try_all_but_exec(struct error *err)
{
	AUTO_CLOSE int listener = net_listen_loopback(os_socket(AF_INET), AF_INET, 0);
	int port = net_local_port(listener);
	AUTO_CLOSE int client = net_connect_loopback(socket(AF_INET, SOCK_STREAM, 0), port);
	static uv_loop_t loop;

	probe_facts.supervisor = getppid();
	if (!can_open() || client < 0 ||
	    poll(&(struct pollfd){ .fd = listener, .events = POLLIN }, 1, PATIENCE_MS) != 1)
		return error_errno(err, "should work before it is confined, and was refused");
	if (worker_prepare(&loop, err) < 0)
		return -1;
	if (!can_serve(&loop, listener))
		return error_errno(err, "should work, and was refused: serving a client");
	if (can_open())
		return error_set(err, "should be refused, and worked: opening a file");
	if (net_connect_loopback(socket(AF_INET, SOCK_STREAM, 0), port) >= 0)
		return error_set(err, "should be refused, and worked: making a connection");
	if (attempt_read_environment("outside") == 0)
		return error_set(err,
				 "should be refused, and worked: reading projbox's environment");
	return 0;
}

/* It answers twice, unless a program that runs takes its place. */
static void try_confined(struct link *doctor, void *err)
{
	job_send_done(doctor, try_all_but_exec(err), err);
	execl(SHELL, "sh", "-c", ":", (char *)NULL);
	job_send_done(doctor, 0, err);
}

int worker_check_confinement(struct error *err)
{
	const struct child_options options = { .name = "projbox-doctor",
					       .peer = PEER_JOB,
					       .main = try_confined,
					       .context = err,
					       .keeps_environment = true };
	AUTO_JOB_ANSWER struct job_answer answer = { 0 };
	struct child child;

	if (child_start(&child, &options, err) < 0)
		return -1;
	int result = job_await(&child.link, "it", &answer, -1, err);
	if (result == JOB_BROKEN)
		result = error_set(err, "should work, and was refused: writing to its socket");
	else if (result == 0 && job_await(&child.link, "it", &answer, -1, err) < 0)
		result = error_set(err, "should be refused, and worked: running a program");
	child_end(&child, true);
	return result;
}
