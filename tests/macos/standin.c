/*
 * Stands in for src/sandbox/macos/darwin.c on Linux, so that the rest of the macOS back end and
 * the supervisor above it really run. It confines only the worker; files.py can do a part of the
 * rest. A resource limit that nothing uses marks a run's processes, as the profile does: it is
 * inherited, and can be read from outside.
 */

#include <errno.h>
#include <fcntl.h>
#include <seccomp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>
#include <uv.h>

#include "base/path.h"
#include "base/text.h"
#include "sandbox/macos/darwin.h"
#include "sandbox/worker.h"

/* tests/macos/sandbox-exec makes the same number. */
static rlim_t mark_of(const char *run_id)
{
	AUTO_FREE char *digits = xstrndup(run_id, 7);

	return strtoul(digits, NULL, 16);
}

const char *darwin_launcher(void)
{
	return env_value("STANDIN_LAUNCHER");
}

/* A profile that marks no member is for one of projbox's own processes, and changes nothing. */
/* A test that makes the directory gets the profile of each reader and writer, for the model. */
static int record(const struct seatbelt *profile, struct error *err)
{
	AUTO_BUF struct buf text = { 0 };

	if (!file_is_dir("/private/profiles"))
		return 0;
	AUTO_FREE char *path = xasprintf("/private/profiles/%d", (int)getpid());
	buf_adds(&text, profile->text.data);
	STRV_EACH(parameter, &profile->parameters)
		buf_addf(&text, "; -D%s\n", parameter);
	return file_replace_exact(path, &text, 0600, err);
}

int darwin_apply(const struct seatbelt *profile, struct error *err)
{
	const char *member = strstr(profile->text.data, SEATBELT_MEMBER);

	if (!member)
		return record(profile, err);
	if (env_value("STANDIN_PROBLEM"))
		return error_set(err, "%s", env_value("STANDIN_PROBLEM"));
	rlim_t mark = mark_of(member + strlen(SEATBELT_MEMBER));

	return setrlimit(RLIMIT_LOCKS, &(struct rlimit){ mark, mark });
}

/* What the worker's profile refuses. STANDIN_FREE_WORKER lets doctor's check of it fail. */
int sandbox_confine_worker(struct error *err)
{
	static const int refused[] = { SCMP_SYS(open),	 SCMP_SYS(openat),  SCMP_SYS(openat2),
				       SCMP_SYS(creat),	 SCMP_SYS(connect), SCMP_SYS(bind),
				       SCMP_SYS(execve), SCMP_SYS(clone),   SCMP_SYS(clone3) };

	if (env_value("STANDIN_FREE_WORKER"))
		return 0;
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
	int result = filter ? 0 : -ENOMEM;

	for (size_t i = 0; !result && i < ARRAY_LEN(refused); i++)
		result = seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), refused[i], 0);
	if (!result)
		result = seccomp_load(filter);
	seccomp_release(filter);
	return result ? error_set(err, "cannot load its filter: %s", strerror(-result)) : 0;
}

/* The linker's --wrap sends the program's calls here. With kqueue, libuv opens a placeholder. */
int real_loop_init(uv_loop_t *loop) __asm__("__real_uv_loop_init");
int kqueue_loop_init(uv_loop_t *loop) __asm__("__wrap_uv_loop_init");

int kqueue_loop_init(uv_loop_t *loop)
{
	AUTO_CLOSE int placeholder = open("/", O_RDONLY | O_CLOEXEC);

	return placeholder < 0 ? -errno : real_loop_init(loop);
}

bool darwin_may(const char *operation)
{
	(void)operation;
	return true;
}

bool darwin_may_look_up(const char *service)
{
	(void)service;
	return true;
}

bool darwin_is_confined(void)
{
	struct rlimit limit;

	return getrlimit(RLIMIT_LOCKS, &limit) == 0 && limit.rlim_max != RLIM_INFINITY;
}

static char state_of(const char *process_dir)
{
	AUTO_FREE char *path = xasprintf("%s/stat", process_dir);
	AUTO_FREE char *line = file_first_line(path);
	const char *name_end = line ? strrchr(line, ')') : NULL;

	return name_end ? name_end[2] : 'Z';
}

size_t darwin_members(const char *run_id, struct member **members)
{
	AUTO_STRV struct strv dirs = { 0 };
	size_t found = 0;

	*members = NULL;
	dir_list(&dirs, "/proc");
	STRV_EACH(dir, &dirs) {
		pid_t pid = (pid_t)text_number(dir + strlen("/proc/"), INT32_MAX);
		struct rlimit limit;

		if (pid > 1 && prlimit(pid, RLIMIT_LOCKS, NULL, &limit) == 0 &&
		    limit.rlim_max == mark_of(run_id) && state_of(dir) != 'Z')
			*ARRAY_PUSH(*members, found) = (struct member){ pid, state_of(dir) == 'T' };
	}
	return found;
}

/* Linux counts threads. */
size_t darwin_count_own_processes(void)
{
	AUTO_STRV struct strv dirs = { 0 };
	size_t count = 0;
	struct stat st;

	dir_list(&dirs, "/proc");
	STRV_EACH(dir, &dirs) {
		AUTO_FREE char *tasks = path_join(dir, "task");

		if (text_number(path_base(dir), INT32_MAX) > 0 && !stat(tasks, &st) &&
		    st.st_uid == getuid())
			count += st.st_nlink - 2;
	}
	return count;
}

size_t darwin_listening_ports(pid_t pid, struct inside_listener *listeners, size_t max)
{
	AUTO_FREE char *dir = xasprintf("/proc/%d/fd", (int)pid);
	AUTO_STRV struct strv fds = { 0 }, lines = { 0 };
	AUTO_BUF struct buf table = { 0 };
	struct error ignored;
	size_t found = 0;

	dir_list(&fds, dir);
	file_read(&table, "/proc/net/tcp", MIB, &ignored);
	strv_split(&lines, buf_str(&table), "\n");
	STRV_EACH(line, &lines) {
		AUTO_STRV struct strv words = { 0 };
		struct stat st;

		strv_split(&words, line, " ");
		STRV_EACH(fd, &fds)
			if (found < max && !strcmp(words.items[3], "0A") && !stat(fd, &st) &&
			    S_ISSOCK(st.st_mode) && st.st_ino == strtoul(words.items[9], NULL, 10))
				listeners[found++].port =
					(int)strtol(strchr(words.items[1], ':') + 1, NULL, 16);
	}
	return found;
}

static bool describe(struct process *process, pid_t pid)
{
	AUTO_FREE char *status = xasprintf("/proc/%d/stat", (int)pid);
	AUTO_FREE char *command = xasprintf("/proc/%d/cmdline", (int)pid);
	AUTO_FREE char *program = xasprintf("/proc/%d/exe", (int)pid);
	AUTO_FREE char *line = file_first_line(status);
	AUTO_STRV struct strv words = { 0 };
	AUTO_BUF struct buf arguments = { 0 };
	struct error ignored;

	if (!line || file_read(&arguments, command, MIB, &ignored) < 0 || !arguments.len)
		return false;
	char *name_end = strrchr(line, ')');
	*name_end = '\0';
	strv_split(&words, name_end + 1, " ");
	for (size_t i = 0; i + 1 < arguments.len; i++)
		if (!arguments.data[i])
			arguments.data[i] = ' ';
	*process = (struct process){ .pid = pid,
				     .parent = (pid_t)text_number(words.items[1], INT32_MAX),
				     .group = (pid_t)text_number(words.items[2], INT32_MAX),
				     .state = *words.items[0],
				     .started = time(NULL),
				     .terminal = "??",
				     .path = path_real(program),
				     .arguments = buf_detach(&arguments) };
	snprintf(process->name, sizeof(process->name), "%s", strchr(line, '(') + 1);
	return true;
}

size_t darwin_processes(struct process **processes)
{
	AUTO_FREE struct member *members = NULL;
	size_t count = darwin_members(env_value("PROJBOX"), &members), found = 0;

	*processes = xcalloc(count + 1, sizeof(**processes));
	for (size_t i = 0; i < count; i++)
		found += describe(&(*processes)[found], members[i].pid);
	return found;
}

int darwin_read_environment(pid_t pid)
{
	AUTO_FREE char *path = xasprintf("/proc/%d/environ", (int)pid);
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);

	return fd < 0 ? -1 : 0;
}

/* doctor asks only whether the copy came to be. */
int darwin_clone(const char *path, const char *copy)
{
	return symlink(path, copy);
}

int darwin_make_immutable(const char *path)
{
	return chmod(path, 0500);
}

char *darwin_temp_dir(void)
{
	return xstrdup(MACOS_TMP);
}
