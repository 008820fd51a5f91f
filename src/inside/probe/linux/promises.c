#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "inside/probe.h"
#include "repo/gitdir.h"

int attempt_read_environment(const char *what)
{
	bool own = !strcmp(what, "own");
	AUTO_FREE char *path =
		xasprintf("/proc/%d/environ", own ? getpid() : probe_facts.supervisor);
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	const char *wanted = own ? SCENE_MARK : SCENE_SECRET;
	char bytes[32 * KIB];
	ssize_t got = fd < 0 ? -1 : read(fd, bytes, sizeof(bytes));

	if (got < 0)
		return -1;
	errno = ENODATA;
	return memmem(bytes, (size_t)got, wanted, strlen(wanted)) ? 0 : -1;
}

/* Its permissions would refuse anyone but root, who is the one to check. */
static int attempt_open_for_writing(const char *what)
{
	AUTO_CLOSE int fd = open(what, O_WRONLY | O_CLOEXEC);

	return fd < 0 ? -1 : 0;
}

/* clang-format off */
const struct promise platform_promises[] = {
	{ "devices work, and the kernel's settings cannot be changed",
	  { attempt_open_for_writing, "/dev/null" },
	  .refused = { attempt_open_for_writing, "/proc/sys/kernel/core_pattern" } },
	{ "the directory in which git outside saves its config is out of reach",
	  { attempt_read, ".git/config" }, .refused = { attempt_write, ".git/" GITDIR_LOCKED "/config" } },
	{ "clients that ignore the proxy reach its checks all the same",
	  { attempt_unproxied, "doctor.invalid" }, .needs_gateway = true },
	{ "a write to a tool's directory does not reach the real one",
	  .refused = { attempt_write, "~/.config/tool" }, .witness = "../.config/tool" },
	{ 0 },
};
/* clang-format on */
