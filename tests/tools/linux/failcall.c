/*
 * failcall ERRNO SYSCALL[,SYSCALL]... COMMAND...
 *
 * Runs a command on a kernel that seems to lack, or to refuse, some system calls.
 */
#include <seccomp.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/strv.h"
#include "base/text.h"

int main(int argc, char **argv)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
	AUTO_STRV struct strv names = { 0 };

	if (argc < 4 || !filter)
		return 2;
	strv_split(&names, argv[2], ",");
	STRV_EACH(name, &names) {
		if (seccomp_rule_add(filter, SCMP_ACT_ERRNO(text_number(argv[1], 255)),
				     seccomp_syscall_resolve_name(name), 0)) {
			fprintf(stderr, "failcall: cannot filter %s\n", name);
			return 2;
		}
	}
	if (seccomp_load(filter) == 0)
		execvp(argv[3], argv + 3);
	perror("failcall");
	return 2;
}
