/* The supervisor's side of the Linux back end. */
#include "sandbox/sandbox.h"

#include <errno.h>
#include <linux/magic.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/net.h"
#include "base/program.h"
#include "sandbox/exec.h"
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

struct sandbox *sandbox_new(const struct plan *plan, bool transparent, struct error *err)
{
	if (exec_check_streams(err) < 0)
		return NULL;
	struct sandbox *sandbox = xcalloc(1, sizeof(*sandbox));
	*sandbox = (struct sandbox){ .plan = plan,
				     .proxy_port = FIRST_PROXY_PORT,
				     .init_fd = -1,
				     .diag = -1,
				     .syns = -1,
				     .transparent = transparent };
	while (net_has_port(plan->local_ports, plan->local_port_count, sandbox->proxy_port))
		sandbox->proxy_port++;
	return sandbox;
}

int sandbox_proxy_port(const struct sandbox *sandbox)
{
	return sandbox->proxy_port;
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
	if (file_first_line_is("/proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1"))
		return error_hint(
			err,
			"AppArmor restricts user namespaces here: install projbox's profile with "
			"'sudo make install-apparmor', or install the .deb");
	if (file_first_line_is("/proc/sys/kernel/unprivileged_userns_clone", "0"))
		return error_hint(
			err,
			"allow user namespaces: sudo sysctl kernel.unprivileged_userns_clone=1");
	return error_hint(err, "projbox needs user namespaces: raise the sysctl "
			       "user.max_user_namespaces above 0, or in "
			       "Docker add --security-opt seccomp=unconfined --security-opt "
			       "systempaths=unconfined");
}

/*
 * Packets keep the keeper's orders and the supervisor's apart. They also make a read take only one
 * message, so that none waits in a queue where poll() cannot see it.
 */
static int open_links(struct link *ours, struct link *theirs, struct error *err)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) < 0)
		return error_errno(err, "cannot open a channel to the sandbox");
	link_open(ours, ends[0], PEER_TRUSTED);
	link_open(theirs, ends[1], PEER_TRUSTED);
	return 0;
}

int sandbox_start(struct sandbox *sandbox, const struct strv *argv, const struct strv *env,
		  struct error *err)
{
	AUTO_CLOSE int socket_list = sockets_open_list(err);
	struct init_config config = { sandbox->plan,
				      argv,
				      env,
				      geteuid(),
				      getegid(),
				      .socket_list = socket_list,
				      .transparent = sandbox->transparent };

	if (socket_list < 0 || open_links(&sandbox->orders, &config.orders, err) < 0 ||
	    open_links(&sandbox->events, &config.events, err) < 0)
		return -1;

	/* If the caller left SIGCHLD ignored, the kernel would discard exit statuses. */
	signal(SIGCHLD, SIG_DFL);
	exec_block_signals();
	/* The network namespace is slow to create, so that is done later, during the mounts. */
	sandbox->init = (pid_t)syscall(SYS_clone,
				       CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWIPC |
					       CLONE_PIDFD | SIGCHLD,
				       0, &sandbox->init_fd, 0, 0);
	if (sandbox->init == 0) {
		link_close(&sandbox->orders);
		link_close(&sandbox->events);
		init_run(&config);
	}
	if (sandbox->init < 0)
		error_errno(err, "cannot create the sandbox's namespaces");
	link_close(&config.orders);
	link_close(&config.events);
	exec_forked();
	return sandbox->init < 0 ? add_hint(err) : 0;
}

int sandbox_order(struct sandbox *sandbox, const struct message *order)
{
	struct error err;

	link_send_now(&sandbox->orders, order);
	int result = job_await(&sandbox->orders, "it", &(struct job_answer){ 0 }, -1, &err);
	if (result >= 0)
		return result;
	errno = err.code;
	return -1;
}

int sandbox_proxy_listeners(struct sandbox *sandbox, int listeners[2], struct error *err)
{
	int result = job_await(&sandbox->events, "it", &(struct job_answer){ 0 }, -1, err);

	if (result == JOB_BROKEN)
		return error_set(err, "the sandbox died while it was being set up");
	if (result < 0)
		return add_hint(err);
	listeners[0] =
		net_listen_loopback(sandbox_socket(sandbox, AF_INET), AF_INET, sandbox->proxy_port);
	listeners[1] = -1;
	if (listeners[0] < 0)
		return error_errno(err, "cannot open the proxy's port in the sandbox");
	return 0;
}

static bool take_event(void *context, struct link *link, const struct message *event)
{
	const struct sandbox_events *callbacks = context;

	(void)link;
	if (event->type == INIT_STOPPED)
		callbacks->stopped(callbacks->context);
	else if (event->type == INIT_SOUGHT)
		callbacks->sought(callbacks->context, event->texts[0], event->numbers[0]);
	else if (event->type == INIT_NESTING)
		callbacks->nesting(callbacks->context, event->texts[0]);
	else
		callbacks->limit_reached(callbacks->context, (enum key_id)event->numbers[0]);
	return true;
}

static void on_event(uv_poll_t *poll, int status, int events)
{
	struct sandbox *sandbox = poll->data;
	struct job_answer answer = { .serve = take_event, .context = &sandbox->callbacks };
	struct error err;

	(void)events;
	status = job_await(&sandbox->events, "it", &answer, 0, &err);
	if (status == JOB_PENDING)
		return;
	uv_poll_stop(poll);
	if (status == JOB_BROKEN) {
		/* Init was killed from outside. This also waits for its whole namespace. */
		program_wait(sandbox->init);
		sandbox->init = 0;
		status = SIGKILL;
	} else if (status == JOB_FAILED) {
		notice("the run was ended: %s", err.text);
		status = W_EXITCODE(EXIT_PROJBOX, 0);
	}
	sandbox->callbacks.ended(sandbox->callbacks.context, status);
}

int sandbox_go(struct sandbox *sandbox, uv_loop_t *loop, const struct sandbox_events *events,
	       struct error *err)
{
	int result = uv_poll_init(loop, &sandbox->poll, sandbox->events.watch->fd);

	if (result < 0)
		return error_set(err, "cannot watch the sandbox: %s", uv_strerror(result));
	sandbox->callbacks = *events;
	sandbox->poll.data = sandbox;
	uv_poll_start(&sandbox->poll, UV_READABLE, on_event);
	sandbox_order(sandbox, MESSAGE(JOB_ORDER, .numbers = { INIT_GO }));
	return 0;
}

void sandbox_signal(struct sandbox *sandbox, int number)
{
	sandbox_order(sandbox, MESSAGE(JOB_ORDER, .numbers = { INIT_SIGNAL, number }));
}

void sandbox_signal_all(struct sandbox *sandbox, int number)
{
	sandbox_order(sandbox, MESSAGE(JOB_ORDER, .numbers = { INIT_SIGNAL, number, true }));
}

void sandbox_guard_descriptors(const struct sandbox *sandbox, int fds[2])
{
	fds[0] = sandbox->init_fd;
	fds[1] = sandbox->orders.watch->fd;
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
	link_send_now(&sandbox->orders, MESSAGE(JOB_ORDER, .numbers = { INIT_LOCK }, TEXTS(dir)));
}

void sandbox_end(struct sandbox *sandbox)
{
	if (!sandbox || sandbox->init <= 0)
		return;
	kill(sandbox->init, SIGKILL);
	program_wait(sandbox->init);
}

void sandbox_describe_gaps(struct strv *gaps)
{
	int version = landlock_version();

	if (limits_obstacle())
		strv_take(gaps, xasprintf("[limits] processes does not hold here: %s",
					  limits_obstacle()));
	if (version < LANDLOCK_WITH_FILES) {
		strv_add(gaps,
			 "this kernel has no usable Landlock: mounts alone guard files, so named "
			 "pipes outside, and a file given as standard input, can be written");
		strv_add(gaps,
			 "without Landlock (Linux 5.19), the processes that read and write the "
			 "checkout have no network, but can reach all of your files");
	} else if (version < 3) {
		strv_add(gaps,
			 "before Linux 6.2, the process that reads the checkout can empty its "
			 "files; before 6.12, it and the writer can signal your other processes");
	} else if (version < LANDLOCK_WITH_SCOPES) {
		strv_add(gaps, "before Linux 6.12, the processes that read and write the checkout "
			       "can signal your other processes");
	}
	if (version < LANDLOCK_WITH_SCOPES)
		strv_add(gaps,
			 "this kernel cannot scope signals (Landlock 6): the agent can signal the "
			 "other commands of its pipeline, though not kill projbox");
	if (version < LANDLOCK_WITH_SOCKETS)
		strv_add(gaps, "this kernel cannot refuse outside unix sockets (Landlock 9): they "
			       "are hidden by name, so one made mid-run in a readable directory "
			       "shows for up to a second");
}
