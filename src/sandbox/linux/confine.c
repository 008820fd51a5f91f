/* A seccomp allowlist, Landlock, and for root few capabilities. None of it needs a namespace. */
#include "sandbox/confine.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/fs.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "sandbox/linux/landlock.h"

#define IS(argument, value)                                                                        \
	{                                                                                          \
		argument, SCMP_CMP_MASKED_EQ, UINT32_MAX, value                                    \
	}
#define MASKED(argument, mask, value)                                                              \
	{                                                                                          \
		argument, SCMP_CMP_MASKED_EQ, mask, value                                          \
	}

#define NEW_NAMESPACES                                                                             \
	(CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWNET | CLONE_NEWPID | CLONE_NEWIPC | CLONE_NEWUTS | \
	 CLONE_NEWCGROUP)

/*
 * By name, since older headers lack some. Left out is all that makes a socket, and all that changes
 * a file by its path where Landlock has no rule: its mode, owner, times and attributes.
 */
static const char plain_calls[] =
	/* Files. */
	"open openat openat2 creat close close_range read write readv writev pread64 pwrite64 "
	"lseek "
	"_llseek getdents64 stat lstat fstat newfstatat stat64 lstat64 fstat64 fstatat64 statx "
	"statfs fstatfs statfs64 fstatfs64 access faccessat faccessat2 readlink readlinkat mkdir "
	"mkdirat rmdir unlink unlinkat rename renameat renameat2 link linkat symlink symlinkat "
	"ftruncate ftruncate64 copy_file_range fsync fdatasync syncfs sync_file_range flock fcntl "
	"fcntl64 dup dup2 dup3 chdir fchdir getcwd umask memfd_create fchmod fchown fchown32 "
	"flistxattr fgetxattr fsetxattr inotify_init1 inotify_add_watch inotify_rm_watch "
	/* Waiting, and the link. */
	"pipe pipe2 poll ppoll eventfd2 epoll_create1 epoll_ctl epoll_wait epoll_pwait sendto "
	"recvmsg futex nanosleep clock_nanosleep sched_yield restart_syscall "
	/* Processes, threads and memory. */
	"vfork execve wait4 waitid kill exit exit_group setsid setpgid getpid getppid gettid "
	"getuid geteuid getgid getegid getuid32 geteuid32 getgid32 getegid32 rt_sigaction "
	"rt_sigprocmask rt_sigreturn sigaltstack set_tid_address set_robust_list rseq arch_prctl "
	"set_tls set_thread_area prctl brk mmap mmap2 munmap mremap mprotect madvise "
	"sched_getaffinity getrlimit ugetrlimit getrandom uname sysinfo clock_gettime clock_getres "
	"clock_gettime64 gettimeofday time "
	/* The rest of the confinement. */
	"seccomp capget capset";

struct rule {
	uint32_t action;
	int call;
	unsigned count;
	struct scmp_arg_cmp when[2];
};

static const struct rule limited_calls[] = {
	{ SCMP_ACT_ALLOW, SCMP_SYS(clone), 1, { MASKED(0, NEW_NAMESPACES, 0) } },
	/* One of datagrams could send to any socket that has a name. */
	{ SCMP_ACT_ALLOW,
	  SCMP_SYS(socketpair),
	  2,
	  { IS(0, AF_UNIX), MASKED(1, 0xf, SOCK_STREAM) } },
	{ SCMP_ACT_ALLOW, SCMP_SYS(utimensat), 1, { { 1, SCMP_CMP_EQ, 0, 0 } } },
	{ SCMP_ACT_ALLOW, SCMP_SYS(prlimit64), 1, { IS(0, 0) } },
	{ SCMP_ACT_ALLOW, SCMP_SYS(ioctl), 1, { IS(1, FIONBIO) } },
	{ SCMP_ACT_ALLOW, SCMP_SYS(ioctl), 1, { IS(1, FICLONE) } },
	/* git gives up on a reftable whose mode it cannot set, so it is told that it could. */
	{ .action = SCMP_ACT_ERRNO(0), .call = SCMP_SYS(chmod) },
	{ .action = SCMP_ACT_ERRNO(0), .call = SCMP_SYS(fchmodat) },
	{ .action = SCMP_ACT_ALLOW, .call = SYS_landlock_create_ruleset },
	{ .action = SCMP_ACT_ALLOW, .call = SYS_landlock_add_rule },
	{ .action = SCMP_ACT_ALLOW, .call = SYS_landlock_restrict_self },
};

/* These work on any file that is open, if only for reading. */
static const struct rule writers_calls[] = {
	{ .action = SCMP_ACT_ERRNO(EPERM), .call = SCMP_SYS(fchmod) },
	{ .action = SCMP_ACT_ERRNO(EPERM), .call = SCMP_SYS(fchown) },
	{ .action = SCMP_ACT_ERRNO(EPERM), .call = SCMP_SYS(fchown32) },
	{ .action = SCMP_ACT_ERRNO(EPERM), .call = SCMP_SYS(fsetxattr) },
	{ SCMP_ACT_ERRNO(EPERM), SCMP_SYS(utimensat), 1, { { 2, SCMP_CMP_NE, 0, 0 } } },
};

static const struct rule exec_call = { .action = SCMP_ACT_ERRNO(EPERM), .call = SCMP_SYS(execve) };

static int preparation = -EINVAL;

static int add_rules(scmp_filter_ctx filter, const struct rule *rules, size_t count)
{
	int result = filter ? 0 : -ENOMEM;

	for (const struct rule *rule = rules; !result && rule < rules + count; rule++)
		result = seccomp_rule_add_array(filter, rule->action, rule->call, rule->count,
						rule->when);
	return result;
}

static int load(scmp_filter_ctx filter, int result)
{
	if (!result)
		result = seccomp_load(filter);
	seccomp_release(filter);
	return result;
}

/* ENOSYS has the C library fall back from calls that are newer than this list. */
void sandbox_prepare_to_confine(void)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(ENOSYS));
	int result = add_rules(filter, limited_calls, ARRAY_LEN(limited_calls));
	AUTO_STRV struct strv names = { 0 };

	strv_split(&names, plain_calls, " ");
	STRV_EACH(name, &names) {
		/* A negative number is a call that this architecture lacks. */
		int call = seccomp_syscall_resolve_name(name);

		if (!result && call >= 0)
			result = seccomp_rule_add(filter, SCMP_ACT_ALLOW, call, 0);
	}
	preparation = load(filter, result);
}

static int restrict_further(const struct confinement *confinement)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
	int result = add_rules(filter, &exec_call, !confinement->runs_git);

	if (!result && !confinement->is_writer)
		result = add_rules(filter, writers_calls, ARRAY_LEN(writers_calls));
	return load(filter, result);
}

/* Root keeps what it needs for a checkout that has other users' files. */
static int drop_capabilities(bool is_writer)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct held[_LINUX_CAPABILITY_U32S_3];
	uint32_t kept = 1U << CAP_DAC_READ_SEARCH;

	if (is_writer)
		kept |= 1U << CAP_DAC_OVERRIDE | 1U << CAP_CHOWN | 1U << CAP_FOWNER |
			1U << CAP_FSETID | 1U << CAP_LEASE;
	if (syscall(SYS_capget, &header, held) < 0)
		return -1;
	kept &= held->permitted;
	struct __user_cap_data_struct wanted[_LINUX_CAPABILITY_U32S_3] = { { kept, kept, 0 } };
	return (int)syscall(SYS_capset, &header, wanted);
}

bool sandbox_confines_files(void)
{
	return landlock_version() >= LANDLOCK_WITH_FILES;
}

int sandbox_confine(const struct confinement *confinement, struct error *err)
{
	errno = -(preparation ? preparation : restrict_further(confinement));
	if (errno)
		return error_errno(err, "cannot load its seccomp filter");
	if (landlock_confine(confinement, landlock_version(), err) < 0)
		return -1;
	if (drop_capabilities(confinement->is_writer) < 0)
		return error_errno(err, "cannot drop its privileges");
	return 0;
}
