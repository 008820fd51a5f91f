/* Turns a copy's uncommitted work into an index, as `git add -A` would without running anything. */
#include <errno.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/os.h"
#include "base/path.h"
#include "base/text.h"
#include "checkout/clone/work.h"
#include "checkout/git/reftable.h"
#include "checkout/parent.h"
#include "repo/gitconfig.h"

#define FILE_MAX (100 * MIB)

static int link_into_view(const struct work *work, const char *dir, const char *name,
			  struct error *err)
{
	AUTO_FREE char *real = path_join(dir, name), *link = path_join(work->view, name);
	AUTO_FREE char *parent = path_parent(link);

	if (dir_make_exact(parent, err) < 0)
		return -1;
	return symlink(real, link) < 0 ? error_errno(err, "cannot write %s", link) : 0;
}

/* By its time git knows which files may have changed in the second in which it was written. */
static int copy_index(const struct work *work, struct error *err)
{
	AUTO_FREE char *path = path_join(work->undo.git_dir, "index");
	AUTO_FREE char *own = path_join(work->view, "index");
	AUTO_CLOSE int from = os_open_exact(path, OS_READ_FILE);
	AUTO_STRV struct strv files = { 0 };
	struct stat st;

	if (from < 0 || fstat(from, &st) < 0)
		return file_errno_is_missing() ? 0 : error_errno(err, "cannot read %s", path);
	AUTO_CLOSE int to = file_copy_at(
		&(struct content){ .fd = from, .size = (uint64_t)st.st_size }, AT_FDCWD, own, NULL);
	const struct timespec times[2] = { { st.st_mtime, 0 }, { st.st_mtime, 0 } };
	if (to < 0 || futimens(to, times) < 0)
		return error_errno(err, "cannot copy %s", path);
	dir_list(&files, work->undo.git_dir);
	STRV_EACH(file, &files)
		if (text_after(path_base(file), "sharedindex.") &&
		    link_into_view(work, work->undo.git_dir, path_base(file), err) < 0)
			return -1;
	return 0;
}

static int add_config(const struct work *work, struct error *err)
{
	AUTO_FREE char *path = path_join(work->view, "config");
	AUTO_GITCONFIG struct gitconfig config = { 0 };
	AUTO_BUF struct buf text = { 0 };

	if (work->has_worktree) {
		gitconfig_add(&config, "core.bare", "false");
		gitconfig_add(&config, "core.worktree", work->undo.root);
	}
	gitconfig_add(&config, "core.excludesfile", work->undo.excludes);
	if (file_read_exact(&text, path, MIB, err) < 0)
		return -1;
	buf_adds(&text, work->config);
	gitconfig_format(&text, &config);
	return file_replace_exact(path, &text, 0600, err);
}

/* Older stash entries, and worktrees with a detached HEAD, hold commits that no ref has. */
static int list_unnamed(struct work *work, bool has_stash, struct error *err)
{
	AUTO_FREE char *worktrees = path_join(work->undo.common_dir, "worktrees");
	AUTO_STRV struct strv entries = { 0 }, dirs = { 0 };
	struct id id;

	if (has_stash && work_ask(work, work->view, GIT_ARGS("rev-list", "-g", "refs/stash"), NULL,
				  &entries, err) < 0)
		return -1;
	for (size_t i = 1; i < entries.len; i++)
		strv_take(&work->refs, xasprintf("%s refs/stash-%zu", entries.items[i], i));
	dir_list(&dirs, worktrees);
	for (size_t i = 0; i < dirs.len; i++) {
		AUTO_FREE char *head = reftable_any_head(dirs.items[i]);

		if (head && id_parse(&id, head, work->undo.store->id_len))
			strv_take(&work->refs, xasprintf("%s refs/worktree-%zu", head, i + 1));
	}
	return 0;
}

int work_open(struct work *work, struct error *err)
{
	const struct undo *undo = &work->undo;
	AUTO_FREE char *head = reftable_any_head(undo->git_dir);
	AUTO_FREE char *objects = work->real ? path_join(work->real, "objects") : NULL;
	const char *branch = head ? text_after(head, "ref: ") : NULL;

	if (!head)
		return error_set(err, "%s is no repository any more",
				 *work->prefix ? work->prefix : "its top");
	work->view =
		git_view(undo,
			 (struct view_of){ undo->common_dir, objects,
					   file_exists_in(undo->common_dir, "reftable"), true },
			 err);
	if (!work->view || add_config(work, err) < 0 || copy_index(work, err) < 0 ||
	    link_into_view(work, undo->common_dir, "info/exclude", err) < 0 ||
	    link_into_view(work, undo->common_dir, "info/attributes", err) < 0 ||
	    work_ask(work, work->view, GIT_ARGS("for-each-ref", "--format=" PEELED " %(refname)"),
		     NULL, &work->refs, err) < 0)
		return -1;
	work->head = branch ? NULL : xstrdup(head);
	bool has_stash = false;
	STRV_EACH(ref, &work->refs) {
		has_stash |= text_ends(ref, " refs/stash");
		if (branch && !strcmp(ref + strcspn(ref, " ") + 1, branch))
			mem_replace(&work->head, xstrndup(ref, strcspn(ref, " ")));
	}
	return list_unnamed(work, has_stash, err);
}

struct staging {
	struct work *work;
	struct index gitlinks;
	struct buf files;   /* the names that git is to read */
	struct buf entries; /* for --index-info */
};

static void staging_release(struct staging *staging)
{
	index_release(&staging->gitlinks);
	buf_release(&staging->files);
	buf_release(&staging->entries);
}

static void add_entry(struct staging *staging, const char *mode, const char *id, const char *name)
{
	const struct id none = { .len = (uint8_t)staging->gitlinks.id_len };

	buf_addf(&staging->entries, "%s %s\t%s%c", mode, id ? id : id_format(&none).hex, name, 0);
}

void work_leave_out(const struct work *work, const char *name, const char *why)
{
	AUTO_FREE char *text = xasprintf("%s%s (%s)", work->prefix, name, why);

	parent_send_item(CLONE_LEFT_OUT, text);
}

static bool is_withheld(const struct work *work, const char *name)
{
	AUTO_FREE char *whole = xasprintf("%s%s", work->prefix, name);

	return path_below_any(whole, work->withheld);
}

static bool is_gitlink(const struct staging *staging, const char *name)
{
	const struct index_entry *entry = index_find(&staging->gitlinks, name);

	return entry && index_is_gitlink(entry->mode);
}

/* git would stop at the first that it cannot add. */
static void sort_file(struct staging *staging, const char *name)
{
	struct work *work = staging->work;
	AUTO_FREE char *path = path_join(work->undo.root, name);
	AUTO_CLOSE int dir = dir_open_parent(path);
	struct stat st = { 0 };
	bool exists = dir >= 0 && fstatat(dir, path_base(path), &st, AT_SYMLINK_NOFOLLOW) == 0;
	bool is_closed = !exists && errno == EACCES;

	if (is_withheld(work, name) || (S_ISDIR(st.st_mode) && is_gitlink(staging, name)))
		return;
	if (text_ends(name, "/"))
		work_leave_out(work, name, "a repository of its own");
	else if (is_closed || (S_ISREG(st.st_mode) && access(path, R_OK) < 0))
		work_leave_out(work, name, "unreadable");
	else if (S_ISREG(st.st_mode) || S_ISLNK(st.st_mode))
		buf_add(&staging->files, name, strlen(name) + 1);
	else
		add_entry(staging, "0", NULL, name);
}

static int stage_lfs(struct staging *staging, const char *name, const char *path, mode_t mode,
		     struct error *err)
{
	const struct work *work = staging->work;
	AUTO_BUF struct buf pointer = { 0 };
	AUTO_STRV struct strv id = { 0 };

	if (work_store_lfs(work, path, &pointer, err) < 0 ||
	    work_ask(work, work->view, GIT_ARGS("hash-object", "-w", "--stdin"), &pointer, &id,
		     err) < 0)
		return -1;
	add_entry(staging, mode & S_IXUSR ? "100755" : "100644", *strv_items(&id), name);
	return 0;
}

/* Any other filter is a program, without which git-crypt's files would be stored in the clear. */
static int sort_filtered(struct staging *staging, struct error *err)
{
	struct work *work = staging->work;
	AUTO_STRV struct strv answers = { 0 };

	if (staging->files.len &&
	    work_ask(work, work->view, GIT_ARGS("check-attr", "-z", "--stdin", "filter"),
		     &staging->files, &answers, err) < 0)
		return -1;
	buf_resize(&staging->files, 0);
	for (size_t i = 0; i + 2 < answers.len; i += 3) {
		const char *name = answers.items[i], *filter = answers.items[i + 2];
		AUTO_FREE char *path = path_join(work->undo.root, name);
		struct stat st;

		if (lstat(path, &st) < 0)
			continue;
		bool is_plain = S_ISLNK(st.st_mode) || text_among(filter, "unspecified unset set");
		if (st.st_mtime > work->newest_s && st.st_mtime <= time(NULL))
			work->newest_s = st.st_mtime;
		if (is_plain && (size_t)st.st_size <= FILE_MAX)
			buf_add(&staging->files, name, strlen(name) + 1);
		else if (is_plain)
			work_leave_out(work, name, "over 100 MiB");
		else if (strcmp(filter, "lfs") != 0)
			work_leave_out(work, name, "it needs a filter");
		else if (stage_lfs(staging, name, path, st.st_mode, err) < 0)
			return -1;
	}
	return 0;
}

static void stage_submodules(struct staging *staging)
{
	const struct work *work = staging->work;
	const struct strv *done = work->submodules;

	for (size_t i = 0; i < staging->gitlinks.len; i++) {
		const char *name = staging->gitlinks.entries[i].name, *tip = NULL;
		AUTO_FREE char *whole = xasprintf("%s%s/", work->prefix, name);
		AUTO_FREE char *dir = path_join(work->undo.root, name);
		AUTO_STRV struct strv files = { 0 };
		const struct id id =
			id_from_bytes(staging->gitlinks.entries[i].id, staging->gitlinks.id_len);

		if (!is_gitlink(staging, name) || file_is_link(dir) || dir_list(&files, dir) < 0 ||
		    !files.len)
			continue;
		for (size_t j = 0; j < done->len; j += 2)
			if (!strcmp(done->items[j], whole))
				tip = done->items[j + 1];
		if (!file_exists_in(dir, ".git"))
			work_leave_out(work, name, "files in a submodule that is not checked out");
		else if (!tip)
			work_leave_out(work, name, "a submodule that your checkout lacks");
		else if (strcmp(tip, id_format(&id).hex) != 0)
			add_entry(staging, "160000", tip, name);
	}
}

static int update_index(const struct staging *staging, struct error *err)
{
	const struct work *work = staging->work;

	if (staging->entries.len &&
	    work_ask(work, work->view, GIT_ARGS("update-index", "-z", "--index-info"),
		     &staging->entries, NULL, err) < 0)
		return -1;
	if (!staging->files.len)
		return 0;
	return work_ask(work, work->view,
			GIT_ARGS("update-index", "--add", "--remove", "--replace",
				 work->real ? "--add" : "--info-only", "-z", "--stdin"),
			&staging->files, NULL, err);
}

/*
 * Appends the files that are new or may have changed. git passes over those that are marked
 * assume-unchanged or skip-worktree, so the marks come off first, but for what a sparse checkout
 * lacks.
 */
static int list_candidates(const struct work *work, struct strv *names, bool may_unmark,
			   struct error *err)
{
	static const char *const options[] = { "--no-assume-unchanged", "--no-skip-worktree" };
	AUTO_STRV struct strv tagged = { 0 };
	AUTO_BUF struct buf marked = { 0 };

	if (work_ask(work, work->view,
		     GIT_ARGS("ls-files", "-z", "-v", "--cached", "--modified", "--others",
			      "--exclude-standard"),
		     NULL, &tagged, err) < 0)
		return -1;
	STRV_EACH(line, &tagged) {
		const char *name = line + strlen("H ");

		if (*line == 'h' || (strchr("Ss", *line) && file_exists_in(work->undo.root, name)))
			buf_add(&marked, name, strlen(name) + 1);
		else if (strchr("?C", *line) &&
			 (!names->len || strcmp(names->items[names->len - 1], name) != 0))
			strv_add(names, name);
	}
	if (!marked.len || !may_unmark)
		return 0;
	for (size_t i = 0; i < ARRAY_LEN(options); i++)
		if (work_ask(work, work->view,
			     GIT_ARGS("update-index", options[i], "-z", "--stdin"), &marked, NULL,
			     err) < 0)
			return -1;
	strv_release(names);
	return list_candidates(work, names, false, err);
}

int work_list_staged(const struct work *work, struct strv *changes, struct error *err)
{
	AUTO_STRV struct strv base = { 0 }, fields = { 0 };

	if ((!work->head && work_ask(work, work->view, GIT_ARGS("mktree"), NULL, &base, err) < 0) ||
	    work_ask(work, work->view,
		     GIT_ARGS("diff-index", "-z", "--cached", "--ignore-submodules=none",
			      "--ita-invisible-in-index",
			      work->head ? work->head : *strv_items(&base)),
		     NULL, &fields, err) < 0)
		return -1;
	for (size_t i = 0; i + 1 < fields.len; i += 2)
		strv_take(changes, xasprintf("%s\t%s", fields.items[i], fields.items[i + 1]));
	strv_sort(changes);
	return 0;
}

int work_stage(struct work *work, struct strv *changes, struct error *err)
{
	AUTO(staging_release)
	struct staging staging = { .work = work,
				   .gitlinks = { .id_len = work->undo.store->id_len,
						 .wants_only_gitlinks = true } };
	AUTO_STRV struct strv names = { 0 };

	if (index_read(&staging.gitlinks, work->undo.git_dir, err) < 0 ||
	    list_candidates(work, &names, true, err) < 0)
		return -1;
	STRV_EACH(name, &names)
		sort_file(&staging, name);
	stage_submodules(&staging);
	if (sort_filtered(&staging, err) < 0 || update_index(&staging, err) < 0)
		return -1;
	return work_list_staged(work, changes, err);
}
