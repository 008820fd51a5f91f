#include "checkout/guard/config_links.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/net.h"
#include "base/os.h"
#include "base/path.h"
#include "base/text.h"
#include "checkout/guard/findings.h"
#include "checkout/guard/quarantine.h"
#include "plan/path_rules.h"
#include "repo/gitdir.h"

/* For all of a launch's or an exit's locks together. One that stays longer is taken to be stale. */
#define LOCK_WAIT_MS 500
/* Another run has the directory to itself for little longer than that. */
#define HOLD_WAIT_MS (10 * LOCK_WAIT_MS)
#define MAX_LINK_TRIES 100
#define FIRST_LOCK "config.lock"

static const char *const names[] = { "config", "config.worktree" };

/* One git directory, while its files are being linked or put back. */
struct swap {
	struct scan_access *scan;
	const char *path;
	int git_dir;
	int *wait_ms;
	int first_lock_dir; /* where we hold FIRST_LOCK until the swap is over, or -1 */
};

/*
 * git's lock, made as a symbolic link. git makes none such, so one that a kill has left behind can
 * be told from a lock that is in use. Another name for one costs less than a new one.
 */
static bool lock(const struct swap *swap, int dir, const char *name)
{
	AUTO_FREE char *lock_name = xasprintf("%s.lock", name);

	if (swap->first_lock_dir >= 0 &&
	    !linkat(swap->first_lock_dir, FIRST_LOCK, dir, lock_name, 0))
		return true;
	while (symlinkat(GITDIR_LOCKED, dir, lock_name) < 0) {
		if (errno != EEXIST || --*swap->wait_ms < 0)
			return false;
		uv_sleep(1);
	}
	return true;
}

static void unlock(int dir, const char *name)
{
	AUTO_FREE char *lock_name = xasprintf("%s.lock", name);

	if (readlinkat(dir, lock_name, &(char){ 0 }, 1) > 0)
		unlinkat(dir, lock_name, 0);
}

static char *temporary_name(void)
{
	char random[13];

	text_random_hex(random, sizeof(random));
	return xstrdup(random);
}

static bool is_unchanged(int dir, const char *name, const struct stat *old)
{
	struct stat now;

	return !fstatat(dir, name, &now, AT_SYMLINK_NOFOLLOW) && now.st_ino == old->st_ino &&
	       now.st_size == old->st_size && os_mtime_ns(&now) == os_mtime_ns(old);
}

/* Editors and `sed -i` take no lock, so only what an exchange brings out shows what was there. */
static bool replace(int git_dir, const char *name, const struct stat *old, int locked,
		    const char *new)
{
	errno = EAGAIN;
	if (!is_unchanged(git_dir, name, old))
		return false;
	if (os_exchange(locked, new, git_dir, name) < 0)
		return errno == EINVAL && renameat(locked, new, git_dir, name) == 0;
	if (is_unchanged(locked, new, old))
		return true;
	os_exchange(locked, new, git_dir, name);
	errno = EAGAIN;
	return false;
}

char *config_links_put(const struct linked_dir *dir, int git_dir, const char *name,
		       const struct stat *old)
{
	AUTO_FREE char *target = path_join(GITDIR_LOCKED, name);
	AUTO_FREE char *link = temporary_name();

	if (symlinkat(target, dir->locked, link) < 0)
		return NULL;
	if (replace(git_dir, name, old, dir->locked, link))
		return mem_take(&link);
	int problem = errno;
	unlinkat(dir->locked, link, 0);
	errno = problem;
	return NULL;
}

bool config_links_is_held(const struct linked_dir *dir, int git_dir)
{
	struct stat held, named;

	return !fstat(dir->locked, &held) &&
	       !fstatat(git_dir, GITDIR_LOCKED, &named, AT_SYMLINK_NOFOLLOW) &&
	       held.st_dev == named.st_dev && held.st_ino == named.st_ino;
}

/* The file keeps its old name too, for a reader that has just followed the link. */
static bool put_back(struct swap *swap, int locked, const char *name)
{
	AUTO_FREE char *path = path_join(swap->path, name), *new = temporary_name();
	struct stat link, file;

	unlock(locked, name);
	unlock(swap->git_dir, name);
	bool exists = fstatat(swap->git_dir, name, &link, AT_SYMLINK_NOFOLLOW) == 0;
	AUTO_FREE char *behind = gitdir_config_path(path);
	if (!exists || path_same(behind, path))
		return true;
	if (lock(swap, locked, name) && name == *names)
		swap->first_lock_dir = locked;
	if (fstatat(locked, name, &file, AT_SYMLINK_NOFOLLOW) < 0 || gitdir_is_placeholder(&file))
		return unlinkat(swap->git_dir, name, 0) == 0;
	lock(swap, swap->git_dir, name);
	bool is_back = linkat(locked, name, locked, new, 0) == 0 &&
		       (replace(swap->git_dir, name, &link, locked, new) || errno == EAGAIN);
	unlinkat(locked, new, 0);
	unlock(swap->git_dir, name);
	return is_back;
}

static bool is_superseded(const struct swap *swap, int locked, const char *name)
{
	struct stat kept, outside = { 0 };

	fstatat(swap->git_dir, name, &outside, AT_SYMLINK_NOFOLLOW);
	return !fstatat(locked, name, &kept, AT_SYMLINK_NOFOLLOW) &&
	       os_mtime_ns(&kept) <= os_mtime_ns(&outside);
}

/*
 * Returns whether there was such a directory and no run held it. It is renamed while it is locked,
 * so that a git that has followed the link fails, where it would have saved to a file that is gone.
 */
static bool remove_if_unused(struct swap *swap)
{
	AUTO_FREE char *path = path_join(swap->path, GITDIR_LOCKED);
	AUTO_CLOSE int locked = os_open_exact(path, OS_READ_DIR);
	bool is_back = true;

	if (locked < 0 || flock(locked, LOCK_EX | LOCK_NB) < 0 ||
	    !config_links_is_held(&(struct linked_dir){ .locked = locked }, swap->git_dir))
		return false;
	for (size_t i = 0; i < ARRAY_LEN(names); i++)
		is_back &= put_back(swap, locked, names[i]);
	swap->first_lock_dir = -1;
	AUTO_FREE char *renamed = quarantine_name(swap->scan->guard, path, uv_hrtime());
	bool is_renamed = is_back && renameat(swap->git_dir, GITDIR_LOCKED, swap->git_dir,
					      path_base(renamed)) == 0;
	for (size_t i = 0; i < ARRAY_LEN(names); i++) {
		unlock(locked, names[i]);
		if (is_renamed && is_superseded(swap, locked, names[i]))
			unlinkat(locked, names[i], 0);
	}
	if (is_renamed && unlinkat(swap->git_dir, path_base(renamed), AT_REMOVEDIR) < 0) {
		AUTO_FREE char *word = text_shell_word(renamed);

		findings_add(swap->scan->guard, path,
			     "%s had files that git does not read; they are kept: ls -lA %s",
			     guard_name(swap->scan->guard, path), word);
	}
	return is_renamed;
}

/* What root makes in another user's repository, or anyone in a shared one, must serve them all. */
static int adopt_owner(int fd, int git_dir, mode_t allowed)
{
	struct stat st;

	if (fstat(git_dir, &st) < 0)
		return -1;
	if (fchown(fd, geteuid() ? (uid_t)-1 : st.st_uid, st.st_gid) < 0)
		st.st_mode &= ~(mode_t)S_IWGRP;
	return fchmod(fd, st.st_mode & allowed);
}

/* Anything that is left over may be an agent's, so a run shares only what another run holds. */
static int hold(struct swap *swap, struct linked_dir *dir)
{
	AUTO_FREE char *path = path_join(swap->path, GITDIR_LOCKED);

	for (int waited_ms = 0; waited_ms < HOLD_WAIT_MS; waited_ms++) {
		bool is_new = mkdirat(swap->git_dir, GITDIR_LOCKED, 0700) == 0;

		if (!is_new && errno != EEXIST)
			return -1;
		if (!is_new && remove_if_unused(swap))
			continue;
		dir->locked = scan_access_open_dir(swap->scan, path);
		if (dir->locked < 0 && (errno == ENOTDIR || errno == ELOOP))
			quarantine(swap->scan, path, NULL, "whose name projbox needs");
		if (flock(dir->locked, LOCK_SH | LOCK_NB) == 0 &&
		    config_links_is_held(dir, swap->git_dir))
			return is_new ? adopt_owner(dir->locked, swap->git_dir, 07777) : 0;
		fd_close(&dir->locked);
		uv_sleep(1);
	}
	errno = EBUSY;
	return -1;
}

/* `git worktree add` copies config.worktree if it has a name, and fails on a link to nothing. */
static int link_missing(const struct swap *swap, int locked, const char *name)
{
	AUTO_CLOSE int fd = openat(locked, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	AUTO_FREE char *target = path_join(GITDIR_LOCKED, name);

	if (fd < 0 || adopt_owner(fd, swap->git_dir, 0666) < 0 ||
	    futimens(fd, (struct timespec[2]){ { 0 } }) < 0)
		return -1;
	return symlinkat(target, swap->git_dir, name);
}

static int link_present(const struct swap *swap, const struct linked_dir *dir, const char *name)
{
	struct stat old;

	/* The call fails with ENOENT if the file is replaced after the kernel has looked it up. */
	for (int tries = 1; linkat(swap->git_dir, name, dir->locked, name, 0) < 0; tries++)
		if (errno != ENOENT || tries == MAX_LINK_TRIES)
			return -1;
	if (fstatat(dir->locked, name, &old, AT_SYMLINK_NOFOLLOW) < 0)
		return -1;
	AUTO_FREE char *displaced = config_links_put(dir, swap->git_dir, name, &old);
	if (displaced)
		unlinkat(dir->locked, displaced, 0);
	return displaced ? 0 : -1;
}

/* If another run was first, or the file has just been replaced, replaced_config.c sees to it. */
static int link_file(const struct swap *swap, struct linked_dir *dir, size_t index)
{
	const char *name = names[index];
	AUTO_FREE char *path = path_join(swap->path, name);
	const struct path_rule *rule = path_rules_governing(swap->scan->guard->plan, path);
	char target[sizeof(GITDIR_LOCKED "/")] = "";

	if (!rule->locked || !path_same(rule->path, path))
		return 0;
	bool exists = readlink(path, target, sizeof(target) - 1) > 0 || errno != ENOENT;
	if (*target && strcmp(target, GITDIR_LOCKED "/") != 0)
		return 0;
	dir->files[index].name = name;
	if (*target || (exists && file_is_dir(path)))
		return 0;
	bool is_locked = exists && lock(swap, swap->git_dir, name);
	int result = exists && file_exists(path) ? link_present(swap, dir, name)
						 : link_missing(swap, dir->locked, name);
	int problem = result < 0 && errno != EEXIST && errno != EAGAIN ? errno : 0;

	if (is_locked)
		unlock(swap->git_dir, name);
	errno = problem;
	return problem ? -1 : 0;
}

static int link_dir(struct linked_dir *dir, struct scan_access *scan, int *wait_ms)
{
	AUTO_CLOSE int git_dir = scan_access_open_dir_to_change(scan, dir->git_dir);
	struct swap swap = { scan, dir->git_dir, git_dir, wait_ms, -1 };

	if (git_dir < 0)
		return -1;
	/* Where we can make no file, the agent can make none either. */
	if (hold(&swap, dir) < 0)
		return errno == EACCES || errno == EROFS ? 0 : -1;
	for (size_t i = 0; i < ARRAY_LEN(names); i++)
		if (link_file(&swap, dir, i) < 0)
			return -1;
	return 0;
}

int config_links_make(struct config_links *links, struct scan_access *scan, struct error *err)
{
	const struct plan *plan = scan->guard->plan;
	int wait_ms = LOCK_WAIT_MS;

	if (plan->platform != PLATFORM_LINUX)
		return 0;
	net_raise_descriptor_limit();
	STRV_EACH(git_dir, &plan->git_dirs) {
		struct linked_dir *dir = ARRAY_PUSH(links->dirs, links->count);

		*dir = (struct linked_dir){ .git_dir = git_dir, .locked = -1 };
		if (!guard_agent_writes(scan->guard, git_dir) || link_dir(dir, scan, &wait_ms) == 0)
			continue;
		error_errno(err, "cannot protect git's config in %s", git_dir);
		return error_hint(err,
				  err->code == EBUSY
					  ? "end the program that has locked " GITDIR_LOCKED
					    " there; 'lslocks' shows it"
					  : "the git directory needs a file system with some free "
					    "space, symbolic links and hard links");
	}
	links->made_ns = os_file_clock_ns();
	return 0;
}

/* `git config --edit` gives the editor the path behind the link, where it keeps a swap file. */
static bool is_being_edited(const char *git_dir)
{
	AUTO_FREE char *path = path_join(git_dir, GITDIR_LOCKED);
	AUTO_DIR DIR *listing = opendir(path);

	for (struct dirent *entry; (entry = dir_next(listing));)
		if (*entry->d_name == '.')
			return true;
	return false;
}

void config_links_remove(struct config_links *links, struct guard *guard)
{
	AUTO_SCAN_ACCESS struct scan_access scan = { .guard = guard };
	int wait_ms = LOCK_WAIT_MS;

	for (struct linked_dir *dir = links->dirs; dir < links->dirs + links->count; dir++) {
		if (dir->locked < 0)
			continue;
		AUTO_FREE char *path = roots_now(guard, dir->git_dir);
		AUTO_CLOSE int git_dir = scan_access_open_dir_to_change(&scan, path);

		/* A fork shares the lock, so closing alone would not end it. */
		flock(dir->locked, LOCK_UN);
		if (git_dir >= 0 && !is_being_edited(path))
			remove_if_unused(&(struct swap){ &scan, path, git_dir, &wait_ms, -1 });
		fd_close(&dir->locked);
	}
}
