/*
 * Preloaded, it makes the calls that change the disk fail from the FAULT_AT-th on, in the process
 * whose name is FAULT_PROCESS. FAULT is "kill", "full" for a full disk, or "pause" to wait at the
 * first look into the directory FAULT_DIR until the file FAULT_UNTIL exists. The file FAULT_HIT is
 * made when the fault happens, so a confined process is allowed to make it. FAULT may also name one
 * of the calls in `refusable`, which then fails.
 */

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <linux/landlock.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

static struct {
	char *fault, *process, *at, *hit, *dir, *until;
} settings;

static char *copy_of(const char *variable)
{
	const char *value = getenv(variable);

	return value ? strdup(value) : NULL;
}

/* projbox's children erase their environment. */
static __attribute__((constructor)) void read_settings(void)
{
	settings.fault = copy_of("FAULT");
	settings.process = copy_of("FAULT_PROCESS");
	settings.at = copy_of("FAULT_AT");
	settings.hit = copy_of("FAULT_HIT");
	settings.dir = copy_of("FAULT_DIR");
	settings.until = copy_of("FAULT_UNTIL");
}

static bool is_set(const char *found, const char *value)
{
	return found && !strcmp(found, value);
}

static bool is_target(void)
{
	char name[17] = "";

	prctl(PR_GET_NAME, name, 0, 0, 0);
	return is_set(settings.process, name);
}

static void mark_hit(void)
{
	const char *file = settings.hit;

	if (file)
		close(open(file, O_WRONLY | O_CREAT, 0600));
}

static const struct {
	const char *name;
	long number;
} refusable[] = { { "capset", SYS_capset },
		  { "landlock_add_rule", SYS_landlock_add_rule },
		  { "landlock_restrict_self", SYS_landlock_restrict_self } };

long syscall(long sysno, ...)
{
	long words[6];
	va_list args;

	va_start(args, sysno);
	for (size_t i = 0; i < sizeof(words) / sizeof(*words); i++)
		words[i] = va_arg(args, long);
	va_end(args);
	for (size_t i = 0; i < sizeof(refusable) / sizeof(*refusable); i++) {
		if (sysno == refusable[i].number && is_set(settings.fault, refusable[i].name) &&
		    is_target()) {
			errno = EPERM;
			return -1;
		}
	}
	if (sysno == SYS_landlock_restrict_self && settings.hit) {
		char dir[PATH_MAX];

		snprintf(dir, sizeof(dir), "%s", settings.hit);
		struct landlock_path_beneath_attr rule = { LANDLOCK_ACCESS_FS_MAKE_REG,
							   open(dirname(dir), O_PATH | O_CLOEXEC) };
		REAL(syscall)
		(SYS_landlock_add_rule, words[0], LANDLOCK_RULE_PATH_BENEATH, &rule, 0);
		close(rule.parent_fd);
	}
	return REAL(syscall)(sysno, words[0], words[1], words[2], words[3], words[4], words[5]);
}

static bool fails(bool needs_space)
{
	static long calls;
	const char *at = settings.at;
	bool kills = is_set(settings.fault, "kill");

	if (!at || !is_target() || !(kills || needs_space) || ++calls < strtol(at, NULL, 10))
		return false;
	mark_hit();
	if (kills)
		kill(getpid(), SIGKILL);
	errno = ENOSPC;
	return true;
}

ssize_t write(int fd, const void *buf, size_t n)
{
	struct stat st;
	bool is_file = fd > STDERR_FILENO && !fstat(fd, &st) && S_ISREG(st.st_mode) && st.st_nlink;

	return is_file && fails(true) ? -1 : REAL(write)(fd, buf, n);
}

int mkdirat(int fd, const char *path, mode_t mode)
{
	return fails(true) ? -1 : REAL(mkdirat)(fd, path, mode);
}

int symlinkat(const char *from, int tofd, const char *to)
{
	return fails(true) ? -1 : REAL(symlinkat)(from, tofd, to);
}

int renameat(int oldfd, const char *old, int newfd, const char *new)
{
	return fails(false) ? -1 : REAL(renameat)(oldfd, old, newfd, new);
}

int unlinkat(int fd, const char *name, int flag)
{
	struct stat st;

	if (!fstatat(fd, name, &st, AT_SYMLINK_NOFOLLOW))
		fails(false);
	return REAL(unlinkat)(fd, name, flag);
}

static void pause_at(const struct stat *st)
{
	const char *dir = settings.dir, *until = settings.until;
	struct stat wanted;

	if (!dir || !until || !is_target() || stat(dir, &wanted) || st->st_ino != wanted.st_ino)
		return;
	while (access(until, F_OK) < 0) {
		mark_hit();
		usleep(5000);
	}
}

DIR *fdopendir(int fd)
{
	struct stat st;

	if (!fstat(fd, &st))
		pause_at(&st);
	return REAL(fdopendir)(fd);
}

DIR *opendir(const char *name)
{
	struct stat st;

	if (!stat(name, &st))
		pause_at(&st);
	return REAL(opendir)(name);
}
