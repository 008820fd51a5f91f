#include "sandbox/linux/special.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"
#include "base/os.h"
#include "base/path.h"

static int add_device(int dev, const char *name, int host, const char *source)
{
	AUTO_CLOSE int mount = mount_api_clone(host, source + 1, TREE_DEVICE);

	if (mount < 0 || (mknodat(dev, name, S_IFREG, 0) < 0 && errno != EEXIST))
		return errno == ENOENT ? 0 : -1;
	return mount_api_attach(mount, dev, name);
}

/* The host's other terminals stay out of reach; ttyname() finds the caller's as /dev/console. */
static int add_terminals(int dev, int host)
{
	AUTO_CLOSE int pts = mount_api_create(
		"devpts", (const char *[]){ "ptmxmode", "666", "mode", "620", NULL },
		MOUNT_ATTR_NOSUID | MOUNT_ATTR_NOEXEC);

	if (pts < 0 || mkdirat(dev, "pts", 0755) < 0 || mount_api_attach(pts, dev, "pts") < 0)
		return -1;
	for (int fd = 0; fd <= 2; fd++) {
		const char *name = ttyname(fd);

		if (name)
			return add_device(dev, "console", host, name);
	}
	return 0;
}

int special_add_dev(const struct tree *tree, int host, struct error *err)
{
	static const char *const devices[] = { "/dev/null",   "/dev/zero",    "/dev/full",
					       "/dev/random", "/dev/urandom", "/dev/tty" };
	static const char *const links[][2] = {
		{ "fd", "/proc/self/fd" },	 { "stdin", "/proc/self/fd/0" },
		{ "stdout", "/proc/self/fd/1" }, { "stderr", "/proc/self/fd/2" },
		{ "ptmx", "pts/ptmx" },
	};
	AUTO_CLOSE int dev = mount_api_open(tree->root, "/dev");
	bool failed = dev < 0;

	for (size_t i = 0; !failed && i < ARRAY_LEN(devices); i++)
		failed = add_device(dev, path_base(devices[i]), host, devices[i]) < 0;
	for (size_t i = 0; !failed && i < ARRAY_LEN(links); i++)
		failed = symlinkat(links[i][1], dev, links[i][0]) < 0;
	if (failed || add_terminals(dev, host) < 0)
		return error_errno(err, "cannot make the sandbox's /dev");
	return 0;
}

static int protect(int proc, const char *name)
{
	AUTO_CLOSE int mount = mount_api_clone(proc, name, TREE_READ_ONLY);

	return mount_api_attach(mount, proc, name);
}

/* Root owns the kernel's files in /proc, and needs no capability to write or chmod them. */
static int protect_from_root(int proc)
{
	int fd = openat(proc, ".", OS_READ_DIR);
	AUTO_DIR DIR *listing = fd < 0 ? NULL : fdopendir(fd);

	for (struct dirent *entry; (entry = dir_next(listing));)
		if (entry->d_type != DT_LNK && !isdigit((unsigned char)*entry->d_name) &&
		    protect(proc, entry->d_name) < 0)
			return -1;
	return listing ? 0 : -1;
}

/* The kernel lets a nested sandbox mount a /proc only if nothing covers any part of this one. */
int special_add_proc(const struct tree *tree, struct error *err)
{
	AUTO_CLOSE int proc = mount_api_create("proc", NULL, TREE_WRITABLE | MOUNT_ATTR_NOEXEC);

	if (mount_api_attach(proc, tree->root, "proc") == 0 &&
	    (getuid() == 0	 ? protect_from_root(proc)
	     : tree->plan->nests ? 0
				 : protect(proc, "sys")) == 0)
		return 0;
	error_errno(err, "cannot make the sandbox's /proc");
	return error_hint(err, "in a container, parts of /proc must not be masked: for Docker, add "
			       "--security-opt systempaths=unconfined");
}
