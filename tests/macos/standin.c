/*
 * Stands in for src/sandbox/macos/darwin.c on Linux, so that the rest of the macOS back end and
 * the supervisor above it really run. It confines nothing. A resource limit that nothing uses
 * plays the profile's other part: it is inherited, and can be read from outside.
 */

#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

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
