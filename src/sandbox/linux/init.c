#include "sandbox/linux/init.h"

#include <fcntl.h>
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
#include "ipc/child.h"
#include "sandbox/linux/command.h"
#include "sandbox/linux/etc.h"
#include "sandbox/linux/gateway.h"
#include "sandbox/linux/limits.h"
#include "sandbox/linux/mounts.h"
#include "sandbox/linux/observer.h"
#include "sandbox/linux/overlay.h"
#include "sandbox/linux/sockets.h"

#define FIRST_ROUND_MS 20
#define ROUND_MS 1000
#define UNWATCHED_ROUND_MS 50 /* when a directory has no watch */

struct init {
	struct init_config *config;
	struct remounts remounts;
	struct etc etc;
	int sysctls; /* the host's /proc/sys, since the sandbox's is read-only */
	int network; /* the sandbox's namespace */
	/* The command's seccomp listener, or 0. While it is open, the command cannot make one. */
	int listener;
	bool is_observed;
	struct child command;
	int children; /* a signalfd */
	int64_t last_round_ms;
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

/* It keeps the terminal, the process group and the descriptors, so child_fork() would not do. */
static int fork_command(struct init *init, struct error *err)
{
	AUTO_CLOSE int socket = child_open_link(&init->command.link, PEER_TRUSTED, err);
	sigset_t child;

	if (socket < 0)
		return -1;
	sigemptyset(&child);
	sigaddset(&child, SIGCHLD);
	init->children = signalfd(-1, &child, SFD_NONBLOCK | SFD_CLOEXEC);
	if (init->children < 0 || (init->command.pid = fork()) < 0)
		return error_errno(err, "cannot start a process in the sandbox");
	if (init->command.pid == 0) {
		link_close(&init->command.link);
		link_open(&init->command.link, socket, PEER_TRUSTED);
		limits_apply(init->config->plan, init->sysctls);
		command_run(&init->command.link, init->sysctls, init->config);
	}
	return 0;
}

static int set_up(struct init *init, struct error *err)
{
	init->sysctls = open("/proc/sys", O_PATH | O_CLOEXEC);
	if (map_user(init->config, err) < 0 || fork_command(init, err) < 0 ||
	    mounts_build(&init->remounts, err) < 0 ||
	    sockets_update(&init->remounts.tree, init->config->socket_list, err) < 0)
		return -1;
	link_send_now(&init->command.link, MESSAGE(JOB_ORDER));
	init->etc = (struct etc){ .tree = &init->remounts.tree,
				  .has_resolver = init->config->transparent };
	etc_cover(&init->etc);
	init->network = job_await(&init->command.link, "it", &(struct job_answer){ 0 }, -1, err);
	if (init->network == JOB_BROKEN)
		return error_set(err, "the sandbox's process died while it was being confined");
	if (init->network < 0)
		return -1;
	if (setns(init->network, CLONE_NEWNET) < 0)
		return error_errno(err, "cannot join the sandbox's network");
	init->listener = job_await(&init->command.link, "it", &(struct job_answer){ 0 }, -1, err);
	return init->listener < 0 ? -1 : 0;
}

/* Kills and reaps every process before reporting the end, so that none can write afterwards. */
static _Noreturn void finish(const struct init *init, int status, const struct error *err)
{
	kill(-1, SIGKILL);
	while (waitpid(-1, NULL, __WALL) > 0)
		continue;
	remount_let_go(&init->remounts);
	overlay_mark_end(&init->remounts.tree);
	job_send_done(&init->config->events, status, err);
	_exit(0);
}

static void tell(const struct init *init, enum message_type event, uint64_t value)
{
	link_send_now(&init->config->events, MESSAGE(event, .numbers = { value }));
}

static void watch_limits(struct init *init)
{
	if (!init->reached_processes && limits_processes_reached(init->config->plan)) {
		init->reached_processes = true;
		tell(init, INIT_LIMIT, KEY_PROCESSES);
	}
	if (!init->reached_tmp && limits_tmp_reached(init->remounts.tree.scratch)) {
		init->reached_tmp = true;
		tell(init, INIT_LIMIT, KEY_TMP);
	}
}

static void reap(struct init *init)
{
	struct signalfd_siginfo signal_info;
	int status;

	while (read(init->children, &signal_info, sizeof(signal_info)) > 0)
		continue;
	for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG | WUNTRACED)) > 0;) {
		if (pid != init->command.pid)
			continue;
		watch_limits(init);
		if (!WIFSTOPPED(status))
			finish(init, status, NULL);
		tell(init, INIT_STOPPED, 0);
	}
}

/* A child does it, since the kernel may keep it waiting, and remounting must not be delayed. */
static int begin_gateway(struct init *init, struct error *err)
{
	const struct child_options options = { .name = "projbox-gateway",
					       .main = gateway_serve,
					       .context = &init->sysctls,
					       .kept = &init->sysctls,
					       .kept_count = 1 };
	struct child child;

	return child_start(&child, &options, err) < 0 ? -1 : link_release(&child.link);
}

static int make_socket(const struct init *init, const struct message *order, struct error *err)
{
	bool is_elsewhere = order->type == JOB_ORDER_WITH_FD;
	AUTO_CLOSE int network = is_elsewhere ? ioctl(order->fds[0], SIOCGSKNS) : -1;

	if (is_elsewhere && setns(network, CLONE_NEWNET) < 0)
		return error_errno(err, "cannot join the gateway's network");
	int fd = socket((int)order->numbers[1],
			(int)order->numbers[2] | SOCK_NONBLOCK | SOCK_CLOEXEC,
			(int)order->numbers[3]);
	if (is_elsewhere && setns(init->network, CLONE_NEWNET) < 0)
		_exit(EXIT_PROJBOX);
	return fd < 0 ? error_errno(err, "cannot make a socket") : fd;
}

static int show(struct init *init, const char *path, int mount, struct error *err)
{
	struct tree *tree = &init->remounts.tree;

	if (mounts_add(tree, path, mount) < 0)
		return error_errno(err, "cannot mount %s", path);
	strv_add(&tree->added, path);
	if (sockets_update(tree, init->config->socket_list, err) < 0)
		finish(init, -1, err);
	return 0;
}

static void answer(struct init *init)
{
	struct link *orders = &init->config->orders;
	AUTO_MESSAGE struct message order = { 0 };
	struct error err;

	if (link_await(orders, &order, -1, &err) < 0)
		_exit(EXIT_PROJBOX);
	enum init_order kind = (enum init_order)order.numbers[0];
	if (kind == INIT_SOCKET || kind == INIT_GATEWAY) {
		AUTO_CLOSE int fd = kind == INIT_SOCKET ? make_socket(init, &order, &err)
							: begin_gateway(init, &err);

		job_send_fd(orders, fd, &err);
	} else if (kind == INIT_SHOW) {
		int result = show(init, order.texts[0], order.fds[0], &err);

		job_send_done(orders, result, &err);
	} else if (kind == INIT_GO) {
		if (remount_locks(&init->remounts, &err) < 0)
			finish(init, -1, &err);
		link_send_now(&init->command.link, &order);
		job_send_done(orders, 0, NULL);
	} else if (kind == INIT_SIGNAL) {
		kill(order.numbers[2] ? -1 : init->command.pid, (int)order.numbers[1]);
		job_send_done(orders, 0, NULL);
		/* No later order gets an answer, which shows that the run is over. */
		if (order.numbers[2] && order.numbers[1] == SIGKILL) {
			watch_limits(init);
			finish(init, SIGKILL, NULL);
		}
	} else if (remount_lock(&init->remounts, order.texts[0], &err) < 0) {
		finish(init, -1, &err);
	}
}

static int64_t ms_until_round(const struct init *init)
{
	int interval_ms = init->remounts.unwatched ? UNWATCHED_ROUND_MS : ROUND_MS;

	return init->last_round_ms + interval_ms - clock_now_ms();
}

static int keep_mounts(struct init *init, bool has_events, struct error *err)
{
	struct remounts *remounts = &init->remounts;

	if (has_events && remount_take_events(remounts, err) < 0)
		return -1;
	if (ms_until_round(init) > 0)
		return remount_step(remounts, err);
	init->last_round_ms = clock_now_ms();
	remount_begin_round(remounts);
	if (remount_step(remounts, err) < 0)
		return -1;
	etc_refresh(&init->etc);
	watch_limits(init);
	return sockets_update(&remounts->tree, init->config->socket_list, err);
}

_Noreturn void init_run(struct init_config *config)
{
	struct init init = { .config = config };
	struct error err;

	remount_init(&init.remounts, config->plan);
	if (set_up(&init, &err) < 0)
		finish(&init, -1, &err);
	job_send_done(&config->events, 0, NULL);
	os_prefer_promptness();
	init.last_round_ms = clock_now_ms() + FIRST_ROUND_MS - ROUND_MS;
	for (;;) {
		struct pollfd inputs[] = {
			{ .fd = init.remounts.events, .events = POLLIN },
			{ .fd = init.children, .events = POLLIN },
			{ .fd = config->orders.watch->fd, .events = POLLIN },
			{ .fd = init.listener && !init.is_observed ? init.listener : -1,
			  .events = POLLIN }
		};
		int64_t wait_ms = init.remounts.left ? 0 : ms_until_round(&init);

		poll(inputs, ARRAY_LEN(inputs), wait_ms > 0 ? (int)wait_ms : 0);
		if (keep_mounts(&init, inputs[0].revents, &err) < 0)
			finish(&init, -1, &err);
		if (inputs[1].revents)
			reap(&init);
		if (inputs[2].revents)
			answer(&init);
		/* Most runs never need the observer, so it starts with the first call. */
		init.is_observed |= inputs[3].revents != 0;
		if ((inputs[3].revents & POLLIN) && observer_start(init.listener, config, &err) < 0)
			finish(&init, -1, &err);
	}
}
