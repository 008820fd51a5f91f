#include "sandbox/linux/init.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/netlink.h>
#include <linux/sockios.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/os.h"
#include "sandbox/linux/channel.h"
#include "sandbox/linux/command.h"
#include "sandbox/linux/etc.h"
#include "sandbox/linux/gateway.h"
#include "sandbox/linux/limits.h"
#include "sandbox/linux/mounts.h"
#include "sandbox/linux/sockets.h"

#define FIRST_ROUND_MS 20
#define ROUND_MS 1000
#define UNWATCHED_ROUND_MS 50 /* when inotify is used up */

struct init {
	const struct init_config *config;
	struct remounts remounts;
	struct etc etc;
	int sysctls; /* the host's /proc/sys, since the sandbox's is read-only */
	int network; /* the sandbox's namespace */
	pid_t command;
	int command_channel;
	int children; /* a signalfd */
	int64_t next_round_ms;
	bool reached_processes, reached_tmp;
};

int init_write_setting(int dir, const char *path, const char *text)
{
	AUTO_CLOSE int fd = openat(dir, path, O_WRONLY | O_CLOEXEC);

	return fd < 0 ? -1 : fd_write_all(fd, text, strlen(text));
}

int init_map_user(uid_t uid, gid_t gid)
{
	AUTO_FREE char *uids = xasprintf("%u %u 1", uid, uid);
	AUTO_FREE char *gids = xasprintf("%u %u 1", gid, gid);

	if (init_write_setting(AT_FDCWD, "/proc/self/uid_map", uids) < 0 ||
	    init_write_setting(AT_FDCWD, "/proc/self/setgroups", "deny") < 0)
		return -1;
	return init_write_setting(AT_FDCWD, "/proc/self/gid_map", gids);
}

/* The command keeps the caller's ids: files have their usual owner, and agents do not see root. */
static int map_user(const struct init_config *config, struct error *err)
{
	if (init_map_user(config->uid, config->gid) < 0)
		return error_errno(err, "cannot map the user into the sandbox");
	/* Forbid ptrace and /proc access: this process holds the unfiltered environment. */
	if (prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0 || prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) < 0)
		return error_errno(err, "cannot shield the sandbox's first process");
	return 0;
}

static int fork_command(struct init *init, struct error *err)
{
	const struct init_config *config = init->config;
	sigset_t child;
	int ends[2];

	sigemptyset(&child);
	sigaddset(&child, SIGCHLD);
	init->children = signalfd(-1, &child, SFD_NONBLOCK | SFD_CLOEXEC);
	if (channel_open(ends, err) < 0)
		return -1;
	if (init->children < 0 || (init->command = fork()) < 0)
		return error_errno(err, "cannot start a process in the sandbox");
	if (init->command == 0) {
		close(ends[0]);
		limits_apply(config->plan, init->sysctls);
		command_run(ends[1], init->sysctls, config);
	}
	close(ends[1]);
	init->command_channel = ends[0];
	return 0;
}

static int set_up(struct init *init, struct error *err)
{
	struct init_message message = { .type = MESSAGE_GO };

	init->sysctls = open("/proc/sys", O_PATH | O_CLOEXEC);
	if (map_user(init->config, err) < 0 || fork_command(init, err) < 0 ||
	    mounts_build(&init->remounts, err) < 0 ||
	    sockets_mask(&init->remounts, init->config->socket_list, err) < 0)
		return -1;
	if (channel_send(init->command_channel, &message, -1) < 0 && errno != EPIPE)
		return error_errno(err, "cannot reach the sandbox's process");
	init->etc = (struct etc){ .tree = &init->remounts.tree,
				  .has_resolver = init->config->transparent };
	etc_cover(&init->etc);
	/* A child that failed early has left our message unread, which resets the first receive. */
	for (int attempt = 0; attempt < 2; attempt++) {
		if (channel_receive(init->command_channel, &message, &init->network) < 0)
			continue;
		*err = message.err;
		if (message.type != MESSAGE_READY)
			return -1;
		if (setns(init->network, CLONE_NEWNET) < 0)
			return error_errno(err, "cannot join the sandbox's network");
		return 0;
	}
	return error_set(err, "the sandbox's process died while it was being confined");
}

/* Kills and reaps every process before reporting the end, so that none can write afterwards. */
static _Noreturn void finish(const struct init *init, const struct init_message *last)
{
	kill(-1, SIGKILL);
	while (waitpid(-1, NULL, __WALL) > 0)
		continue;
	channel_send(init->config->events, last, -1);
	_exit(0);
}

static void tell_limit(const struct init *init, enum key_id key)
{
	channel_send(init->config->events,
		     &(struct init_message){ .type = MESSAGE_LIMIT, .value = (int)key }, -1);
}

static void watch_limits(struct init *init)
{
	if (!init->reached_processes && limits_processes_reached(init->config->plan)) {
		init->reached_processes = true;
		tell_limit(init, KEY_PROCESSES);
	}
	if (!init->reached_tmp && limits_tmp_reached(init->remounts.tree.scratch)) {
		init->reached_tmp = true;
		tell_limit(init, KEY_TMP);
	}
}

static void reap(struct init *init)
{
	struct signalfd_siginfo signal_info;
	int status;

	while (read(init->children, &signal_info, sizeof(signal_info)) > 0)
		continue;
	for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG | WUNTRACED)) > 0;) {
		if (pid == init->command)
			watch_limits(init);
		if (pid == init->command && WIFSTOPPED(status))
			channel_send(init->config->events,
				     &(struct init_message){ .type = MESSAGE_STOPPED }, -1);
		else if (pid == init->command)
			finish(init,
			       &(struct init_message){ .type = MESSAGE_ENDED, .value = status });
	}
}

/* A child does it, since the kernel may keep it waiting, and remounting must not be delayed. */
static int begin_gateway(const struct init *init)
{
	struct error ignored;
	int ends[2];

	if (channel_open(ends, &ignored) < 0)
		return -1;
	if (fork() == 0)
		gateway_serve(ends[1], init->sysctls);
	close(ends[1]);
	return ends[0];
}

static int tcp_socket_beside(const struct init *init, int neighbour)
{
	AUTO_CLOSE int network = ioctl(neighbour, SIOCGSKNS);

	if (setns(network, CLONE_NEWNET) < 0)
		return -1;
	int fd = os_socket(AF_INET);
	if (setns(init->network, CLONE_NEWNET) < 0)
		_exit(EXIT_PROJBOX);
	return fd;
}

static void answer(struct init *init)
{
	struct init_message request;
	AUTO_CLOSE int neighbour = -1;
	AUTO_CLOSE int fd = -1;

	if (channel_receive(init->config->requests, &request, &neighbour) < 0)
		_exit(EXIT_PROJBOX);
	if (request.type == MESSAGE_LOCK) {
		struct init_message failure = { .type = MESSAGE_FAILED };

		if (remount_lock(&init->remounts, request.path, &failure.err) < 0)
			finish(init, &failure);
		return;
	}
	if (request.type == MESSAGE_TCP_SOCKET)
		fd = neighbour < 0 ? os_socket(request.value) : tcp_socket_beside(init, neighbour);
	else if (request.type == MESSAGE_UDP_SOCKET)
		fd = socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	else if (request.type == MESSAGE_RAW_SOCKET)
		fd = socket(AF_INET, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, IPPROTO_TCP);
	else if (request.type == MESSAGE_GATEWAY)
		fd = begin_gateway(init);
	else if (request.type == MESSAGE_DIAG_SOCKET)
		fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
	else if (request.type == MESSAGE_GO)
		channel_send(init->command_channel, &request, -1);
	else
		kill(request.type == MESSAGE_SIGNAL ? init->command : -1, request.value);
	channel_send(init->config->requests, &request, fd);
}

static int keep_mounts(struct init *init, bool has_events, struct error *err)
{
	struct remounts *remounts = &init->remounts;

	if (has_events && remount_take_events(remounts, err) < 0)
		return -1;
	if (clock_now_ms() < init->next_round_ms)
		return remount_step(remounts, err);
	bool polling = remounts->unwatched || !remounts->dirs;
	remount_begin_round(remounts);
	init->next_round_ms = clock_now_ms() + (polling ? UNWATCHED_ROUND_MS : ROUND_MS);
	if (remount_step(remounts, err) < 0)
		return -1;
	etc_refresh(&init->etc);
	watch_limits(init);
	return sockets_mask(remounts, init->config->socket_list, err);
}

_Noreturn void init_run(const struct init_config *config)
{
	struct init init = { .config = config, .remounts = { .plan = config->plan, .events = -1 } };
	struct init_message failure = { .type = MESSAGE_FAILED };

	if (set_up(&init, &failure.err) < 0)
		finish(&init, &failure);
	channel_send(config->events, &(struct init_message){ .type = MESSAGE_READY }, -1);
	init.next_round_ms = clock_now_ms() + FIRST_ROUND_MS;
	for (;;) {
		struct pollfd inputs[] = { { .fd = init.remounts.events, .events = POLLIN },
					   { .fd = init.children, .events = POLLIN },
					   { .fd = config->requests, .events = POLLIN } };
		int64_t wait_ms = init.remounts.left ? 0 : init.next_round_ms - clock_now_ms();

		poll(inputs, ARRAY_LEN(inputs), wait_ms > 0 ? (int)wait_ms : 0);
		if (keep_mounts(&init, inputs[0].revents, &failure.err) < 0)
			finish(&init, &failure);
		if (inputs[1].revents)
			reap(&init);
		if (inputs[2].revents)
			answer(&init);
	}
}
