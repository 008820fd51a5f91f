#include "sandbox/linux/syscalls.h"

#include <errno.h>
#include <sched.h>
#include <seccomp.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "base/mem.h"
#include "sandbox/linux/filter.h"

#define HAS_BITS(argument, bits) MASKED(argument, bits, bits)

static const struct call_rule refusals[] = {
	/* seccomp cannot see what these do. ENOSYS makes programs use the older calls. */
	{ .action = SCMP_ACT_ERRNO(ENOSYS), .call = SCMP_SYS(io_uring_setup) },
	{ .action = SCMP_ACT_ERRNO(ENOSYS), .call = SCMP_SYS(io_uring_enter) },
	{ .action = SCMP_ACT_ERRNO(ENOSYS), .call = SCMP_SYS(io_uring_register) },
	{ .action = SCMP_ACT_ERRNO(ENOSYS), .call = SCMP_SYS(clone3) },
	/* The user's keyrings are not namespaced. */
	{ .action = SCMP_ACT_ERRNO(EPERM), .call = SCMP_SYS(add_key) },
	{ .action = SCMP_ACT_ERRNO(EPERM), .call = SCMP_SYS(request_key) },
	{ .action = SCMP_ACT_ERRNO(EPERM), .call = SCMP_SYS(keyctl) },
	/* These expose a large kernel attack surface that ordinary work never needs. */
	{ .action = SCMP_ACT_ERRNO(EPERM), .call = SCMP_SYS(bpf) },
	{ .action = SCMP_ACT_ERRNO(EPERM), .call = SCMP_SYS(syslog) },
	/* These inject input into the user's shell, or take its terminal from it. */
	{ SCMP_ACT_ERRNO(EPERM), SCMP_SYS(ioctl), 1, { INT_IS(1, TIOCSTI) } },
	{ SCMP_ACT_ERRNO(EPERM), SCMP_SYS(ioctl), 1, { INT_IS(1, TIOCLINUX) } },
	{ SCMP_ACT_ERRNO(EPERM), SCMP_SYS(ioctl), 1, { INT_IS(1, TIOCSETD) } },
};

/* The supervisor shares the command's process group, and cannot catch these two. */
static const struct call_rule group_signals[] = {
	{ SCMP_ACT_ERRNO(EPERM), SCMP_SYS(kill), 2, { INT_IS(0, 0), INT_IS(1, SIGKILL) } },
	{ SCMP_ACT_ERRNO(EPERM), SCMP_SYS(kill), 2, { INT_IS(0, 0), INT_IS(1, SIGSTOP) } },
};

/* A network namespace does not confine every family: vsock, for one, reaches the hypervisor. */
static void refuse_families(struct filter *filter)
{
	for (unsigned family = AF_INET + 1; family <= AF_NETLINK; family++) {
		enum scmp_compare test = family == AF_NETLINK ? SCMP_CMP_GT : SCMP_CMP_EQ;
		struct call_rule row = { SCMP_ACT_ERRNO(EAFNOSUPPORT),
					 SCMP_SYS(socket),
					 1,
					 { { 0, test, family, 0 } } };

		if (family != AF_INET6)
			filter_add(filter, &row, 1);
	}
}

/* Only the rules that are added afterwards hold for 32-bit programs. */
static void add_architectures(struct filter *filter)
{
	uint32_t native = seccomp_arch_native();

	if (!filter->result)
		filter->result = seccomp_attr_set(filter->context, SCMP_FLTATR_ACT_BADARCH,
						  SCMP_ACT_ERRNO(ENOSYS));
	if (!filter->result && native == SCMP_ARCH_X86_64)
		filter->result = seccomp_arch_add(filter->context, SCMP_ARCH_X86);
	if (!filter->result && native == SCMP_ARCH_AARCH64)
		filter->result = seccomp_arch_add(filter->context, SCMP_ARCH_ARM);
}

void syscalls_add_nesting(struct filter *filter, uint32_t action)
{
	const struct call_rule rules[] = {
		{ action, SCMP_SYS(clone), 1, { HAS_BITS(0, CLONE_NEWUSER) } },
		{ action, SCMP_SYS(unshare), 1, { HAS_BITS(0, CLONE_NEWUSER) } },
	};

	add_architectures(filter);
	filter_add(filter, rules, action == SCMP_ACT_ALLOW ? 0 : ARRAY_LEN(rules));
}

int syscalls_restrict(bool signals_scoped, struct error *err)
{
	struct filter filter = filter_new(SCMP_ACT_ALLOW);

	add_architectures(&filter);
	filter_add(&filter, refusals, ARRAY_LEN(refusals));
	if (!signals_scoped)
		filter_add(&filter, group_signals, ARRAY_LEN(group_signals));
	refuse_families(&filter);
	return filter_load(&filter) < 0 ? error_errno(err, "cannot load the seccomp filter") : 0;
}
