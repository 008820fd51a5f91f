#include "sandbox/sandbox.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/net.h"
#include "base/os.h"
#include "base/path.h"
#include "sandbox/exec.h"
#include "sandbox/macos/darwin.h"
#include "sandbox/macos/launch.h"

#define PORT_ATTEMPTS 32
/* A process that is stuck in the kernel must not hold projbox for ever. */
#define MAX_ROUNDS 1000
#define ROUND_PAUSE_US 2000

struct sandbox {
	const struct plan *plan;
	int port;
	int listeners[2];
	struct strv argv, env;
	struct child command; /* its id is 0 before the fork, and once it has been waited for */
	struct child watcher;
	struct sandbox_events events;
	uv_signal_t child_signal;
};

const enum platform sandbox_platform = PLATFORM_MACOS;

/* The git hook makes the same test, in sh. */
bool sandbox_is_inside(void)
{
	AUTO_FREE char *markers = xasprintf(MACOS_RUN_MARKERS, (unsigned)getuid());
	const char *run_id = env_value("PROJBOX");
	struct stat st;

	if (!run_id || strpbrk(run_id, "./") || !darwin_is_confined() || lstat(markers, &st) < 0 ||
	    !S_ISDIR(st.st_mode) || st.st_uid != getuid())
		return false;
	AUTO_DIR DIR *listing = opendir(markers);
	AUTO_FREE char *own = path_join(markers, run_id);
	return !listing && access(own, W_OK) == 0;
}

/* A plan for macOS has none. */
void sandbox_try_overlays(struct plan *plan, bool afresh)
{
	(void)plan;
	(void)afresh;
}

/* The profile's "localhost" is both loopbacks, so the port must be the proxy's on both. */
static int listen_on_both(struct sandbox *sandbox, struct error *err)
{
	int *listeners = sandbox->listeners;

	for (int attempt = 0; attempt < PORT_ATTEMPTS; attempt++) {
		fd_close(&listeners[0]);
		listeners[0] = net_listen_loopback(os_socket(AF_INET), AF_INET, 0);
		sandbox->port = listeners[0] < 0 ? -1 : net_local_port(listeners[0]);
		if (sandbox->port < 0)
			break;
		listeners[1] = net_listen_loopback(os_socket(AF_INET6), AF_INET6, sandbox->port);
		if (listeners[1] >= 0 || errno == EAFNOSUPPORT || errno == EADDRNOTAVAIL)
			return 0;
	}
	return error_errno(err, "cannot listen on a loopback port for the proxy");
}

struct sandbox *sandbox_new(const struct plan *plan, bool transparent, struct error *err)
{
	(void)transparent;
	struct sandbox *sandbox = xcalloc(1, sizeof(*sandbox));

	*sandbox = (struct sandbox){ .plan = plan, .listeners = { -1, -1 } };
	if (listen_on_both(sandbox, err) == 0)
		return sandbox;
	fd_close(&sandbox->listeners[0]);
	free(sandbox);
	return NULL;
}

int sandbox_proxy_port(const struct sandbox *sandbox)
{
	return sandbox->port;
}

/* Returns how many processes still needed the signal. */
static size_t signal_once(const char *run_id, int number)
{
	AUTO_FREE struct member *members = NULL;
	size_t count = darwin_members(run_id, &members), signalled = 0;

	for (size_t i = 0; i < count; i++)
		if (number != SIGSTOP || !members[i].stopped)
			signalled += kill(members[i].pid, number) == 0;
	return signalled;
}

/*
 * macOS has no PID namespace, so a run's processes are found by the profile that they share.
 * SIGSTOP and SIGKILL repeat until all have stopped or died.
 */
static void members_signal(const char *run_id, int number)
{
	bool insist = number == SIGSTOP || number == SIGKILL;

	for (int round = 0; signal_once(run_id, number) && insist && round < MAX_ROUNDS; round++)
		usleep(ROUND_PAUSE_US);
}

/* Kills the run when projbox ends, however that happens. Nothing is ever sent to it. */
static void watch(struct link *parent, void *run_id)
{
	struct message none;

	link_await(parent, &none, -1, IGNORE_ERROR);
	members_signal(run_id, SIGKILL);
}

int sandbox_start(struct sandbox *sandbox, const struct strv *argv, const struct strv *env,
		  struct error *err)
{
	const struct plan *plan = sandbox->plan;
	/* In its own session, a signal to the whole job does not kill it. */
	struct child_options watcher = { .name = "projbox-watcher",
					 .main = watch,
					 .context = plan->run_id,
					 .has_own_session = true };
	AUTO_SEATBELT struct seatbelt profile = { 0 };

	if (exec_check_streams(err) < 0 ||
	    seatbelt_render(&profile, plan, sandbox->port, err) < 0 ||
	    child_start(&sandbox->watcher, &watcher, err) < 0)
		return -1;
	strv_add_all(&sandbox->argv, strv_items(argv));
	strv_add_all(&sandbox->env, strv_items(env));
	return launch_fork(&sandbox->command, &profile, plan, err);
}

int sandbox_proxy_listeners(struct sandbox *sandbox, int listeners[2], struct error *err)
{
	(void)err;
	memcpy(listeners, sandbox->listeners, sizeof(sandbox->listeners));
	return 0;
}

static void on_child_signal(uv_signal_t *handle, int number)
{
	struct sandbox *sandbox = handle->data;
	int status;

	(void)number;
	if (!sandbox->command.pid ||
	    waitpid(sandbox->command.pid, &status, WNOHANG | WUNTRACED) <= 0)
		return;
	if (WIFSTOPPED(status)) {
		sandbox->events.stopped(sandbox->events.context);
		return;
	}
	sandbox->command.pid = 0;

	AUTO_FREE struct member *members = NULL;
	if (exec_is_near_limit(darwin_members(sandbox->plan->run_id, &members),
			       sandbox->plan->max_processes))
		sandbox->events.limit_reached(sandbox->events.context, KEY_PROCESSES);
	members_signal(sandbox->plan->run_id, SIGKILL);
	uv_signal_stop(handle);
	sandbox->events.ended(sandbox->events.context, status);
}

int sandbox_go(struct sandbox *sandbox, uv_loop_t *loop, const struct sandbox_events *events,
	       struct error *err)
{
	int failure = uv_signal_init(loop, &sandbox->child_signal);

	sandbox->events = *events;
	sandbox->child_signal.data = sandbox;
	if (!failure)
		failure = uv_signal_start(&sandbox->child_signal, on_child_signal, SIGCHLD);
	if (failure)
		return error_set(err, "cannot watch the command: %s", uv_strerror(failure));
	if (launch_release(&sandbox->command.link, &sandbox->argv, &sandbox->env, err) == 0)
		return 0;
	uv_signal_stop(&sandbox->child_signal);
	return -1;
}

void sandbox_signal(struct sandbox *sandbox, int number)
{
	if (sandbox->command.pid > 0)
		kill(sandbox->command.pid, number);
}

void sandbox_signal_all(struct sandbox *sandbox, int number)
{
	/* The command is signalled by its pid too, in case the kernel will not name the members. */
	if (number == SIGSTOP || number == SIGCONT || number == SIGKILL)
		sandbox_signal(sandbox, number);
	members_signal(sandbox->plan->run_id, number);
}

size_t sandbox_listeners(struct sandbox *sandbox, struct inside_listener *listeners, size_t max)
{
	AUTO_FREE struct member *members = NULL;
	size_t count = darwin_members(sandbox->plan->run_id, &members), found = 0;

	for (size_t i = 0; i < count; i++)
		found += darwin_listening_ports(members[i].pid, listeners + found, max - found);
	return found;
}

void sandbox_guard_descriptors(const struct sandbox *sandbox, int fds[2])
{
	(void)sandbox;
	fds[0] = fds[1] = -1;
}

void sandbox_kill(struct sandbox *sandbox, bool wait)
{
	(void)wait;
	members_signal(sandbox->plan->run_id, SIGKILL);
}

void sandbox_lock(struct sandbox *sandbox, const char *dir)
{
	(void)sandbox;
	(void)dir;
}

int sandbox_grant(struct sandbox *sandbox, const char *path, bool is_writable, struct error *err)
{
	(void)sandbox;
	(void)path;
	(void)is_writable;
	return error_set(err, "a Seatbelt profile cannot change");
}

void sandbox_end(struct sandbox *sandbox)
{
	if (!sandbox)
		return;
	child_end(&sandbox->command, true);
	child_end(&sandbox->watcher, false);
}

void sandbox_describe_gaps(struct strv *gaps)
{
	strv_add(gaps,
		 "macOS has one /tmp and one set of ports for all: the command can change your "
		 "files in /tmp, though it cannot remove directories there, and other machines can "
		 "reach a server that it starts.");
	strv_add(gaps, "macOS cannot bound a directory, so [limits] tmp does not hold.");
	if (!darwin_launcher())
		strv_add(gaps, "sandbox-exec is missing, so the profile is applied through a "
			       "private call of the system library.");
}
