/* The supervisor's side of the Linux back end. */
#include "sandbox/sandbox.h"

#include <errno.h>
#include <linux/magic.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/net.h"
#include "sandbox/exec.h"
#include "sandbox/linux/channel.h"
#include "sandbox/linux/init.h"
#include "sandbox/linux/landlock.h"
#include "sandbox/linux/limits.h"
#include "sandbox/linux/mounts.h"
#include "sandbox/linux/sockets.h"
#include "sandbox/linux/state.h"

/* Below the ephemeral ports, and no usual server's. The network is the sandbox's own. */
#define FIRST_PROXY_PORT 29128

const enum platform sandbox_platform = PLATFORM_LINUX;

bool sandbox_is_inside(void)
{
	struct statfs marker;

	return statfs(MOUNTS_MARKER, &marker) == 0 && marker.f_type == TMPFS_MAGIC &&
	       prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1;
}

static bool is_local_port(const struct plan *plan, int port)
{
	for (size_t i = 0; i < plan->local_port_count; i++)
		if (plan->local_ports[i] == port)
			return true;
	return false;
}

struct sandbox *sandbox_new(const struct plan *plan, bool transparent, struct error *err)
{
	if (exec_check_streams(err) < 0)
		return NULL;
	struct sandbox *sandbox = xcalloc(1, sizeof(*sandbox));
	*sandbox = (struct sandbox){ .plan = plan,
				     .proxy_port = FIRST_PROXY_PORT,
				     .init_fd = -1,
				     .requests = -1,
				     .events = -1,
				     .diag = -1,
				     .gateway_news = -1,
				     .syns = -1,
				     .transparent = transparent };
	while (is_local_port(plan, sandbox->proxy_port))
		sandbox->proxy_port++;
	return sandbox;
}

int sandbox_proxy_port(const struct sandbox *sandbox)
{
	return sandbox->proxy_port;
}

static bool setting_is(const char *path, const char *value)
{
	AUTO_FREE char *line = file_first_line(path);

	return line && !strcmp(line, value);
}

/* Adds a hint. Each way of disabling user namespaces fails a different step, so all use this. */
static int add_hint(struct error *err)
{
	if (*err->hint)
		return -1;
	if (err->code == ENOSYS)
		return error_hint(
			err,
			"projbox needs Linux 5.12 or later, with no seccomp filter in its way");
	if (err->code != EPERM && err->code != EACCES && err->code != ENOSPC &&
	    err->code != EUSERS && err->code != EINVAL)
		return error_hint(err, "the command was not run; 'projbox doctor' tries each step");
	if (setting_is("/proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1"))
		return error_hint(
			err,
			"AppArmor restricts user namespaces here: install projbox's profile with "
			"'sudo make install-apparmor', or install the .deb");
	if (setting_is("/proc/sys/kernel/unprivileged_userns_clone", "0"))
		return error_hint(
			err,
			"allow user namespaces: sudo sysctl kernel.unprivileged_userns_clone=1");
	return error_hint(err, "projbox needs user namespaces: raise the sysctl "
			       "user.max_user_namespaces above 0, or in "
			       "Docker add --security-opt seccomp=unconfined --security-opt "
			       "systempaths=unconfined");
}

int sandbox_start(struct sandbox *sandbox, const struct strv *argv, const struct strv *env,
		  struct error *err)
{
	AUTO_CLOSE int socket_list = sockets_open_list(err);
	int requests[2], events[2];

	if (socket_list < 0 || channel_open(requests, err) < 0)
		return -1;
	sandbox->requests = requests[0];
	AUTO_CLOSE int their_requests = requests[1];
	if (channel_open(events, err) < 0)
		return -1;
	sandbox->events = events[0];
	AUTO_CLOSE int their_events = events[1];
	struct init_config config = { sandbox->plan, argv,	  env,
				      geteuid(),     getegid(),	  their_requests,
				      their_events,  socket_list, sandbox->transparent };

	/* If the caller left SIGCHLD ignored, the kernel would discard exit statuses. */
	signal(SIGCHLD, SIG_DFL);
	exec_block_signals();
	/* The network namespace is slow to create, so that is done later, during the mounts. */
	sandbox->init = (pid_t)syscall(SYS_clone,
				       CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWIPC |
					       CLONE_PIDFD | SIGCHLD,
				       0, &sandbox->init_fd, 0, 0);
	if (sandbox->init == 0) {
		close(sandbox->requests);
		close(sandbox->events);
		init_run(&config);
	}
	if (sandbox->init < 0)
		error_errno(err, "cannot create the sandbox's namespaces");
	exec_forked();
	return sandbox->init < 0 ? add_hint(err) : 0;
}

int sandbox_request(const struct sandbox *sandbox, enum init_message_type type, int value,
		    int attached)
{
	struct init_message message = { .type = type, .value = value };
	int fd = -1;

	if (channel_send(sandbox->requests, &message, attached) == 0)
		channel_receive(sandbox->requests, &message, &fd);
	return fd;
}

int sandbox_proxy_listeners(struct sandbox *sandbox, int listeners[2], struct error *err)
{
	struct init_message message;

	if (channel_receive(sandbox->events, &message, NULL) < 0)
		return error_set(err, "the sandbox died while it was being set up");
	if (message.type != MESSAGE_READY) {
		*err = message.err;
		return add_hint(err);
	}
	listeners[0] =
		net_listen_loopback(sandbox_socket(sandbox, AF_INET), AF_INET, sandbox->proxy_port);
	listeners[1] = -1;
	if (listeners[0] < 0)
		return error_errno(err, "cannot open the proxy's port in the sandbox");
	return 0;
}

static void on_event(uv_poll_t *poll, int status, int events)
{
	struct sandbox *sandbox = poll->data;
	struct init_message message;

	(void)status;
	(void)events;
	if (channel_receive(sandbox->events, &message, NULL) < 0) {
		/* Init was killed from outside. This also waits for its whole namespace. */
		message = (struct init_message){ .type = MESSAGE_ENDED, .value = SIGKILL };
		waitpid(sandbox->init, NULL, 0);
		sandbox->init = 0;
	}
	if (message.type == MESSAGE_STOPPED) {
		sandbox->callbacks.stopped(sandbox->callbacks.context);
		return;
	}
	if (message.type == MESSAGE_LIMIT) {
		sandbox->callbacks.limit_reached(sandbox->callbacks.context,
						 (enum key_id)message.value);
		return;
	}
	if (message.type == MESSAGE_FAILED) {
		notice("the run was ended: %s", message.err.text);
		message.value = W_EXITCODE(EXIT_PROJBOX, 0);
	}
	uv_poll_stop(poll);
	sandbox->callbacks.ended(sandbox->callbacks.context, message.value);
}

int sandbox_go(struct sandbox *sandbox, uv_loop_t *loop, const struct sandbox_events *events,
	       struct error *err)
{
	int result = uv_poll_init(loop, &sandbox->poll, sandbox->events);

	if (result < 0)
		return error_set(err, "cannot watch the sandbox: %s", uv_strerror(result));
	sandbox->callbacks = *events;
	sandbox->poll.data = sandbox;
	uv_poll_start(&sandbox->poll, UV_READABLE, on_event);
	sandbox_request(sandbox, MESSAGE_GO, 0, -1);
	return 0;
}

void sandbox_signal(struct sandbox *sandbox, int number)
{
	sandbox_request(sandbox, MESSAGE_SIGNAL, number, -1);
}

void sandbox_signal_all(struct sandbox *sandbox, int number)
{
	sandbox_request(sandbox, MESSAGE_SIGNAL_ALL, number, -1);
}

void sandbox_guard_descriptors(const struct sandbox *sandbox, int fds[2])
{
	fds[0] = sandbox->init_fd;
	fds[1] = sandbox->requests;
}

/* The first process counts as ended only once the kernel has killed all of its namespace. */
void sandbox_kill(struct sandbox *sandbox, bool wait)
{
	syscall(SYS_pidfd_send_signal, sandbox->init_fd, SIGKILL, NULL, 0);
	while (wait &&
	       poll(&(struct pollfd){ .fd = sandbox->init_fd, .events = POLLIN }, 1, -1) < 0 &&
	       errno == EINTR)
		continue;
}

void sandbox_lock(struct sandbox *sandbox, const char *dir)
{
	struct init_message message = { .type = MESSAGE_LOCK };

	snprintf(message.path, sizeof(message.path), "%s", dir);
	channel_send(sandbox->requests, &message, -1);
}

void sandbox_end(struct sandbox *sandbox)
{
	if (!sandbox || sandbox->init <= 0)
		return;
	kill(sandbox->init, SIGKILL);
	while (waitpid(sandbox->init, NULL, 0) < 0 && errno == EINTR)
		continue;
}

void sandbox_describe_gaps(struct strv *gaps)
{
	int version = landlock_version();

	if (limits_obstacle())
		strv_take(gaps, xasprintf("[limits] processes does not hold here: %s",
					  limits_obstacle()));
	if (version < LANDLOCK_WITH_FILES)
		strv_add(gaps,
			 "this kernel has no usable Landlock: mounts alone guard files, so named "
			 "pipes outside, and a file given as standard input, can be written");
	if (version < LANDLOCK_WITH_FILES)
		strv_add(gaps,
			 "without Landlock (Linux 5.19), the processes that read and write the "
			 "checkout have no network, but can reach all of your files");
	else if (version < LANDLOCK_WITH_SCOPES)
		strv_add(gaps,
			 version < 3
				 ? "before Linux 6.2, the process that reads the checkout can "
				   "empty its files; "
				   "before 6.12, it and the writer can signal your other processes"
				 : "before Linux 6.12, the processes that read and write the "
				   "checkout can "
				   "signal your other processes");
	if (version < LANDLOCK_WITH_SCOPES)
		strv_add(gaps,
			 "this kernel cannot scope signals (Landlock 6): the agent can signal the "
			 "other commands of its pipeline, though not kill projbox");
	if (version < LANDLOCK_WITH_SOCKETS)
		strv_add(gaps, "this kernel cannot refuse outside unix sockets (Landlock 9): they "
			       "are hidden by name, so one made mid-run in a readable directory "
			       "shows for up to a second");
}
