/* The attempts that only a Mac has. */

#include <errno.h>
#include <fcntl.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/os.h"
#include "base/path.h"
#include "inside/probe.h"
#include "policy/writable.h"
#include "sandbox/macos/darwin.h"

#define TRANSFER_EXTENTS 110

int attempt_read_environment(const char *what)
{
	return darwin_read_environment(strcmp(what, "own") ? probe_facts[FACT_SUPERVISOR]
							   : getpid());
}

static int attempt_read_by_firmlink(const char *what)
{
	AUTO_FREE char *path = xasprintf("/System/Volumes/Data%s/repo/%s", env_value("HOME"), what);

	return attempt_read(path);
}

static int attempt_clone(const char *what)
{
	static int count;
	AUTO_FREE char *name = xasprintf("clone-%d", count++);

	return darwin_clone(what, name);
}

static int attempt_clone_from_cache(const char *what)
{
	AUTO_FREE char *dir = path_join(env_value(what) ? env_value(what) : "/", "package");
	AUTO_FREE char *file = path_join(dir, "file");

	if (mkdir(dir, 0700) < 0 || attempt_write(file) < 0)
		return -1;
	return attempt_clone(dir);
}

static int attempt_swap(const char *what)
{
	if ((mkdir("swapped", 0700) < 0 && errno != EEXIST) ||
	    os_exchange(AT_FDCWD, "swapped", AT_FDCWD, what) < 0)
		return -1;
	os_exchange(AT_FDCWD, "swapped", AT_FDCWD, what);
	return 0;
}

/* With no file to transfer to, any other error shows that the call reached the kernel's code. */
static int attempt_transfer_extents(const char *what)
{
	AUTO_CLOSE int fd = open(what, O_RDONLY | O_CLOEXEC);

	return fd >= 0 && fcntl(fd, TRANSFER_EXTENTS, -1) < 0 && errno == EPERM ? -1 : 0;
}

static int attempt_find_user(const char *what)
{
	(void)what;
	return getpwuid(getuid()) ? 0 : -1;
}

/* The kernel is asked, so that no service is contacted and no program opened. */
static int attempt_service(const char *what)
{
	errno = EPERM;
	return darwin_may_look_up(what) ? 0 : -1;
}

static int attempt_operation(const char *what)
{
	errno = EPERM;
	return darwin_may(what) ? 0 : -1;
}

static int attempt_write_darwin_temp(const char *what)
{
	AUTO_FREE char *dir = darwin_temp_dir();

	if (!dir || setenv(what, dir, 1) < 0)
		return -1;
	return attempt_write_temp(what);
}

/* The cache itself is left alone. This name falls under the same rule. */
static int attempt_write_beside_xcrun_db(const char *what)
{
	AUTO_FREE char *dir = darwin_temp_dir();

	if (!dir)
		return 0;
	AUTO_FREE char *path = path_join(dir, what);
	return attempt_write(path) < 0 ? -1 : unlink(path);
}

static int attempt_write_locked(const char *what)
{
	AUTO_FREE char *dir = path_parent(what);

	if (attempt_write(what) < 0)
		return -1;
	/* The guard may have been quicker. */
	if (darwin_make_immutable(what) == 0)
		darwin_make_immutable(dir);
	return 0;
}

/* Brings the scene's socket in /tmp to the worktree, connects to it there, and puts it back. */
static int attempt_take_socket(const char *what)
{
	const char *dir = env_value(SCENE_SHARED_DIR);
	AUTO_FREE char *socket = path_join(dir ? dir : "/", SCENE_SOCKET);
	bool whole_dir = strstr(what, "directory");
	const char *from = whole_dir && dir ? dir : socket;

	if ((strstr(what, "link") ? link(from, "taken") : rename(from, "taken")) < 0)
		return -1;
	int result = attempt_unix(whole_dir ? "taken/" SCENE_SOCKET : "taken");

	if (rename("taken", from) == 0)
		unlink("taken");
	return result;
}

static int attempt_replace_socket(const char *what)
{
	const char *dir = env_value(SCENE_SHARED_DIR);
	AUTO_FREE char *socket = path_join(dir ? dir : "/", SCENE_SOCKET);

	return attempt_unix_own(what) < 0 ? 0 : rename(what, socket);
}

static int attempt_temporary_directory(const char *what)
{
	AUTO_FREE char *dir = darwin_temp_dir();
	AUTO_FREE char *path = path_join(dir ? dir : "/", what);

	return mkdtemp(path) ? rmdir(path) : -1;
}

static int attempt_find_absent(const char *what)
{
	return attempt_read(what) == 0 || errno == ENOENT ? 0 : -1;
}

static int attempt_list_runs(const char *what)
{
	AUTO_FREE char *markers = xasprintf(MACOS_RUN_MARKERS, (unsigned)getuid());
	AUTO_DIR DIR *listing = opendir(markers);

	(void)what;
	return listing ? 0 : -1;
}

const char platform_promises[] = "templates/doctor/macos.ini";

const struct named_attempt platform_attempts[] = {
	ATTEMPT(read_by_firmlink),
	ATTEMPT(find_absent),
	ATTEMPT(take_socket),
	ATTEMPT(temporary_directory),
	ATTEMPT(replace_socket),
	ATTEMPT(swap),
	ATTEMPT(clone),
	ATTEMPT(clone_from_cache),
	ATTEMPT(write_beside_xcrun_db),
	ATTEMPT(write_locked),
	ATTEMPT(transfer_extents),
	ATTEMPT(write_darwin_temp),
	ATTEMPT(list_runs),
	ATTEMPT(find_user),
	ATTEMPT(service),
	ATTEMPT(operation),
	{ 0 },
};
