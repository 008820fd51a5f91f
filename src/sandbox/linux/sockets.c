#include "sandbox/linux/sockets.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/path.h"
#include "plan/path_rules.h"
#include "sandbox/sandbox.h"

int sockets_open_list(struct error *err)
{
	int fd = open("/proc/self/net/unix", O_RDONLY | O_CLOEXEC);

	return fd < 0 ? error_errno(err, "cannot list this machine's unix sockets") : fd;
}

static int mask_one(const struct tree *tree, const char *path)
{
	AUTO_CLOSE int target = mount_api_open(tree->root, path);
	struct stat st;

	if (target < 0 || fstat(target, &st) < 0 || !S_ISSOCK(st.st_mode) || !(st.st_mode & 0777) ||
	    path_below_any(path, &tree->plan->sockets))
		return 0;
	return mount_api_mask(tree, target, false) < 0 && errno != ENOENT ? -1 : 0;
}

static int mask_named(const struct tree *tree, const char *name)
{
	AUTO_FREE char *path = path_real(name);
	const struct path_rule *rule = path_rules_governing(tree->plan, path);

	/* A socket by that name in a private directory is the agent's own, as in an overlay. */
	if ((rule->kind == PATH_SCRATCH || rule->access == ACCESS_HIDDEN ||
	     rule->access == ACCESS_COPY) &&
	    !path_below_any(path, &tree->added))
		return 0;
	if (file_exists(path) || rule->access == ACCESS_WRITE)
		return mask_one(tree, path);
	/*
	 * The list shows the name given to bind(). ssh, for one, then renames its socket within the
	 * directory, so mask every socket there.
	 */
	AUTO_FREE char *dir = path_parent(path);
	AUTO_DIR DIR *listing = opendir(dir);
	for (struct dirent *entry; (entry = dir_next(listing));) {
		AUTO_FREE char *sibling =
			entry->d_type == DT_SOCK ? path_join(dir, entry->d_name) : NULL;

		if (sibling && mask_one(tree, sibling) < 0)
			return -1;
	}
	return 0;
}

/* The list does not say what a relative name was relative to, so the likely places are tried. */
static int mask_relative(const struct tree *tree, const char *name)
{
	const char *dirs[] = { tree->plan->cwd, tree->plan->root, tree->plan->home };

	for (size_t i = 0; i < ARRAY_LEN(dirs); i++) {
		AUTO_FREE char *joined = path_join(dirs[i], name);
		AUTO_FREE char *path = path_clean(joined);

		if (mask_one(tree, path) < 0)
			return -1;
	}
	return 0;
}

static int read_names(struct strv *names, int list)
{
	AUTO_BUF struct buf text = { 0 };

	if (lseek(list, 0, SEEK_SET) < 0 || fd_read_all(&text, list, SIZE_MAX) < 0)
		return -1;
	for (char *rest = text.data, *line; (line = strsep(&rest, "\n"));) {
		int name_at = 0;

		if (sscanf(line, "%*x: %*x %*x %*x %*x %*x %*u %n", &name_at) == 0 && name_at &&
		    line[name_at] && line[name_at] != '@')
			strv_add(names, line + name_at);
	}
	strv_sort(names);
	return 0;
}

static char *mount_point_of(size_t index)
{
	return xasprintf(GRANTED_SOCKETS_DIR "/socket-%zu", index);
}

bool sockets_is_followed(const struct plan *plan, const char *path)
{
	struct stat st;

	return strv_has(&plan->sockets, path) &&
	       path_rules_decide(plan, path).access == ACCESS_READ && lstat(path, &st) == 0 &&
	       S_ISSOCK(st.st_mode);
}

int sockets_prepare(const struct tree *tree)
{
	const struct strv *sockets = &tree->plan->sockets;

	if (sockets->len && mkdirat(tree->root, &GRANTED_SOCKETS_DIR[1], 0755) < 0)
		return -1;
	for (size_t i = 0; i < sockets->len; i++) {
		AUTO_FREE char *path = mount_point_of(i);

		if (sockets_is_followed(tree->plan, sockets->items[i]) &&
		    mknodat(tree->root, path + 1, S_IFREG, 0) < 0)
			return -1;
	}
	return 0;
}

static int follow(const struct tree *tree, size_t index)
{
	const char *name = tree->plan->sockets.items[index];
	AUTO_FREE char *path = mount_point_of(index);
	AUTO_CLOSE int source = mount_api_open(tree->host, name);
	struct stat outside, inside;

	if (lstat(path, &inside) < 0 || source < 0 || fstat(source, &outside) < 0 ||
	    !S_ISSOCK(outside.st_mode))
		return 0;
	if (outside.st_ino != inside.st_ino || outside.st_dev != inside.st_dev) {
		syscall(SYS_umount2, path, UMOUNT_DETACH);
		AUTO_CLOSE int target = mount_api_open(tree->root, path);
		if (mount_api_bind(source, "", TREE_READ_ONLY, target) < 0)
			return -1;
	}
	/* Replacing the socket detached the link on its name, so mount that again. */
	AUTO_CLOSE int usual = mount_api_open(tree->root, name);
	if (usual < 0 || fstat(usual, &inside) < 0 || S_ISLNK(inside.st_mode) ||
	    S_ISDIR(inside.st_mode))
		return 0;
	return mount_api_redirect(tree, usual, path);
}

int sockets_update(const struct tree *tree, int list, struct error *err)
{
	AUTO_STRV struct strv names = { 0 };

	if (read_names(&names, list) < 0)
		return error_errno(err, "cannot list this machine's unix sockets");
	for (size_t i = 0; i < names.len; i++) {
		const char *name = names.items[i];

		if (i && !strcmp(name, names.items[i - 1]))
			continue;
		if ((*name == '/' ? mask_named(tree, name) : mask_relative(tree, name)) < 0)
			return error_errno(err, "cannot hide the socket %s", name);
	}
	/* ENOENT means that it was replaced again, and the next round will see that. */
	for (size_t i = 0; i < tree->plan->sockets.len; i++)
		if (follow(tree, i) < 0 && errno != ENOENT)
			return error_errno(err, "cannot give the sandbox the socket %s",
					   tree->plan->sockets.items[i]);
	return 0;
}
