#include "sandbox/linux/mount_api.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/path.h"

int mount_api_open(int root, const char *path)
{
	struct open_how how = { .flags = O_PATH | O_NOFOLLOW | O_CLOEXEC,
				.resolve = RESOLVE_NO_SYMLINKS };

	return (int)syscall(SYS_openat2, root, path[1] ? path + 1 : ".", &how, sizeof(how));
}

static int set_attributes(int mount, unsigned attributes, unsigned flags)
{
	struct mount_attr change = { .attr_set = attributes };

	return (int)syscall(SYS_mount_setattr, mount, "", AT_EMPTY_PATH | flags, &change,
			    sizeof(change));
}

int mount_api_clone(int dir, const char *name, unsigned attributes)
{
	int mount = (int)syscall(SYS_open_tree, dir, name,
				 OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_RECURSIVE |
					 AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT);

	if (mount >= 0 && set_attributes(mount, attributes, AT_RECURSIVE) < 0)
		fd_close(&mount);
	return mount;
}

static int configure(int context, unsigned command, const char *name, const char *value)
{
	return (int)syscall(SYS_fsconfig, context, command, name, value, 0);
}

int mount_api_create(const char *type, const char *const *options, unsigned attributes)
{
	AUTO_CLOSE int context = (int)syscall(SYS_fsopen, type, FSOPEN_CLOEXEC);

	if (context < 0 || configure(context, FSCONFIG_SET_STRING, "source", "projbox") < 0)
		return -1;
	for (; options && *options; options += 2)
		if ((*options[1] ? configure(context, FSCONFIG_SET_STRING, options[0], options[1])
				 : configure(context, FSCONFIG_SET_FLAG, options[0], NULL)) < 0)
			return -1;
	if (configure(context, FSCONFIG_CMD_CREATE, NULL, NULL) < 0)
		return -1;
	return (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, attributes);
}

int mount_api_attach(int mount, int dir, const char *name)
{
	if (mount < 0 || dir < 0)
		return -1;
	return (int)syscall(SYS_move_mount, mount, "", dir, name,
			    MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH);
}

int mount_api_bind(int dir, const char *name, unsigned attributes, int target)
{
	AUTO_CLOSE int mount = dir < 0 || target < 0 ? -1 : mount_api_clone(dir, name, attributes);

	return mount_api_attach(mount, target, "");
}

int mount_api_make_read_only(int mount)
{
	return set_attributes(mount, MOUNT_ATTR_RDONLY, 0);
}

int mount_api_make_read_only_below(int mount)
{
	struct mount_attr undo = { .attr_clr = MOUNT_ATTR_RDONLY };

	if (set_attributes(mount, TREE_READ_ONLY, AT_RECURSIVE) < 0)
		return -1;
	return (int)syscall(SYS_mount_setattr, mount, "", AT_EMPTY_PATH, &undo, sizeof(undo));
}

bool mount_api_is_mount(int fd)
{
	struct statx st;

	return statx(fd, "", AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW, 0, &st) == 0 &&
	       (st.stx_attributes & STATX_ATTR_MOUNT_ROOT);
}

int mount_api_create_masks(const struct tree *tree)
{
	if (mkdirat(tree->masks, "directory", 0) < 0 ||
	    mkdirat(tree->masks, "blank-directory", 0555) < 0 ||
	    mknodat(tree->masks, "blank-file", S_IFREG | 0444, 0) < 0 ||
	    mknodat(tree->masks, "file", S_IFREG, 0) < 0)
		return -1;
	return mknodat(tree->masks, "socket", S_IFSOCK, 0);
}

int mount_api_mask(const struct tree *tree, int target)
{
	struct stat st;

	if (target < 0 || fstat(target, &st) < 0)
		return -1;
	const char *kind = S_ISDIR(st.st_mode) ? "directory" : "file";
	if (S_ISSOCK(st.st_mode))
		kind = "socket";
	return mount_api_bind(tree->masks, kind, TREE_READ_ONLY, target);
}

int mount_api_blank(const struct tree *tree, int target)
{
	struct stat st;

	if (fstat(target, &st) < 0)
		return -1;
	return mount_api_bind(tree->masks, S_ISDIR(st.st_mode) ? "blank-directory" : "blank-file",
			      TREE_READ_ONLY, target);
}

int mount_api_redirect(const struct tree *tree, int target, const char *to)
{
	if (symlinkat(to, tree->masks, path_base(to)) < 0 && errno != EEXIST)
		return -1;
	return mount_api_bind(tree->masks, path_base(to), TREE_READ_ONLY, target);
}
