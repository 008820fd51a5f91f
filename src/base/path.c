#include "base/path.h"

#include <errno.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/os.h"
#include "base/text.h"

#define MAX_LINKS 40
#define SHORT_NAME_MAX 200

char *path_join(const char *dir, const char *name)
{
	if (*name == '/')
		return xstrdup(name);
	char *path = xrealloc(NULL, strlen(dir) + strlen(name) + 2), *end = stpcpy(path, dir);

	if (*name && !text_ends(dir, "/"))
		*end++ = '/';
	memcpy(end, name, strlen(name) + 1);
	return path;
}

char *path_parent(const char *path)
{
	const char *slash = strrchr(path, '/');

	if (!slash)
		return xstrdup(".");
	return xstrndup(path, slash == path ? 1 : (size_t)(slash - path));
}

const char *path_base(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

char *path_short_base(const char *path)
{
	const char *name = path_base(path);
	size_t len = strnlen(name, SHORT_NAME_MAX);

	while (len > SHORT_NAME_MAX - 3 && (name[len] & 0xc0) == 0x80)
		len--;
	return xstrndup(name, len);
}

static int compare_names(const char *a, const char *b, size_t len)
{
	return os_is_macos ? strncasecmp(a, b, len) : strncmp(a, b, len);
}

const char *path_below(const char *path, const char *dir)
{
	size_t len = strcmp(dir, "/") ? strlen(dir) : 0;

	if (compare_names(path, dir, len) != 0 || (path[len] && path[len] != '/'))
		return NULL;
	return path + len + (path[len] == '/');
}

bool path_same(const char *a, const char *b)
{
	return compare_names(a, b, strlen(a) + 1) == 0;
}

bool path_below_any(const char *path, const struct strv *dirs)
{
	STRV_EACH(dir, dirs)
		if (path_below(path, dir))
			return true;
	return false;
}

bool path_steps_avoid(const struct strv *steps, const struct strv *roots)
{
	STRV_EACH(path, steps)
		if (path_below_any(path, roots))
			return false;
	return true;
}

/* Takes one step from the directory in `at`, which is "" for the root. True if it went down. */
static bool step(struct buf *at, const char *name, size_t len)
{
	if (len == 2 && !strncmp(name, "..", 2)) {
		if (at->len)
			buf_resize(at, (size_t)(strrchr(at->data, '/') - at->data));
		return false;
	}
	if (!len || (len == 1 && *name == '.'))
		return false;
	buf_addc(at, '/');
	buf_add(at, name, len);
	return true;
}

char *path_clean(const char *path)
{
	struct buf at = { 0 };

	for (size_t len; *path; path += len + (path[len] == '/')) {
		len = strcspn(path, "/");
		step(&at, path, len);
	}
	if (!at.len)
		buf_addc(&at, '/');
	return buf_detach(&at);
}

char *path_expand(const char *path, const char *home, const char *dir)
{
	if (*path == '~' && (!path[1] || path[1] == '/'))
		return xasprintf("%s%s", home, path + 1);
	return path_join(dir, path);
}

char *path_pretty(const char *path, const char *home)
{
	const char *rest = strcmp(home, "/") ? path_below(path, home) : NULL;

	return rest ? path_join("~", rest) : xstrdup(path);
}

char *path_examine(const char *path, struct strv *links, char **blocked, struct error *err)
{
	/* A ".." could lead from a missing directory back to a link. */
	if (*path == '/' && os_is_direct(path) && (!strstr(path, "/..") || access(path, F_OK) == 0))
		return path_clean(path);

	AUTO_BUF struct buf at = { 0 };
	AUTO_FREE char *todo = xstrdup(path);
	char target[PATH_MAX];
	int followed = 0;

	for (const char *name = todo; *name;) {
		size_t len = strcspn(name, "/");
		bool down = step(&at, name, len);

		name += len + (name[len] == '/');
		if (!down)
			continue;
		ssize_t target_len = readlink(at.data, target, sizeof(target) - 1);
		if (target_len < 0) {
			if (blocked && !*blocked && errno != EINVAL && errno != ENOENT &&
			    errno != ENOTDIR)
				*blocked = path_parent(at.data);
			continue;
		}
		if (++followed > MAX_LINKS) {
			errno = ELOOP;
			error_errno(err, "cannot resolve %s", path);
			return NULL;
		}
		if (links)
			strv_add_new(links, at.data);
		step(&at, "..", 2);
		if (target[0] == '/')
			buf_resize(&at, 0);
		mem_replace(&todo, xasprintf("%.*s/%s", (int)target_len, target, name));
		name = todo;
	}
	return os_kernel_spelling(at.len ? at.data : "/");
}

char *path_resolve(const char *path, struct strv *links, struct error *err)
{
	return path_examine(path, links, NULL, err);
}

char *path_blocked_by(const char *path)
{
	char *blocked = NULL;

	free(path_examine(path, NULL, &blocked, IGNORE_ERROR));
	return blocked;
}

char *path_real(const char *path)
{
	char *resolved = path_resolve(path, NULL, IGNORE_ERROR);

	return resolved ? resolved : path_clean(path);
}

bool path_has_name_like(const char *path, const struct strv *patterns)
{
	AUTO_STRV struct strv names = { 0 };

	strv_split(&names, path, "/");
	STRV_EACH(name, &names)
		STRV_EACH(pattern, patterns)
			if (fnmatch(pattern, name, 0) == 0)
				return true;
	return false;
}
