#include "ipc/spawner.h"

#include <signal.h>
#include <unistd.h>

#include "base/os.h"
#include "base/program.h"
#include "ipc/job.h"

enum { SPAWN, KILL, STOP };

static struct child spawner;
static struct error problem = { .text = "cannot start a process: there is no spawner" };

/* No child is reaped before it is killed, so its id cannot have passed to another process. */
static void end_children(pid_t *pids, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (pids[i] > 0)
			kill(pids[i], SIGKILL);
	for (size_t i = 0; i < count; i++) {
		if (pids[i] > 0)
			program_wait(pids[i]);
		pids[i] = 0;
	}
}

static pid_t spawn(const struct spawner_program *program, struct message *order)
{
	struct child_options options = { .name = order->texts[0],
					 .main = program->main,
					 .has_own_session = order->numbers[1] };
	struct error err;
	pid_t pid = order->fds[0] < 0 ? -1 : child_fork(&options, dup(order->fds[0]), &err);
	struct link link;

	if (pid < 0 && order->fds[0] >= 0) {
		link_open(&link, message_take_fd(order, 0), PEER_TRUSTED);
		job_send_done(&link, -1, &err);
		link_close(&link);
	}
	return pid;
}

static void serve(struct link *parent, void *context)
{
	const struct spawner_program *program = context;
	AUTO_FREE pid_t *pids = NULL;
	size_t count = 0;

	if (chdir("/") < 0)
		return;
	program->prepare();
	for (;;) {
		AUTO_MESSAGE struct message order = { 0 };

		if (link_await(parent, &order, -1, IGNORE_ERROR) < 0)
			break;
		if (order.numbers[0] == STOP) {
			end_children(pids, count);
			break;
		}
		if (order.numbers[0] == SPAWN && os_is_macos)
			job_send_done(parent, 0, NULL);
		if (order.numbers[0] == SPAWN)
			*ARRAY_PUSH(pids, count) = spawn(program, &order);
		else if (order.numbers[1] - 1 < count)
			end_children(&pids[order.numbers[1] - 1], 1);
	}
}

void spawner_start(const struct spawner_program *program)
{
	child_start(&spawner,
		    &(struct child_options){ .name = "projbox-spawn",
					     .peer = PEER_JOB,
					     .main = serve,
					     .context = (void *)program },
		    &problem);
}

int spawner_spawn(struct link *link, const char *name, enum peer peer, bool has_own_session,
		  struct error *err)
{
	static int count;

	if (spawner.pid <= 0) {
		*err = problem;
		return -1;
	}
	AUTO_CLOSE int socket = child_open_link(link, peer, err);
	if (socket < 0)
		return -1;
	link_send_now(&spawner.link,
		      MESSAGE(JOB_ORDER_WITH_FD, .numbers = { SPAWN, has_own_session }, TEXTS(name),
			      .fds = { socket }));
	/* macOS takes a socket for garbage if all that refers to it is a message on its way. */
	AUTO_MESSAGE struct message arrived = { 0 };
	if (link_await(&spawner.link, &arrived, os_is_macos ? -1 : 0, err) < 0) {
		link_close(&spawner.link);
		link_close(link);
		return error_set(err,
				 "the process projbox-spawn, which starts the others, is gone");
	}
	return ++count;
}

void spawner_kill(int number)
{
	link_send_now(&spawner.link, MESSAGE(JOB_ORDER, .numbers = { KILL, (uint64_t)number }));
}

void spawner_dismiss(void)
{
	link_send_now(&spawner.link, MESSAGE(JOB_ORDER, .numbers = { STOP }));
	link_close(&spawner.link);
}

void spawner_stop(void)
{
	spawner_dismiss();
	child_end(&spawner, false);
}
