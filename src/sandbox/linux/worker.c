/* An empty file system and network, no capabilities, and a seccomp allowlist. */

#include "sandbox/worker.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <sched.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "sandbox/linux/filter.h"

#define IS(argument, value) MASKED(argument, UINT64_MAX, value)
#define LACKS(argument, bits) MASKED(argument, bits, 0)

/* Where an architecture lacks one of these, libseccomp passes over it. */
static const int plain_calls[] = {
	SCMP_SYS(read),		 SCMP_SYS(write),
	SCMP_SYS(recvfrom),	 SCMP_SYS(recvmsg),
	SCMP_SYS(splice),	 SCMP_SYS(accept4),
	SCMP_SYS(accept),	 SCMP_SYS(getpeername),
	SCMP_SYS(getsockname),	 SCMP_SYS(shutdown),
	SCMP_SYS(close),	 SCMP_SYS(pipe2),
	SCMP_SYS(eventfd2),	 SCMP_SYS(epoll_create1),
	SCMP_SYS(epoll_ctl),	 SCMP_SYS(epoll_wait),
	SCMP_SYS(epoll_pwait),	 SCMP_SYS(poll),
	SCMP_SYS(ppoll),	 SCMP_SYS(brk),
	SCMP_SYS(munmap),	 SCMP_SYS(mremap),
	SCMP_SYS(madvise),	 SCMP_SYS(futex),
	SCMP_SYS(getrandom),	 SCMP_SYS(getpid),
	SCMP_SYS(clock_gettime), SCMP_SYS(gettimeofday),
	SCMP_SYS(time),		 SCMP_SYS(rt_sigprocmask),
	SCMP_SYS(rt_sigreturn),	 SCMP_SYS(restart_syscall),
	SCMP_SYS(exit_group),
};

static const struct call_rule limited_calls[] = {
	/*
	 * The monitor's sockets belong to the host's network. With an address and MSG_FASTOPEN,
	 * sendto() would connect one anew, and so would sendmsg(). They are all stream sockets,
	 * which otherwise ignore the address.
	 */
	{ SCMP_ACT_ALLOW, SCMP_SYS(sendto), 1, { LACKS(3, MSG_FASTOPEN) } },
	{ SCMP_ACT_ALLOW, SCMP_SYS(setsockopt), 2, { IS(1, SOL_SOCKET), IS(2, SO_LINGER) } },
	{ SCMP_ACT_ALLOW, SCMP_SYS(mmap), 1, { LACKS(2, PROT_EXEC) } },
	{ SCMP_ACT_ALLOW, SCMP_SYS(ioctl), 1, { IS(1, FIONBIO) } },
	{ SCMP_ACT_ALLOW, SCMP_SYS(ioctl), 1, { IS(1, TIOCOUTQ) } },
	{ SCMP_ACT_ALLOW, SCMP_SYS(fcntl), 1, { IS(1, F_SETPIPE_SZ) } },
};

/* Other calls fail and do not kill: OpenSSL and libuv try some that they can do without. */
static int restrict_calls(void)
{
	struct filter filter = filter_new(SCMP_ACT_ERRNO(EPERM));

	for (size_t i = 0; i < ARRAY_LEN(plain_calls); i++)
		filter_allow(&filter, plain_calls[i]);
	filter_add(&filter, limited_calls, ARRAY_LEN(limited_calls));
	return filter_load(&filter);
}

int sandbox_confine_worker(struct error *err)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = { 0 };

	if (unshare(CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWNET | CLONE_NEWIPC) < 0)
		return error_errno(err, "cannot create its namespaces");
	/* Any directory would do as the mount point. */
	if (mount("projbox", "/dev", "tmpfs", MS_RDONLY | MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL) <
		    0 ||
	    chdir("/dev") < 0 || syscall(SYS_pivot_root, ".", ".") < 0 ||
	    umount2(".", MNT_DETACH) < 0)
		return error_errno(err, "cannot give it an empty root");
	/* With no supervisor nobody could cut its connections. A core dump would hold tokens. */
	if (syscall(SYS_capset, &header, none) < 0 ||
	    prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) < 0 || prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0)
		return error_errno(err, "cannot drop its privileges");
	return restrict_calls() < 0 ? error_errno(err, "cannot load its seccomp filter") : 0;
}
