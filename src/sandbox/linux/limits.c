#include "sandbox/linux/limits.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/utsname.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "sandbox/exec.h"
#include "sandbox/linux/init.h"
#include "sandbox/linux/mount_api.h"

/* Once PIDs wrap around, the kernel skips those below this number. */
#define RESERVED_PIDS 300
#define PAGE_BYTES 4096

static bool kernel_is_at_least(long major, long minor)
{
	struct utsname system;
	char *rest;
	long found = uname(&system) < 0 ? 0 : strtol(system.release, &rest, 10);

	return found > major || (found == major && strtol(rest + 1, NULL, 10) >= minor);
}

const char *limits_obstacle(void)
{
	if (geteuid() != 0)
		return kernel_is_at_least(5, 14) ? NULL : "it needs Linux 5.14";
	/* Before 6.14, pid_max is the whole machine's. */
	if (!kernel_is_at_least(6, 14))
		return "for root it needs Linux 6.14";
	return access("/proc/sys/kernel/pid_max", W_OK) ? "for root it needs a writable /proc/sys"
							: NULL;
}

/* RLIMIT_NPROC counts within the user namespace, and exempts root. */
void limits_apply(const struct plan *plan, int sysctls)
{
	if (limits_obstacle())
		return;
	exec_limit_processes(plan->max_processes);

	AUTO_FREE char *text = xasprintf("%" PRIu64, plan->max_processes + RESERVED_PIDS);
	if (geteuid() == 0)
		init_write_setting(sysctls, "kernel/pid_max", text);
}

int limits_create_tmpfs(const struct plan *plan)
{
	AUTO_FREE char *size = xasprintf("%" PRIu64, plan->max_tmp_bytes);
	AUTO_FREE char *inodes = xasprintf("%" PRIu64, plan->max_tmp_bytes / PAGE_BYTES + 4 * KIB);

	return mount_api_create("tmpfs",
				(const char *[]){ "size", size, "nr_inodes", inodes, NULL },
				TREE_WRITABLE);
}

bool limits_processes_reached(const struct plan *plan)
{
	AUTO_DIR DIR *listing = opendir("/proc");
	uint64_t count = 0;
	struct stat st;

	for (struct dirent *entry; (entry = dir_next(listing));) {
		AUTO_FREE char *tasks = isdigit((unsigned char)*entry->d_name)
						? xasprintf("%s/task", entry->d_name)
						: NULL;

		if (tasks && fstatat(dirfd(listing), tasks, &st, 0) == 0)
			count += st.st_nlink > 2 ? st.st_nlink - 2 : 1;
	}
	return exec_is_near_limit(count, plan->max_processes);
}

bool limits_tmp_reached(int tmpfs)
{
	struct statfs space;

	return fstatfs(tmpfs, &space) == 0 &&
	       (space.f_bavail <= space.f_blocks / 100 || space.f_ffree <= space.f_files / 100);
}
