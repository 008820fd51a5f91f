#include "sandbox/linux/sockets.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/path.h"
#include "plan/path_rules.h"
#include "sandbox/linux/granted_sockets.h"

int sockets_open_list(struct error *err)
{
	int fd = open("/proc/self/net/unix", O_RDONLY | O_CLOEXEC);

	return fd < 0 ? error_errno(err, "cannot list this machine's unix sockets") : fd;
}

static int mask_one(const struct remounts *remounts, const char *path)
{
	AUTO_CLOSE int target = mount_api_open(remounts->tree.root, path);
	struct stat st;

	if (target < 0 || fstat(target, &st) < 0 || !S_ISSOCK(st.st_mode) || !(st.st_mode & 0777) ||
	    path_below_any(path, &remounts->plan->sockets))
		return 0;
	return mount_api_mask(&remounts->tree, target) < 0 && errno != ENOENT ? -1 : 0;
}

static int mask_named(const struct remounts *remounts, const char *name)
{
	AUTO_FREE char *path = path_real(name);
	const struct path_rule *rule = path_rules_governing(remounts->plan, path);

	/* A socket by that name in a private directory is the agent's own, as in an overlay. */
	if (rule->kind == PATH_SCRATCH || rule->access == ACCESS_HIDDEN ||
	    rule->access == ACCESS_COPY)
		return 0;
	if (file_exists(path) || rule->access == ACCESS_WRITE)
		return mask_one(remounts, path);
	/*
	 * The list shows the name given to bind(). ssh, for one, then renames its socket within the
	 * directory, so mask every socket there.
	 */
	AUTO_FREE char *dir = path_parent(path);
	AUTO_DIR DIR *listing = opendir(dir);
	for (struct dirent *entry; (entry = dir_next(listing));) {
		AUTO_FREE char *sibling =
			entry->d_type == DT_SOCK ? path_join(dir, entry->d_name) : NULL;

		if (sibling && mask_one(remounts, sibling) < 0)
			return -1;
	}
	return 0;
}

/* The list does not say what a relative name was relative to, so the likely places are tried. */
static int mask_relative(const struct remounts *remounts, const char *name)
{
	const char *dirs[] = { remounts->plan->cwd, remounts->plan->root, remounts->plan->home };

	for (size_t i = 0; i < ARRAY_LEN(dirs); i++) {
		AUTO_FREE char *joined = path_join(dirs[i], name);
		AUTO_FREE char *path = path_clean(joined);

		if (mask_one(remounts, path) < 0)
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

int sockets_mask(const struct remounts *remounts, int list, struct error *err)
{
	AUTO_STRV struct strv names = { 0 };

	if (read_names(&names, list) < 0)
		return error_errno(err, "cannot list this machine's unix sockets");
	for (size_t i = 0; i < names.len; i++) {
		const char *name = names.items[i];

		if (i && !strcmp(name, names.items[i - 1]))
			continue;
		if ((*name == '/' ? mask_named(remounts, name) : mask_relative(remounts, name)) < 0)
			return error_errno(err, "cannot hide the socket %s", name);
	}
	return granted_sockets_update(remounts, err);
}
