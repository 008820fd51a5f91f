#include "sandbox/linux/command.h"

#include <errno.h>
#include <linux/capability.h>
#include <linux/securebits.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <sched.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/os.h"
#include "sandbox/exec.h"
#include "sandbox/linux/gateway.h"
#include "sandbox/linux/landlock.h"
#include "sandbox/linux/observer.h"
#include "sandbox/linux/syscalls.h"
#include "sandbox/sandbox.h"

int command_make_network(int sysctls, bool *transparent, struct error *err)
{
	struct ifreq loopback = { .ifr_name = "lo",
				  .ifr_flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING };

	if (unshare(CLONE_NEWNET) < 0)
		return error_errno(err, "cannot create a network namespace");
	AUTO_CLOSE int fd = os_socket(AF_INET);
	if (fd < 0 || ioctl(fd, SIOCSIFFLAGS, &loopback) < 0)
		return error_errno(err, "cannot bring up the sandbox's loopback");
	/* The network is the agent's own, so its servers may have any port. */
	bool has_sysctls = !init_write_setting(sysctls, "net/ipv4/ip_unprivileged_port_start", "0");
	*transparent = *transparent && gateway_prepare() && has_sysctls;
	int network = ioctl(fd, SIOCGSKNS);
	return network < 0 ? error_errno(err, "cannot bring up the sandbox's loopback") : network;
}

/* Without the securebits, root would regain its capabilities at exec and could undo the mounts. */
static int drop_capabilities(struct error *err)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct none[2] = { { 0 } };
	unsigned long capability = 0;
	unsigned long securebits = SECBIT_NOROOT | SECBIT_NOROOT_LOCKED | SECBIT_NO_SETUID_FIXUP |
				   SECBIT_NO_SETUID_FIXUP_LOCKED | SECBIT_NO_CAP_AMBIENT_RAISE |
				   SECBIT_NO_CAP_AMBIENT_RAISE_LOCKED;

	while (prctl(PR_CAPBSET_DROP, capability, 0, 0, 0) == 0)
		capability++;
	/* The loop must have ended by running past the last capability. */
	if (errno != EINVAL || capability <= CAP_SYS_ADMIN)
		return error_errno(err, "cannot drop privileges");
	if (prctl(PR_SET_SECUREBITS, securebits, 0, 0, 0) < 0 ||
	    syscall(SYS_capset, &header, none) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
		return error_errno(err, "cannot drop privileges");
	return 0;
}

static void await_go(struct link *init)
{
	AUTO_MESSAGE struct message go = { 0 };

	if (link_await(init, &go, -1, IGNORE_ERROR) < 0)
		_exit(EXIT_PROJBOX);
}

/* The steps that need no file tree come first, so that they overlap the parent's mounting. */
static int confine(struct link *init, const struct plan *plan, struct error *err)
{
	int landlock = landlock_version();

	if (drop_capabilities(err) < 0 ||
	    syscalls_restrict(landlock >= LANDLOCK_WITH_SCOPES, err) < 0)
		return -1;
	await_go(init);
	if (chdir(plan->cwd) < 0)
		return error_errno(err, "cannot enter %s in the sandbox", plan->cwd);
	return landlock_apply(plan, landlock, err);
}

static void settle_environment(struct strv *env, bool has_gateway)
{
	AUTO_STRV struct strv changes = { 0 };

	if (has_gateway && env_get(env, GATEWAY_VARIABLE))
		strv_split(&changes, env_get(env, GATEWAY_VARIABLE), " ");
	for (size_t i = 0; i < changes.len; i++) {
		char *value = changes.items[i];
		const char *name = strsep(&value, "=");

		env_set(env, name, value);
	}
	env_set(env, GATEWAY_VARIABLE, NULL);
}

_Noreturn void command_run(struct link *init, int sysctls, const struct init_config *config)
{
	struct error err;
	struct strv env = *config->env; /* this process has its own copy */
	bool has_gateway = config->transparent;
	int network = command_make_network(sysctls, &has_gateway, &err);

	if (network < 0 || confine(init, config->plan, &err) < 0) {
		job_send_done(init, -1, &err);
		_exit(EXIT_PROJBOX);
	}
	job_send_fd(init, network, NULL);
	if (observer_install(init, config->plan, &err) < 0) {
		job_send_done(init, -1, &err);
		_exit(EXIT_PROJBOX);
	}
	settle_environment(&env, has_gateway);
	await_go(init);
	os_close_from(3);
	exec_command(config->argv, &env);
}
