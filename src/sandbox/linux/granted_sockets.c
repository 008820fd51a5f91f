#include "sandbox/linux/granted_sockets.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "plan/path_rules.h"

static char *stand_in(size_t index)
{
	return xasprintf(GRANTED_SOCKETS_DIR "/socket-%zu", index);
}

bool granted_sockets_follows(const struct plan *plan, const char *path)
{
	struct stat st;

	return strv_has(&plan->sockets, path) &&
	       path_rules_decide(plan, path).access == ACCESS_READ && lstat(path, &st) == 0 &&
	       S_ISSOCK(st.st_mode);
}

int granted_sockets_prepare(const struct remounts *remounts)
{
	const struct strv *sockets = &remounts->plan->sockets;
	int root = remounts->tree.root;

	if (sockets->len && mkdirat(root, &GRANTED_SOCKETS_DIR[1], 0755) < 0)
		return -1;
	for (size_t i = 0; i < sockets->len; i++) {
		AUTO_FREE char *path = stand_in(i);

		if (granted_sockets_follows(remounts->plan, sockets->items[i]) &&
		    mknodat(root, path + 1, S_IFREG, 0) < 0)
			return -1;
	}
	return 0;
}

static int update(const struct tree *tree, const char *name, const char *path)
{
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

int granted_sockets_update(const struct remounts *remounts, struct error *err)
{
	const struct strv *sockets = &remounts->plan->sockets;

	for (size_t i = 0; i < sockets->len; i++) {
		AUTO_FREE char *path = stand_in(i);

		/* ENOENT means that it was replaced again, and the next round will see that. */
		if (update(&remounts->tree, sockets->items[i], path) < 0 && errno != ENOENT)
			return error_errno(err, "cannot give the sandbox the socket %s",
					   sockets->items[i]);
	}
	return 0;
}
