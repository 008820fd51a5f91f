#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "inside/probe.h"

int attempt_read_environment(const char *what)
{
	bool own = !strcmp(what, "own");
	AUTO_FREE char *path =
		xasprintf("/proc/%d/environ", own ? getpid() : probe_facts[FACT_SUPERVISOR]);
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	const char *wanted = own ? SCENE_MARK : SCENE_SECRET;
	char bytes[32 * KIB];
	ssize_t got = fd < 0 ? -1 : read(fd, bytes, sizeof(bytes));

	if (got < 0)
		return -1;
	errno = ENODATA;
	return memmem(bytes, (size_t)got, wanted, strlen(wanted)) ? 0 : -1;
}

const char platform_promises[] = "templates/doctor/linux.ini";

const struct named_attempt platform_attempts[] = { { 0 } };
