/*
 * no_overlays COMMAND...
 *
 * Runs a command on a kernel that seems not to know the flags of an overlay in a user namespace.
 */
#include <errno.h>
#include <linux/mount.h>
#include <seccomp.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);

	if (argc > 1 && filter &&
	    seccomp_rule_add(filter, SCMP_ACT_ERRNO(EINVAL), SCMP_SYS(fsconfig), 1,
			     SCMP_A1_32(SCMP_CMP_EQ, FSCONFIG_SET_FLAG)) == 0 &&
	    seccomp_load(filter) == 0)
		execvp(argv[1], argv + 1);
	perror("no_overlays");
	return 2;
}
