#include "repo/gitdir.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/path.h"
#include "base/text.h"

#define SHORTEST_ID 40
#define CONFIG_NAMES "config config.worktree"

/* st_mode is 0 for an entry that cannot be examined. */
static bool may_have(int at, const char *dir, const char *name, struct stat *st)
{
	AUTO_FREE char *path = path_join(dir, name);

	st->st_mode = 0;
	return fstatat(at, path, st, AT_SYMLINK_NOFOLLOW) == 0 || !file_errno_is_missing();
}

enum gitdir_kind gitdir_test(int at, const char *dir)
{
	struct stat st;
	bool has_common = may_have(at, dir, "commondir", &st);

	if (!has_common && !may_have(at, dir, "objects", &st))
		return GITDIR_NONE;
	if (!may_have(at, dir, "HEAD", &st) || S_ISDIR(st.st_mode))
		return GITDIR_PARTIAL;
	return has_common || may_have(at, dir, "refs", &st) ? GITDIR_WHOLE : GITDIR_PARTIAL;
}

bool gitdir_has_head(const char *git_dir)
{
	AUTO_FREE char *path = path_join(git_dir, "HEAD");
	char target[sizeof("refs/")] = "";

	if (readlink(path, target, sizeof(target) - 1) >= 0)
		return !strcmp(target, "refs/");
	AUTO_FREE char *line = file_first_line(path);
	const char *name = line ? text_after(line, "ref:") : NULL;
	if (name)
		return text_after(name + strspn(name, " \t"), "refs/");
	return line && strspn(line, "0123456789abcdefABCDEF") >= SHORTEST_ID;
}

char *gitdir_parse_pointer(const char *file, const struct buf *text)
{
	const char *name = path_base(file), *path = buf_str(text);

	if (strcmp(name, "commondir") != 0 && strcmp(name, "gitdir") != 0)
		path = text_after(path, "gitdir: ");
	size_t len = path ? text->len - (size_t)(path - buf_str(text)) : 0;
	while (len && (path[len - 1] == '\n' || path[len - 1] == '\r'))
		len--;
	if (!len || !*path)
		return NULL;
	AUTO_FREE char *named = xstrndup(path, len);
	AUTO_FREE char *dir = path_parent(file);
	return path_join(dir, named);
}

char *gitdir_read_pointer(const char *file)
{
	AUTO_BUF struct buf text = { 0 };

	return file_read(&text, file, GITDIR_POINTER_MAX, IGNORE_ERROR) < 0
		       ? NULL
		       : gitdir_parse_pointer(file, &text);
}

bool gitdir_leads_back(const char *worktree, const char *git_dir)
{
	AUTO_FREE char *entry = xasprintf("/%s/.git", worktree);
	AUTO_FREE char *target = gitdir_read_pointer(entry);
	struct stat named, wanted;

	return target && stat(target, &named) == 0 && lstat(git_dir, &wanted) == 0 &&
	       named.st_dev == wanted.st_dev && named.st_ino == wanted.st_ino;
}

char *gitdir_follow(const char *file)
{
	AUTO_FREE char *target = gitdir_read_pointer(file);

	return target ? path_real(target) : NULL;
}

char *gitdir_of_worktree(const char *worktree)
{
	AUTO_FREE char *entry = path_join(worktree, ".git");
	char *target = gitdir_follow(entry);

	return target ? target : path_real(entry);
}

char *gitdir_common(const char *git_dir)
{
	AUTO_FREE char *pointer = path_join(git_dir, "commondir");
	char *target = gitdir_follow(pointer);

	return target ? target : xstrdup(git_dir);
}

char *gitdir_named_worktree(const char *git_dir, const char *common_dir,
			    const struct gitconfig *config)
{
	if (path_same(git_dir, common_dir)) {
		const char *named = gitconfig_get(config, "core.worktree");
		AUTO_FREE char *worktree = named ? path_join(git_dir, named) : NULL;

		return worktree ? path_real(worktree) : NULL;
	}
	AUTO_FREE char *pointer = path_join(git_dir, "gitdir"), *entry = gitdir_follow(pointer);
	return entry && !strcmp(path_base(entry), ".git") ? path_parent(entry) : NULL;
}

char *gitdir_config_path(const char *path)
{
	AUTO_FREE char *dir = path_parent(path);
	AUTO_FREE char *ours = path_join(GITDIR_LOCKED, path_base(path));
	char target[sizeof(GITDIR_LOCKED "/config.worktree") + 1] = "";
	bool is_link = text_among(path_base(path), CONFIG_NAMES) &&
		       readlink(path, target, sizeof(target) - 1) > 0 && !strcmp(target, ours);

	return is_link ? path_join(dir, ours) : xstrdup(path);
}

char *gitdir_config_name(const char *path)
{
	AUTO_FREE char *dir = path_parent(path);
	AUTO_FREE char *git_dir = path_parent(dir);
	bool is_ours =
		!strcmp(path_base(dir), GITDIR_LOCKED) && text_among(path_base(path), CONFIG_NAMES);

	return is_ours ? path_join(git_dir, path_base(path)) : xstrdup(path);
}

bool gitdir_is_placeholder(const struct stat *st)
{
	return S_ISREG(st->st_mode) && !st->st_size && !st->st_mtime;
}

char *gitdir_read_head(const char *git_dir)
{
	AUTO_FREE char *path = path_join(git_dir, "HEAD");
	AUTO_FREE char *head = file_first_line(path);
	size_t digits = head ? strspn(head, "0123456789abcdef") : 0;
	bool is_id = (digits == 2 * SHA1_LEN || digits == 2 * SHA256_LEN) && !head[digits];

	return is_id || (head && text_after(head, "ref: refs/")) ? mem_take(&head) : NULL;
}
