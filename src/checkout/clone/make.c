/* Makes a private copy of the checkout. No sandbox can reach the copy before this has ended. */
#include <errno.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/copy.h"
#include "base/os.h"
#include "base/path.h"
#include "checkout/clone/maker.h"
#include "checkout/git/index.h"
#include "checkout/parent.h"
#include "plan/path_rules.h"
#include "plan/plan_order.h"

#define FIRST_NOTICE_MS 1500
#define NOTICE_MS 3000
#define MAX_SUBMODULE_DEPTH 16

void maker_fail(struct maker *maker, const char *path)
{
	if (!file_errno_is_missing() && !atomic_exchange(&maker->has_failed, true))
		error_errno(&maker->problem, "cannot copy %s", path);
}

static void skip_or_fail(void *maker, const char *path)
{
	if (errno == EACCES || errno == EPERM || errno == ENAMETOOLONG)
		parent_send_item(CLONE_UNREADABLE, path);
	else
		maker_fail(maker, path);
}

static void count(struct maker *maker, uint64_t bytes)
{
	int64_t due_ms = maker->notice_ms, now_ms = clock_now_ms();

	maker->count++;
	maker->bytes += bytes;
	if (!maker->is_quiet && now_ms >= due_ms &&
	    atomic_compare_exchange_strong(&maker->notice_ms, &due_ms, now_ms + NOTICE_MS))
		notice("making the private copy: %llu files and %llu MiB so far",
		       (unsigned long long)maker->count, (unsigned long long)(maker->bytes / MIB));
}

void maker_write(struct maker *maker, const char *path, const struct buf *text)
{
	AUTO_CLOSE int fd =
		openat(maker->files_dir, path + 1, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);

	if (fd < 0 || fd_write_all(fd, text->data, text->len) < 0)
		maker_fail(maker, path);
}

char *maker_rename(const struct maker *maker, const char *path)
{
	bool moves = maker->plan.platform == PLATFORM_MACOS && *path == '/' &&
		     path_below_any(path, &maker->plan.checkouts);

	return xasprintf("%s%s", moves ? maker->files : "", path);
}

/*
 * Build tools and git go by the time of a file, so it keeps that. One that shrinks is
 * read again.
 */
static int copy_file(struct maker *maker, const struct walk *walk, int dir)
{
	AUTO_CLOSE int from = openat(walk->dir, walk->name, OS_READ_FILE | O_NOFOLLOW);
	AUTO_CLOSE int to = -1;
	struct stat st;

	do {
		if (from < 0 || fstat(from, &st) < 0)
			return -1;
		to = file_copy_at(&(struct content){ .fd = from, .size = (uint64_t)st.st_size },
				  dir, walk->path.data + 1, &maker->has_failed);
	} while (to == CONTENT_UNREADABLE && errno == ENODATA);
	int64_t ns = os_mtime_ns(&st);
	const struct timespec times[2] = { { .tv_nsec = UTIME_OMIT },
					   { st.st_mtime, ns - st.st_mtime * SECOND_NS } };
	if (to < 0 || fchmod(to, st.st_mode & 0777) < 0 || futimens(to, times) < 0)
		return -1;
	count(maker, (uint64_t)st.st_size);
	return 0;
}

static int copy_link(const struct maker *maker, const struct walk *walk, int dir)
{
	char target[PATH_MAX] = "";

	if (readlinkat(walk->dir, walk->name, target, sizeof(target) - 1) < 0)
		return -1;
	AUTO_FREE char *renamed = maker_rename(maker, target);
	return symlinkat(renamed, dir, walk->path.data + 1);
}

/* A worktree's `.git` file and its git directory's `gitdir` may name each other by whole paths. */
static bool rewrite_pointer(struct maker *maker, const char *file)
{
	bool is_entry = !strcmp(path_base(file), ".git");
	AUTO_FREE char *target =
		is_entry || !strcmp(path_base(file), "gitdir") ? gitdir_read_pointer(file) : NULL;
	AUTO_FREE char *clean = target ? path_clean(target) : NULL;
	AUTO_FREE char *renamed = clean ? maker_rename(maker, clean) : NULL;

	if (!renamed || !strcmp(renamed, clean) || !(is_entry || !strcmp(path_base(clean), ".git")))
		return false;
	AUTO_FREE char *text = xasprintf("%s%s\n", is_entry ? "gitdir: " : "", renamed);
	maker_write(maker, file, BUF_OF(text));
	return true;
}

bool maker_copy(struct maker *maker, const struct walk *walk, int dir)
{
	const char *path = walk->path.data;
	struct stat st = { 0 };
	int result = 0;

	if (maker->has_failed)
		return false;
	if (!walk_stat(walk, &st))
		result = -1;
	else if (S_ISDIR(st.st_mode) && mkdirat(dir, path + 1, (st.st_mode & 0777) | S_IRWXU) < 0)
		result = errno == EEXIST ? 0 : -1;
	else if (S_ISLNK(st.st_mode))
		result = copy_link(maker, walk, dir);
	else if (S_ISREG(st.st_mode) && !rewrite_pointer(maker, path) &&
		 !maker_rewrite_venv_file(maker, path, st.st_mode))
		result = copy_file(maker, walk, dir);
	if (result < 0)
		skip_or_fail(maker, path);
	return result == 0 && S_ISDIR(st.st_mode);
}

bool maker_withhold(struct maker *maker, const struct walk *walk)
{
	const char *path = walk->path.data;
	struct path_verdict verdict = path_rules_decide(&maker->plan, path);

	if (verdict.access != ACCESS_HIDDEN ||
	    (walk_is_dir(walk) && path_rules_has_rule_below(&maker->plan, path)))
		return false;
	parent_send_item(CLONE_WITHHELD, path);
	if (walk_is_dir(walk))
		maker_copy(maker, walk, maker->files_dir);
	else
		maker_write(maker, path, &(struct buf){ 0 });
	return true;
}

static bool visit(void *context, const struct walk *walk)
{
	struct maker *maker = context;
	const char *path = walk->path.data;

	if (path_same(path, maker->checkout.common_dir) || maker_withhold(maker, walk))
		return false;
	if (strcmp(walk->name, ".git") != 0 || !walk_is_dir(walk))
		return maker_copy(maker, walk, maker->files_dir);
	maker_copy_git_dir(maker, path);
	return false;
}

/* Sends the worktree after its submodules, so that their work can be recorded in it. */
static void adopt(struct maker *maker, const char *worktree, const char *git_dir, int depth)
{
	AUTO_INDEX struct index index = { .id_len = maker->checkout.id_len,
					  .wants_only_gitlinks = true };
	AUTO_FREE char *common_dir = gitdir_common(git_dir);
	AUTO_FREE char *copy = xasprintf("%s%s", maker->files, worktree);
	AUTO_FREE char *copys_git_dir = xasprintf("%s%s", maker->files, git_dir);

	if (!path_below_any(git_dir, &maker->plan.checkouts) ||
	    !path_below_any(common_dir, &maker->plan.checkouts) || !gitdir_has_head(copys_git_dir))
		return;
	maker_restat_index(copys_git_dir, index.id_len, worktree, copy);
	index_read(&index, copys_git_dir, IGNORE_ERROR);
	for (size_t i = 0; i < index.len && depth < MAX_SUBMODULE_DEPTH; i++) {
		AUTO_FREE char *path = path_join(worktree, index.entries[i].name);
		AUTO_FREE char *real = path_real(path), *own = gitdir_of_worktree(path);

		if (index_is_gitlink(index.entries[i].mode) && !strcmp(path, real) &&
		    (!i || strcmp(index.entries[i - 1].name, index.entries[i].name) != 0) &&
		    *path_below(path, worktree) && path_rules_is_writable(&maker->plan, path))
			adopt(maker, path, own, depth + 1);
	}
	parent_send_item(CLONE_REPOSITORIES, worktree);
	parent_send_item(CLONE_REPOSITORIES, git_dir);
	parent_send_item(CLONE_REPOSITORIES, common_dir);
}

int do_make_clone(struct order *order, struct error *err)
{
	static struct maker maker;

	maker.checkout = order_checkout(order);
	plan_from_order(&maker.plan, order);
	maker.files = order_text(order);
	maker.borrowed = order_text(order);
	maker.redacts = order_number(order);
	maker.is_quiet = order_number(order);
	maker.notice_ms = clock_now_ms() + FIRST_NOTICE_MS;
	parent_exit_together();
	AUTO_FREE char *root = xasprintf("%s%s", maker.files, maker.checkout.root);
	if ((maker.files_dir = dir_open_made_exact(maker.files, err)) < 0 ||
	    (maker.borrowed_dir = dir_open_made_exact(maker.borrowed, err)) < 0 ||
	    dir_make_exact(root, err) < 0)
		return -1;
	umask(0);
	maker_copy_git_dir(&maker, maker.checkout.common_dir);
	walk_in_threads(maker.checkout.root, &(struct walk_visitor){ visit, skip_or_fail, &maker });
	if (maker.has_failed) {
		*err = maker.problem;
		return -1;
	}
	adopt(&maker, maker.checkout.root, maker.checkout.git_dir, 0);
	return 0;
}
