#include "sandbox/linux/syscalls.h"

#include <errno.h>
#include <sched.h>
#include <seccomp.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

/* The kernel reads these arguments as int, whatever the upper half of the register holds. */
#define INT_IS(argument, value)                                                                    \
	{                                                                                          \
		argument, SCMP_CMP_MASKED_EQ, 0xffffffff, value                                    \
	}
#define HAS_BITS(argument, bits)                                                                   \
	{                                                                                          \
		argument, SCMP_CMP_MASKED_EQ, bits, bits                                           \
	}

struct refused_call {
	int call, error;
	unsigned conditions;
	struct scmp_arg_cmp when[2];
};

static const struct refused_call refusals[] = {
	/* seccomp cannot see what these do. ENOSYS makes programs use the older calls. */
	{ .call = SCMP_SYS(io_uring_setup), .error = ENOSYS },
	{ .call = SCMP_SYS(io_uring_enter), .error = ENOSYS },
	{ .call = SCMP_SYS(io_uring_register), .error = ENOSYS },
	{ .call = SCMP_SYS(clone3), .error = ENOSYS },
	/* The user's keyrings are not namespaced. */
	{ .call = SCMP_SYS(add_key), .error = EPERM },
	{ .call = SCMP_SYS(request_key), .error = EPERM },
	{ .call = SCMP_SYS(keyctl), .error = EPERM },
	/* These expose a large kernel attack surface that ordinary work never needs. */
	{ .call = SCMP_SYS(bpf), .error = EPERM },
	{ .call = SCMP_SYS(syslog), .error = EPERM },
	{ SCMP_SYS(clone), EPERM, 1, { HAS_BITS(0, CLONE_NEWUSER) } },
	{ SCMP_SYS(unshare), EPERM, 1, { HAS_BITS(0, CLONE_NEWUSER) } },
	/* These inject input into the user's shell, or take its terminal from it. */
	{ SCMP_SYS(ioctl), EPERM, 1, { INT_IS(1, TIOCSTI) } },
	{ SCMP_SYS(ioctl), EPERM, 1, { INT_IS(1, TIOCLINUX) } },
	{ SCMP_SYS(ioctl), EPERM, 1, { INT_IS(1, TIOCSETD) } },
};

/* The supervisor shares the command's process group, and cannot catch these two. */
static const struct refused_call group_signals[] = {
	{ SCMP_SYS(kill), EPERM, 2, { INT_IS(0, 0), INT_IS(1, SIGKILL) } },
	{ SCMP_SYS(kill), EPERM, 2, { INT_IS(0, 0), INT_IS(1, SIGSTOP) } },
};

static int refuse(scmp_filter_ctx filter, const struct refused_call *rows, size_t count)
{
	int result = 0;

	for (const struct refused_call *row = rows; !result && row < rows + count; row++)
		result = seccomp_rule_add_array(filter, SCMP_ACT_ERRNO(row->error), row->call,
						row->conditions, row->when);
	return result;
}

/* A network namespace does not confine every family: vsock, for one, reaches the hypervisor. */
static int refuse_families(scmp_filter_ctx filter)
{
	int result = 0;

	for (unsigned family = AF_INET + 1; !result && family <= AF_NETLINK; family++) {
		enum scmp_compare test = family == AF_NETLINK ? SCMP_CMP_GT : SCMP_CMP_EQ;
		struct refused_call row = {
			SCMP_SYS(socket), EAFNOSUPPORT, 1, { { 0, test, family, 0 } }
		};

		if (family != AF_INET6)
			result = refuse(filter, &row, 1);
	}
	return result;
}

int syscalls_restrict(bool signals_scoped, struct error *err)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
	uint32_t native = seccomp_arch_native();
	int result = filter ? 0 : -ENOMEM;

	if (!result)
		result = seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_ERRNO(ENOSYS));
	if (!result && native == SCMP_ARCH_X86_64)
		result = seccomp_arch_add(filter, SCMP_ARCH_X86);
	if (!result && native == SCMP_ARCH_AARCH64)
		result = seccomp_arch_add(filter, SCMP_ARCH_ARM);
	if (!result)
		result = refuse(filter, refusals, ARRAY_LEN(refusals));
	if (!result && !signals_scoped)
		result = refuse(filter, group_signals, ARRAY_LEN(group_signals));
	if (!result)
		result = refuse_families(filter);
	if (!result)
		result = seccomp_load(filter);
	seccomp_release(filter);
	errno = -result;
	return result ? error_errno(err, "cannot load the seccomp filter") : 0;
}
