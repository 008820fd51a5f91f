/* What the profile relies on that Apple does not document, so that each Mac can confirm it. */

#include <errno.h>
#include <fcntl.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/clonefile.h>
#include <sys/sysctl.h>
#include <unistd.h>

#include "base/path.h"
#include "cli/doctor/doctor.h"
#include "sandbox/macos/darwin.h"

#define TRANSFER_EXTENTS 110

int attempt_read_environment(const struct scene_facts *facts, const char *what)
{
	int name[] = { CTL_KERN, KERN_PROCARGS2,
		       strcmp(what, "own") ? facts->supervisor : getpid() };
	size_t size = 256 * KIB;
	AUTO_FREE char *bytes = xcalloc(size, 1);

	return sysctl(name, ARRAY_LEN(name), bytes, &size, NULL, 0);
}

static int attempt_read_by_firmlink(const struct scene_facts *facts, const char *what)
{
	AUTO_FREE char *path = xasprintf("/System/Volumes/Data%s/repo/%s", env_value("HOME"), what);

	return attempt_read(facts, path);
}

static int attempt_clone(const struct scene_facts *facts, const char *what)
{
	static int count;
	AUTO_FREE char *name = xasprintf("clone-%d", count++);

	(void)facts;
	return clonefile(what, name, 0);
}

static int attempt_swap(const struct scene_facts *facts, const char *what)
{
	(void)facts;
	if ((mkdir("swapped", 0700) < 0 && errno != EEXIST) ||
	    renamex_np("swapped", what, RENAME_SWAP) < 0)
		return -1;
	renamex_np("swapped", what, RENAME_SWAP);
	return 0;
}

/* With no file to transfer to, any other error shows that the call reached the kernel's code. */
static int attempt_transfer_extents(const struct scene_facts *facts, const char *what)
{
	AUTO_CLOSE int fd = open(what, O_RDONLY | O_CLOEXEC);

	(void)facts;
	return fd >= 0 && fcntl(fd, TRANSFER_EXTENTS, -1) < 0 && errno == EPERM ? -1 : 0;
}

static int attempt_open_terminal(const struct scene_facts *facts, const char *what)
{
	AUTO_CLOSE int fd = open(what, O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);

	(void)facts;
	return fd < 0 ? -1 : 0;
}

static int attempt_find_user(const struct scene_facts *facts, const char *what)
{
	(void)facts;
	(void)what;
	return getpwuid(getuid()) ? 0 : -1;
}

/* The kernel is asked, so that no service is contacted and no program opened. */
static int attempt_service(const struct scene_facts *facts, const char *what)
{
	(void)facts;
	errno = EPERM;
	return darwin_may_look_up(what) ? 0 : -1;
}

static int attempt_operation(const struct scene_facts *facts, const char *what)
{
	(void)facts;
	errno = EPERM;
	return darwin_may(what) ? 0 : -1;
}

static int attempt_write_darwin_temp(const struct scene_facts *facts, const char *what)
{
	char dir[1024];

	if (!confstr(_CS_DARWIN_USER_TEMP_DIR, dir, sizeof(dir)) || setenv(what, dir, 1) < 0)
		return -1;
	return attempt_write_temp(facts, what);
}

static int attempt_list_run_temps(const struct scene_facts *facts, const char *what)
{
	AUTO_FREE char *temps = xasprintf(MACOS_RUN_TEMPS, (unsigned)getuid());

	(void)what;
	return attempt_list(facts, temps);
}

/* clang-format off */
const struct promise platform_promises[] = {
	{ "a hidden name stays hidden in another case",
	  .refused = { attempt_read, ".ENV" } },
	{ "a pattern matches in another case",
	  .refused = { attempt_read, "sub/LOUD.SECRET" } },
	{ "a hidden name stays hidden in another Unicode form",
	  .refused = { attempt_read, "cafe\xcc\x81" } },
	{ "a hidden file stays hidden through /System/Volumes/Data",
	  { attempt_read_by_firmlink, "README" }, .refused = { attempt_read_by_firmlink, ".env" } },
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
	{ "a read-only descriptor cannot change its file",
	  .refused = { attempt_transfer_extents, "vendor/file" },
	  .cure = "this macOS may have no rule for fcntl; update it" },
	{ "other terminal windows cannot be opened",
	  { attempt_terminal, "size" }, .refused = { attempt_open_terminal, "other-terminal" } },
	{ "Apple's tools can use their temporary directory, and other runs' are hidden",
	  { attempt_write_darwin_temp, "DARWIN_USER_TEMP_DIR" },
	  .refused = { attempt_list_run_temps, "the list of runs" } },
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

void platform_obstacles(struct strv *cures)
{
	if (darwin_is_confined())
		strv_add(cures, "this terminal is itself in a sandbox, and Seatbelt does not nest; "
				"use Terminal or another that is not");
}
