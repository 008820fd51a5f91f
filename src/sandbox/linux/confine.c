/* A seccomp allowlist, Landlock, and for root few capabilities. None of it needs a namespace. */
#include "sandbox/confine.h"

#include <errno.h>
#include <linux/capability.h>
#include <linux/fs.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "sandbox/linux/filter.h"
#include "sandbox/linux/landlock.h"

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

static const struct call_rule limited_calls[] = {
	{ SCMP_ACT_ALLOW, SCMP_SYS(clone), 1, { MASKED(0, NEW_NAMESPACES, 0) } },
	/* One of datagrams could send to any socket that has a name. */
	{ SCMP_ACT_ALLOW,
	  SCMP_SYS(socketpair),
	  2,
	  { INT_IS(0, AF_UNIX), MASKED(1, 0xf, SOCK_STREAM) } },
	{ SCMP_ACT_ALLOW, SCMP_SYS(utimensat), 1, { { 1, SCMP_CMP_EQ, 0, 0 } } },
	{ SCMP_ACT_ALLOW, SCMP_SYS(sched_getattr), 1, { INT_IS(0, 0) } },
	{ SCMP_ACT_ALLOW, SCMP_SYS(sched_setattr), 1, { INT_IS(0, 0) } },
	{ SCMP_ACT_ALLOW, SCMP_SYS(prlimit64), 1, { INT_IS(0, 0) } },
	{ SCMP_ACT_ALLOW, SCMP_SYS(ioctl), 1, { INT_IS(1, FIONBIO) } },
	{ SCMP_ACT_ALLOW, SCMP_SYS(ioctl), 1, { INT_IS(1, FICLONE) } },
	/* git gives up on a reftable whose mode it cannot set, so it is told that it could. */
	{ .action = SCMP_ACT_ERRNO(0), .call = SCMP_SYS(chmod) },
	{ .action = SCMP_ACT_ERRNO(0), .call = SCMP_SYS(fchmodat) },
	{ .action = SCMP_ACT_ALLOW, .call = SYS_landlock_create_ruleset },
	{ .action = SCMP_ACT_ALLOW, .call = SYS_landlock_add_rule },
	{ .action = SCMP_ACT_ALLOW, .call = SYS_landlock_restrict_self },
};

/* These work on any file that is open, if only for reading. */
static const struct call_rule attribute_calls[] = {
	{ .action = SCMP_ACT_ERRNO(EPERM), .call = SCMP_SYS(fchmod) },
	{ .action = SCMP_ACT_ERRNO(EPERM), .call = SCMP_SYS(fchown) },
	{ .action = SCMP_ACT_ERRNO(EPERM), .call = SCMP_SYS(fchown32) },
	{ .action = SCMP_ACT_ERRNO(EPERM), .call = SCMP_SYS(fsetxattr) },
};

static const struct call_rule set_times_call = {
	SCMP_ACT_ERRNO(EPERM), SCMP_SYS(utimensat), 1, { { 2, SCMP_CMP_NE, 0, 0 } }
};

static const struct call_rule exec_call = { .action = SCMP_ACT_ERRNO(EPERM),
					    .call = SCMP_SYS(execve) };

static int preparation = EINVAL; /* the errno of its failure, or 0 */

/* ENOSYS has the C library fall back from calls that are newer than this list. */
void sandbox_prepare_to_confine(void)
{
	struct filter filter = filter_new(SCMP_ACT_ERRNO(ENOSYS));
	AUTO_STRV struct strv names = { 0 };

	filter_add(&filter, limited_calls, ARRAY_LEN(limited_calls));
	strv_split(&names, plain_calls, " ");
	STRV_EACH(name, &names) {
		/* A negative number is a call that this architecture lacks. */
		int call = seccomp_syscall_resolve_name(name);

		if (call >= 0)
			filter_allow(&filter, call);
	}
	preparation = filter_load(&filter) < 0 ? errno : 0;
}

static int restrict_further(const struct confinement *confinement)
{
	struct filter filter = filter_new(SCMP_ACT_ALLOW);

	if (!confinement->runs_git)
		filter_add(&filter, &exec_call, 1);
	if (!confinement->is_writer)
		filter_add(&filter, &set_times_call, 1);
	if (!confinement->is_writer || confinement->readable.len || confinement->programs.len)
		filter_add(&filter, attribute_calls, ARRAY_LEN(attribute_calls));
	return filter_load(&filter);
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
	errno = preparation;
	if (preparation || restrict_further(confinement) < 0)
		return error_errno(err, "cannot load its seccomp filter");
	if (landlock_confine(confinement, landlock_version(), err) < 0)
		return -1;
	if (drop_capabilities(confinement->is_writer) < 0)
		return error_errno(err, "cannot drop its privileges");
	return 0;
}
