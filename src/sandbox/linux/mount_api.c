#include "sandbox/linux/mount_api.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/os.h"
#include "base/path.h"
#include "base/text.h"

int mount_api_open(int root, const char *path)
{
	return os_open_exact_at(root, path[1] ? path + 1 : ".", O_PATH | O_NOFOLLOW);
}

int mount_api_change(int mount, unsigned set, unsigned clear, unsigned flags)
{
	struct mount_attr change = { .attr_set = set, .attr_clr = clear };

	return (int)syscall(SYS_mount_setattr, mount, "", AT_EMPTY_PATH | flags, &change,
			    sizeof(change));
}

int mount_api_clone(int dir, const char *name, unsigned attributes)
{
	int mount = (int)syscall(SYS_open_tree, dir, name,
				 OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_RECURSIVE |
					 AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT);

	if (mount >= 0 && mount_api_change(mount, attributes, 0, AT_RECURSIVE) < 0)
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

bool mount_api_is_mount(int fd)
{
	struct statx st;

	return statx(fd, "", AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW, 0, &st) == 0 &&
	       (st.stx_attributes & STATX_ATTR_MOUNT_ROOT);
}

int mount_api_mask(const struct tree *tree, int target, bool is_readable)
{
	struct stat st;

	if (target < 0 || fstat(target, &st) < 0)
		return -1;
	mode_t mode = S_IFREG | (is_readable ? 0444 : 0);
	if (S_ISDIR(st.st_mode))
		mode = S_IFDIR | (is_readable ? 0555 : 0);
	else if (S_ISSOCK(st.st_mode) && !is_readable)
		mode = S_IFSOCK;
	AUTO_FREE char *name = xasprintf("mask-%o", mode);
	int made = S_ISDIR(mode) ? mkdirat(tree->masks, name, mode & 0777)
				 : mknodat(tree->masks, name, mode, 0);
	if (made < 0 && errno != EEXIST)
		return -1;
	return mount_api_bind(tree->masks, name, TREE_READ_ONLY, target);
}

int mount_api_show_text(const struct tree *tree, int target, const char *text)
{
	AUTO_FREE char *name = text_digest(text);
	AUTO_CLOSE int file = openat(tree->masks, name, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

	if (file < 0 || fd_write_all(file, text, strlen(text)) < 0)
		return -1;
	return mount_api_bind(tree->masks, name, TREE_READ_ONLY, target);
}

int mount_api_redirect(const struct tree *tree, int target, const char *to)
{
	if (symlinkat(to, tree->masks, path_base(to)) < 0 && errno != EEXIST)
		return -1;
	return mount_api_bind(tree->masks, path_base(to), TREE_READ_ONLY, target);
}
