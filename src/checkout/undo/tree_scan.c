/* The walk: which entries a snapshot has, and what each is to git. */
#include "checkout/undo/tree_scan_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/os.h"
#include "base/path.h"
#include "base/text.h"
#include "checkout/git/cursor.h"
#include "checkout/guard/own_copy.h"
#include "checkout/guard/quarantine.h"
#include "checkout/undo/capture.h"
#include "plan/path_rules.h"
#include "repo/gitdir.h"

#define DIR_FLAGS (O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)
#define MAX_DEPTH 100
#define IGNORE_FILE_MAX MIB

static void visit(struct tree_scan *scan, int dir, const char *name, struct scan_context context);

static bool is_at_or_below(const char *name, const char *dir)
{
	const char *rest = text_after(name, dir);

	return rest && (!*rest || *rest == '/');
}

static enum entry_role git_role(const char *name)
{
	if (!strcmp(name, "HEAD"))
		return ROLE_GIT_HEAD;
	if (!strcmp(name, "index"))
		return ROLE_GIT_INDEX;
	if (!strcmp(name, "packed-refs") || is_at_or_below(name, "refs") ||
	    is_at_or_below(name, "reftable") || is_at_or_below(name, "logs/refs"))
		return ROLE_GIT_REFS;
	if (is_at_or_below(name, "objects") || is_at_or_below(name, "lfs") ||
	    text_after(name, "sharedindex."))
		return ROLE_GIT_OBJECT;
	return ROLE_GIT;
}

static bool has_entry(int dir, const char *name, const char *entry)
{
	AUTO_FREE char *path = path_join(name, entry);
	struct stat st;

	return fstatat(dir, path, &st, AT_SYMLINK_NOFOLLOW) == 0;
}

static bool is_another_worktrees(const struct save *save, const char *git_dir)
{
	AUTO_FREE char *worktrees = path_join(save->common_dir, "worktrees");
	AUTO_FREE char *parent = path_parent(git_dir);

	return !path_same(git_dir, save->git_dir) &&
	       (path_same(git_dir, save->common_dir) || path_same(parent, worktrees));
}

/* Returns false for what a snapshot does not list. */
static bool classify_in_git_dir(struct tree_scan *scan, struct scan_context *context, int dir,
				const char *name, bool is_dir)
{
	const char *path = scan->path.data, *inner = path + context->git_len;
	const struct entry *known = snapshot_find(scan->known, path);

	inner += *inner == '/';
	if (!is_dir)
		return !text_ends(name, ".lock") &&
		       !(git_role(inner) == ROLE_GIT_OBJECT && text_after(name, "tmp_"));
	if (git_role(inner) != ROLE_GIT)
		return true;
	/* A bare repository may hold its worktrees. */
	if (*inner && !known && has_entry(dir, name, ".git"))
		return false;
	if ((known && known->git_len == scan->path.len) ||
	    ((text_after(inner, "modules/") || text_after(inner, "worktrees/")) &&
	     has_entry(dir, name, "HEAD")))
		context->git_len = scan->path.len;
	if (context->git_len == scan->path.len) {
		AUTO_FREE char *git_dir = save_locate(scan->save, path);

		if (path_same(git_dir, scan->save->git_dir))
			context->flags &= ~ENTRY_FOREIGN;
		if (is_another_worktrees(scan->save, git_dir))
			context->flags |= ENTRY_FOREIGN;
	}
	return true;
}

/* Adds up a tree, until it proves large. */
static bool measure(int parent, const char *name, int depth, size_t *files, uint64_t *bytes)
{
	int fd = openat(parent, name, DIR_FLAGS);
	AUTO_DIR DIR *listing = fd < 0 ? NULL : fdopendir(fd);
	struct stat st;

	for (struct dirent *entry; (entry = dir_next(listing));) {
		if (fstatat(fd, entry->d_name, &st, AT_SYMLINK_NOFOLLOW) < 0)
			continue;
		*bytes += S_ISREG(st.st_mode) ? (uint64_t)st.st_size : 0;
		if (++*files > LARGE_IGNORED_FILES || *bytes > LARGE_IGNORED_BYTES ||
		    depth == MAX_DEPTH ||
		    (S_ISDIR(st.st_mode) && !measure(fd, entry->d_name, depth + 1, files, bytes)))
			return false;
	}
	return true;
}

static bool is_large(struct tree_scan *scan, int dir, const char *name, const struct stat *st)
{
	const struct entry *cached = snapshot_find(scan->cache, scan->path.data);
	uint64_t bytes = S_ISDIR(st->st_mode) ? 0 : (uint64_t)st->st_size;
	size_t files = 1;

	if (!S_ISDIR(st->st_mode) && tree_scan_is_precious(name))
		return false;
	if (cached && cached->omission == OMIT_LARGE_IGNORED && cached->stamp == file_stamp_of(st))
		return true;
	return bytes > LARGE_IGNORED_BYTES ||
	       (S_ISDIR(st->st_mode) && !measure(dir, name, 0, &files, &bytes)) ||
	       !tree_scan_admit_ignored(scan, files, bytes);
}

static void classify_in_worktree(struct tree_scan *scan, struct entry *entry,
				 struct scan_context *context, int dir, const char *name,
				 const struct stat *st)
{
	const char *inner = entry->path + context->checkout_len;
	bool is_dir = S_ISDIR(st->st_mode);
	const struct index *index = context->index;

	context->tracked = index ? index_find(index, inner) : NULL;
	bool tracked = context->tracked || (is_dir && index && index_has_below(index, inner));
	if (!tracked || is_dir)
		context->ignored =
			context->ignored || ignore_matches(context->ignore, entry->path, is_dir);
	entry->role = tracked ? ROLE_CLEAN : context->ignored ? ROLE_IGNORED : ROLE_UNTRACKED;
	if (!context->only_known && (entry->role != ROLE_IGNORED || context->measured))
		return;

	context->only_known = context->only_known || is_large(scan, dir, name, st);
	context->measured = true;
	if (context->only_known && !context->known)
		entry->omission = OMIT_LARGE_IGNORED;
}

static void consult_plan(const struct tree_scan *scan, struct scan_context *context, bool is_dir)
{
	const struct plan *plan = scan->launch->plan;
	AUTO_FREE char *path = save_locate(scan->save, buf_str(&scan->path));
	enum access access = path_rules_decide(plan, path).access;

	context->hidden = access == ACCESS_HIDDEN;
	context->flags = (uint8_t)((context->flags & ~ENTRY_GUARDED) |
				   (access == ACCESS_WRITE ? 0 : ENTRY_GUARDED));
	/* For Linux, the matches of patterns are among the rules. */
	context->ruled = is_dir && (path_rules_has_rule_below(plan, path) ||
				    (plan->platform == PLATFORM_MACOS && plan->pattern_count));
}

/*
 * A git that runs meanwhile writes objects before the refs that name them, and packs refs and
 * objects before it removes the loose ones. In this order, a save has all that its refs need.
 */
static int walk_rank(const char *name)
{
	if (!strcmp(name, ".git"))
		return 0;
	return !strcmp(name, "objects") ? 3 : !strcmp(name, "packed-refs") ? 2 : 1;
}

static int compare_for_walk(const void *left, const void *right)
{
	const char *a = *(char *const *)left, *b = *(char *const *)right;

	return walk_rank(a) != walk_rank(b) ? walk_rank(a) - walk_rank(b) : strcmp(a, b);
}

static void add_ignore_file(struct ignore *ignore, const char *dir, const char *name)
{
	AUTO_FREE char *path = path_join(dir, name);
	AUTO_BUF struct buf text = { 0 };
	struct error ignored;

	if (file_read_exact(&text, path, IGNORE_FILE_MAX, &ignored) == 0)
		ignore_add(ignore, &text);
}

/* Reads the index and the excludes of the checkout at the scan's path. */
static void enter_checkout(struct tree_scan *scan, struct scan_context *context,
			   struct index *index, struct ignore *ignore)
{
	const struct save *save = scan->save;
	AUTO_FREE char *top = save_locate(save, buf_str(&scan->path));
	AUTO_FREE char *entry = path_join(top, ".git");
	AUTO_FREE char *pointed = scan->path.len ? gitdir_follow(entry) : NULL;
	AUTO_FREE char *excludes = path_real(save->excludes);
	const char *git_dir = !scan->path.len ? save->git_dir : pointed ? pointed : entry;
	AUTO_FREE char *file = path_join(git_dir, "index");
	struct error ignored;

	index->id_len = save->id_len;
	if (index_read(index, git_dir, &ignored) < 0)
		index_release(index);
	context->index = index;
	context->index_is_saved =
		(uint64_t)json_integer_value(json_object_get(scan->indexes, file)) ==
		tree_scan_digest_index(index);
	context->checkout_len = ignore->dir_len;
	context->ignored = false;
	if (is_another_worktrees(save, git_dir))
		context->flags |= ENTRY_FOREIGN;
	ignore->outer = NULL;
	add_ignore_file(ignore, "/", excludes);
	add_ignore_file(ignore, scan->path.len ? git_dir : save->common_dir, "info/exclude");
}

/* What git tracks, or the save has, is the user's whatever its name. */
static bool is_quarantined(const struct tree_scan *scan, const struct scan_context *context,
			   const char *name)
{
	const char *inner = scan->path.data + context->checkout_len;

	return quarantine_is_name(name) && !snapshot_find(scan->known, scan->path.data) &&
	       !(context->index &&
		 (index_find(context->index, inner) || index_has_below(context->index, inner)));
}

static void visit_child(struct tree_scan *scan, int dir, const char *name,
			struct scan_context context, bool beside_head)
{
	size_t len = scan->path.len;

	if (own_copy_is_temporary(name))
		return;
	buf_adds(&scan->path, len ? "/" : "");
	buf_adds(&scan->path, name);
	context.obeyed |= beside_head && text_among(name, "config config.worktree commondir hooks");
	if (!is_quarantined(scan, &context, name) &&
	    (context.git_len ||
	     strcmp(scan->path.data, save_name(scan->save, scan->save->common_dir)) != 0))
		visit(scan, dir, name, context);
	buf_resize(&scan->path, len);
}

/* Returns false if the directory cannot be listed. */
static bool walk(struct tree_scan *scan, int fd, struct scan_context context)
{
	AUTO_DIR DIR *listing = fd < 0 ? NULL : fdopendir(fd);
	AUTO_STRV struct strv names = { 0 };
	AUTO_INDEX struct index index = { 0 };
	AUTO_IGNORE struct ignore ignore = { .outer = context.ignore,
					     .dir_len = scan->path.len + !!scan->path.len };

	for (struct dirent *entry; (entry = dir_next(listing));)
		strv_add(&names, entry->d_name);
	if (!listing || errno || faccessat(fd, ".", X_OK, 0) < 0)
		return false;
	if (names.len)
		qsort(names.items, names.len, sizeof(char *), compare_for_walk);
	context.depth++;

	bool has_git = !context.git_len && names.len && !strcmp(names.items[0], ".git");
	bool has_head =
		context.git_len ? context.git_len == scan->path.len : strv_has(&names, "HEAD");
	if (has_git)
		visit_child(scan, fd, ".git", context, false);
	if (has_git || !scan->path.len)
		enter_checkout(scan, &context, &index, &ignore);
	if (!context.git_len && strv_has(&names, ".gitignore")) {
		AUTO_FREE char *dir = save_locate(scan->save, buf_str(&scan->path));

		add_ignore_file(&ignore, dir, ".gitignore");
	}
	if (ignore.patterns.len || !ignore.outer)
		context.ignore = &ignore;
	for (size_t i = has_git; i < names.len && !scan->failed; i++)
		visit_child(scan, fd, names.items[i], context, has_head);
	return true;
}

/* The command owns the directories, and may have taken our permissions off them. */
static void visit_dir(struct tree_scan *scan, size_t at, int dir, const char *name,
		      const struct scan_context *context, struct stat *st)
{
	mode_t mode = st->st_mode & 07777;
	bool opened =
		!scan->launch && (mode & 0500) != 0500 && file_set_mode_at(dir, name, mode | 0500);

	if (context->depth >= MAX_DEPTH || scan->path.len > CURSOR_NAME_MAX - 2 * KIB ||
	    !walk(scan, openat(dir, name, DIR_FLAGS), *context))
		scan->snapshot->entries[at].omission = OMIT_UNREADABLE;
	if (opened)
		file_set_mode_at(dir, name, mode);
}

static bool is_checkout_of_another(const struct tree_scan *scan, int dir, const char *name)
{
	if (!has_entry(dir, name, ".git"))
		return false;
	AUTO_FREE char *entry = xasprintf("%s/%s/.git", scan->save->root, scan->path.data);
	AUTO_FREE char *git_dir = gitdir_follow(entry);
	return git_dir && is_another_worktrees(scan->save, git_dir);
}

static void visit(struct tree_scan *scan, int dir, const char *name, struct scan_context context)
{
	struct stat st;

	if (fstatat(dir, name, &st, AT_SYMLINK_NOFOLLOW) < 0 ||
	    !(S_ISDIR(st.st_mode) || S_ISREG(st.st_mode) || S_ISLNK(st.st_mode)))
		return;
	bool is_dir = S_ISDIR(st.st_mode), is_dot_git = !strcmp(name, ".git");
	if (is_dir && is_dot_git && !context.git_len)
		context.git_len = scan->path.len;
	if (context.git_len && !classify_in_git_dir(scan, &context, dir, name, is_dir))
		return;
	if (is_dir && !context.git_len && is_checkout_of_another(scan, dir, name))
		context.flags |= ENTRY_FOREIGN;
	context.obeyed |= !is_dir && (is_dot_git || (context.git_len && S_ISLNK(st.st_mode)));
	if (context.ruled)
		consult_plan(scan, &context, is_dir);

	const struct entry *known = snapshot_find(scan->known, scan->path.data);
	size_t at = scan->snapshot->len;
	struct entry *entry = ARRAY_PUSH(scan->snapshot->entries, scan->snapshot->len);
	if (known)
		context.flags = known->flags & (ENTRY_GUARDED | ENTRY_FOREIGN);
	*entry = (struct entry){ .path = xstrdup(scan->path.data),
				 .role = ROLE_UNTRACKED,
				 .git_len = (uint16_t)context.git_len,
				 .flags = context.flags,
				 .omission = known ? known->omission : OMIT_NOTHING };
	context.known = known;
	context.tracked = NULL;
	if (context.hidden)
		entry->omission = OMIT_HIDDEN;
	if (context.git_len)
		entry->role = (uint8_t)git_role(entry_git_name(entry));
	else if (known && known->omission)
		entry->role = known->role;
	else if (!is_dot_git && !entry->omission)
		classify_in_worktree(scan, entry, &context, dir, name, &st);
	capture_stat(entry, &st);
	if (progress_is_due(&scan->progress))
		notice("%s: %zu files so far",
		       scan->launch ? "saving for undo" : "looking for changes", at);
	if (entry->omission)
		entry->stamp = is_dir && known ? known->stamp : file_stamp_of(&st);
	else if (is_dir)
		visit_dir(scan, at, dir, name, &context, &st);
	else
		tree_scan_file(scan, entry, &context, dir, name, &st);
}

static int result_of(const struct tree_scan *scan, struct error *err)
{
	if (scan->failed)
		*err = scan->err;
	return scan->failed ? -1 : 0;
}

int tree_scan_git_dir(struct tree_scan *scan, struct error *err)
{
	const char *common_dir = scan->save->common_dir;
	AUTO_FREE char *parent = path_parent(common_dir);
	AUTO_CLOSE int dir = os_open_exact(parent, DIR_FLAGS);

	scan->began_ns = os_file_clock_ns();
	scan->indexes = json_object();
	scan->counted = json_object();
	buf_adds(&scan->path, save_name(scan->save, common_dir));
	visit(scan, dir, path_base(common_dir),
	      (struct scan_context){ .git_len = scan->path.len, .ruled = scan->launch });
	buf_resize(&scan->path, 0);
	return result_of(scan, err);
}

int tree_scan_worktree(struct tree_scan *scan, struct error *err)
{
	if (!walk(scan, os_open_exact(scan->save->root, DIR_FLAGS),
		  (struct scan_context){ .ruled = scan->launch })) {
		AUTO_FREE char *word = text_shell_word(scan->save->root);

		error_errno(err, "cannot list %s", scan->save->root);
		return error_hint(err, "to let projbox look: mkdir -p %s; chmod u+rwx %s", word,
				  word);
	}
	return result_of(scan, err);
}

int tree_scan_finish(struct tree_scan *scan, struct error *err)
{
	tree_scan_settle_links(scan);
	snapshot_sort(scan->snapshot);
	return result_of(scan, err);
}

int tree_scan_all(struct tree_scan *scan, struct error *err)
{
	return tree_scan_git_dir(scan, err) < 0 || tree_scan_worktree(scan, err) < 0
		       ? -1
		       : tree_scan_finish(scan, err);
}

int tree_scan_end(struct snapshot *end, struct store *store, struct save *save,
		  const struct snapshot *start, struct error *err)
{
	AUTO_TREE_SCAN struct tree_scan scan = { .snapshot = end,
						 .store = store,
						 .save = save,
						 .cache = start,
						 .known = start,
						 .keeps_refs = true,
						 .progress = progress_start() };

	return tree_scan_all(&scan, err) < 0 ? -1 : snapshot_store(end, store, &save->end, err);
}

void tree_scan_release(struct tree_scan *scan)
{
	buf_release(&scan->path);
	json_decref(scan->indexes);
	json_decref(scan->counted);
	strv_release(&scan->pending_links);
}
