/* What the profile relies on that Apple does not document, so that each Mac can confirm it. */

#include <errno.h>
#include <fcntl.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/path.h"
#include "inside/probe.h"
#include "policy/writable.h"
#include "sandbox/macos/darwin.h"

#define TRANSFER_EXTENTS 110

int attempt_read_environment(const char *what)
{
	return darwin_read_environment(strcmp(what, "own") ? probe_facts.supervisor : getpid());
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
	if ((mkdir("swapped", 0700) < 0 && errno != EEXIST) || darwin_swap("swapped", what) < 0)
		return -1;
	darwin_swap("swapped", what);
	return 0;
}

/* With no file to transfer to, any other error shows that the call reached the kernel's code. */
static int attempt_transfer_extents(const char *what)
{
	AUTO_CLOSE int fd = open(what, O_RDONLY | O_CLOEXEC);

	return fd >= 0 && fcntl(fd, TRANSFER_EXTENTS, -1) < 0 && errno == EPERM ? -1 : 0;
}

static int attempt_open_terminal(const char *what)
{
	AUTO_CLOSE int fd = open(what, O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);

	return fd < 0 ? -1 : 0;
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

/* clang-format off */
const struct promise platform_promises[] = {
	{ "the file in which git outside saves its config is out of reach",
	  { attempt_read, ".git/config" }, .refused = { attempt_write, ".git/config.lock" } },
	{ "a hidden name stays hidden in another case",
	  .refused = { attempt_read, ".ENV" } },
	{ "a pattern matches in another case",
	  .refused = { attempt_read, "sub/LOUD.SECRET" } },
	{ "a hidden name stays hidden in another Unicode form",
	  .refused = { attempt_read, "cafe\xcc\x81" } },
	{ "a hidden file stays hidden through /System/Volumes/Data",
	  { attempt_read_by_firmlink, "README" }, .refused = { attempt_read_by_firmlink, ".env" } },
	{ "the files of a hidden directory look absent, as gh needs",
	  .allowed = { attempt_find_absent, "~/.ssh/id_doctor" } },
	{ "a socket in /tmp cannot be moved to where it can be connected to",
	  { attempt_write_temp, SCENE_SHARED_DIR }, .refused = { attempt_take_socket, "moving it" } },
	{ "nor can it be linked there",
	  .refused = { attempt_take_socket, "linking it" } },
	{ "nor can its directory be moved, though what mktemp makes can be removed",
	  { attempt_temporary_directory, "tmp.XXXXXXXXXX" },
	  .refused = { attempt_take_socket, "moving its directory" } },
	{ "nor can another take its place",
	  .refused = { attempt_replace_socket, "impostor.sock" } },
	{ "a locked name that is missing cannot be created",
	  { attempt_write, ".git/description" }, .refused = { attempt_write, ".git/commondir" } },
	{ "nor can it in another case",
	  .refused = { attempt_write, ".git/CONFIG.WORKTREE" } },
	{ "a directory that holds a pattern's match cannot move",
	  { attempt_move, "loose" }, .refused = { attempt_move, "sub" } },
	{ ".git cannot be swapped with another directory",
	  { attempt_swap, "loose" }, .refused = { attempt_swap, ".git" } },
	{ "a hidden file cannot be linked",
	  { attempt_link, "README" }, .refused = { attempt_link, "sub/key.secret" } },
	{ "a readable file can be cloned, and a hidden one cannot",
	  { attempt_clone, "vendor/file" }, .refused = { attempt_clone, ".env" } },
	{ "a directory that holds hidden files cannot be cloned",
	  .refused = { attempt_clone, "sub" } },
	{ "a directory can be cloned from the cache, as bun and uv do",
	  .allowed = { attempt_clone_from_cache, "XDG_CACHE_HOME" },
	  .cure = "only APFS has clones; set TMPDIR to a directory on it, and try again" },
	{ "the cache that tells Apple's git what to execute cannot be changed",
	  .refused = { attempt_write_beside_xcrun_db, "xcrun_db-projbox-doctor" } },
	{ "a hook that is made immutable is still moved aside",
	  .refused = { attempt_write_locked, "nested/hooks/pre-push" }, .witness = "nested/hooks/pre-push" },
	{ "ps and pgrep find the run's processes",
	  .allowed.what = "ps", .script = "ps -o command= -p $PPID | grep doctor && pgrep -a -P $PPID" },
	{ "a read-only descriptor cannot change its file",
	  .refused = { attempt_transfer_extents, "vendor/file" },
	  .cure = "this macOS may have no rule for fcntl; update it" },
	{ "other terminal windows cannot be opened",
	  { attempt_terminal, "size" }, .refused = { attempt_open_terminal, "other-terminal" } },
	{ "Apple's tools can use their temporary directory, and the git hook can tell that it is inside",
	  { attempt_write_darwin_temp, "DARWIN_USER_TEMP_DIR" },
	  .refused = { attempt_list_runs, "the list of runs" } },
	{ "users can be looked up, and host names cannot",
	  { attempt_find_user, "getpwuid" }, .refused = { attempt_service, "com.apple.dnssd.service" } },
	{ "the clipboard is out of reach",
	  { attempt_service, "com.apple.logd" }, .refused = { attempt_service, "com.apple.pasteboard.1" } },
	{ "'open' cannot start a program outside",
	  { attempt_operation, "process-fork" }, .refused = { attempt_operation, "lsopen" } },
	{ "nor can launchd",
	  { attempt_operation, "process-fork" }, .refused = { attempt_operation, "job-creation" } },
	{ 0 },
};
/* clang-format on */
