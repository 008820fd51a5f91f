/*
 * Stands in for src/sandbox/macos/darwin.c on Linux, so that the rest of the macOS back end and
 * the supervisor above it really run. It confines nothing. A resource limit that nothing uses
 * plays the profile's other part: it is inherited, and can be read from outside.
 */

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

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

int darwin_apply(const struct seatbelt *profile, struct error *err)
{
	rlim_t mark =
		mark_of(strstr(profile->text.data, SEATBELT_MEMBER) + strlen(SEATBELT_MEMBER));

	if (env_value("STANDIN_PROBLEM"))
		return error_set(err, "%s", env_value("STANDIN_PROBLEM"));
	return setrlimit(RLIMIT_LOCKS, &(struct rlimit){ mark, mark });
}

int sandbox_confine_worker(struct error *err)
{
	(void)err;
	return 0;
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

size_t darwin_listening_ports(pid_t pid, int *ports, size_t max)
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
				ports[found++] =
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
