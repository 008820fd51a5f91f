#include "checkout/guard/link_search.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/os.h"
#include "base/path.h"
#include "base/text.h"
#include "checkout/git/index.h"
#include "plan/path_rules.h"
#include "repo/gitdir.h"

/* A launch looks at the samples of this many directories, and then at one in so many. */
#define FIRST_SAMPLES 128
#define SAMPLE_STRIDE 32

/* Files whose links keep changing are examined this many more times, and then copied. */
#define MAX_RECHECKS 8

/* A kill leaves one, and each costs the reading of an index. Any more stay where they are. */
#define MAX_LEFTOVERS 16

void link_search_release(struct link_search *search)
{
	while (search->count)
		free(search->names[--search->count].path);
	free(search->names);
}

/*
 * A link that is made elsewhere, to a file here, does not change this directory. What makes them
 * (git clone, cp -al, backups) links whole trees, so one sample file shows it. git's objects
 * may all lie in one directory.
 */
static enum dir_advice advise(void *context, struct dirnode *node, const char *path,
			      bool parent_changed)
{
	struct link_search *search = context;
	bool sampled = node->sample &&
		       (search->background || search->dirs++ < FIRST_SAMPLES ||
			search->dirs % SAMPLE_STRIDE == 0 || text_ends(path, "/objects/pack"));
	AUTO_FREE char *sample = sampled ? path_join(path, node->sample) : NULL;
	struct stat st;

	(void)parent_changed;
	/* Names behind a closed directory count too. */
	if (search->relist != RELIST_CHANGED || (search->in_use && search->in_use->len))
		node->closed_stamp = 0;
	if (search->relist == RELIST_ALL ||
	    (search->relist == RELIST_LINKED && (node->marks & DIR_HAS_HARD_LINK)) ||
	    (sample && (lstat(sample, &st) < 0 || st.st_nlink != node->sample_links)))
		node->stamp = 0;
	return DIR_COMPARE;
}

/* Whether the nearest checkout above a file tracks it, or has an index that cannot be read. */
static bool may_be_tracked(const struct checkout *checkout, const char *file)
{
	AUTO_INDEX struct index index = { .id_len = checkout->id_len };

	for (AUTO_FREE char *top = path_parent(file); strcmp(top, "/") != 0;
	     mem_replace(&top, path_parent(top))) {
		bool is_own = path_same(top, checkout->root);

		if (!is_own && !file_exists_in(top, ".git"))
			continue;
		AUTO_FREE char *git_dir =
			is_own ? xstrdup(checkout->git_dir) : gitdir_of_worktree(top);
		return !file_is_dir(git_dir) || index_read(&index, git_dir, IGNORE_ERROR) < 0 ||
		       index_find(&index, path_below(file, top));
	}
	return false;
}

/*
 * An incomplete copy that is still there when nobody is copying was left by a kill. Only a launch
 * removes one: during a run, git may have checked out a file that its index does not have yet.
 */
static bool remove_leftover(struct link_search *search, const char *path, int dir, const char *name)
{
	const struct guard *guard = search->scan->guard;

	if (search->background || !own_copy_is_temporary(name) ||
	    search->leftovers++ >= MAX_LEFTOVERS)
		return false;
	AUTO_FREE char *file = path_join(path, name);
	if (!guard_agent_writes(guard, file) || may_be_tracked(&guard->checkout, file))
		return false;
	AUTO_CLOSE int lock = own_copy_lock(guard);
	return lock >= 0 && unlinkat(dir, name, 0) == 0;
}

static void note_file(void *context, struct dirnode *node, const char *path, int dir,
		      const char *name)
{
	struct link_search *search = context;
	struct stat st, parent;

	if (++search->files % 1024 == 0 && progress_is_due(&search->progress))
		notice("looking for hard links that leave the checkout: %zu files so far",
		       search->files);
	if (remove_leftover(search, path, dir, name))
		return;
	if (fstatat(dir, name, &st, AT_SYMLINK_NOFOLLOW) < 0) {
		node->marks |= errno == ENOENT ? 0 : DIR_UNSEARCHED;
		node->stamp = 0;
		return;
	}
	if (!S_ISREG(st.st_mode))
		return;
	if (!node->sample) {
		node->sample = xstrdup(name);
		node->sample_links = (unsigned)st.st_nlink;
	}
	/* Another user's file can be neither written nor made writable, unless its mode says so. */
	if (st.st_nlink == 1 || (st.st_uid != geteuid() && faccessat(dir, name, W_OK, 0) < 0))
		return;
	node->marks |= DIR_HAS_HARD_LINK;
	/* Its names may be miscounted, so the next walk counts them again. */
	if (os_ctime_ns(&st) >= search->walk.started_ns)
		node->stamp = 0;

	AUTO_FREE char *file = path_join(path, name);
	if (path_rules_decide(search->scan->guard->plan, file).access == ACCESS_WRITE)
		*ARRAY_PUSH(search->names, search->count) = (struct linked_name){
			.path = mem_take(&file),
			.dir = node,
			.device = st.st_dev,
			.inode = st.st_ino,
			.dir_inode = fstat(dir, &parent) ? 0 : parent.st_ino,
			.links = st.st_nlink,
			.bytes = (uint64_t)st.st_blocks * 512,
			.ctime_ns = os_ctime_ns(&st),
		};
}

static int compare_files(const void *left, const void *right)
{
	const struct linked_name *a = left, *b = right;

	if (a->device != b->device)
		return a->device < b->device ? -1 : 1;
	return (a->inode > b->inode) - (a->inode < b->inode);
}

int link_search_compare(const void *left, const void *right)
{
	const struct linked_name *a = left, *b = right;

	if (compare_files(a, b))
		return compare_files(a, b);
	if (a->dir_inode != b->dir_inode)
		return a->dir_inode < b->dir_inode ? -1 : 1;
	return strcmp(path_base(a->path), path_base(b->path));
}

/* Keeps the files with more names than were found. With `earlier`, only those that it has too. */
static void keep_incomplete(struct link_search *search, const struct link_search *earlier)
{
	struct linked_name *names = search->names;
	size_t kept = 0;

	if (search->count)
		qsort(names, search->count, sizeof(*names), link_search_compare);
	for (size_t first = 0, end; first < search->count; first = end) {
		nlink_t found = 0, links = 0;
		bool suspect = !earlier || bsearch(&names[first], earlier->names, earlier->count,
						   sizeof(*names), compare_files);

		for (end = first; end < search->count && !compare_files(&names[first], &names[end]);
		     end++) {
			found += end == first || link_search_compare(&names[end - 1], &names[end]);
			links = names[end].links > links ? names[end].links : links;
		}
		for (size_t i = first; i < end; i++) {
			/* It is looked at again until it has a copy. */
			if (found < links)
				names[i].dir->stamp = 0;
			if (found < links && suspect)
				names[kept++] = names[i];
			else
				free(names[i].path);
		}
	}
	search->count = kept;
}

void link_search_again(struct link_search *search, enum relist relist, bool is_recheck)
{
	AUTO(link_search_release)
	struct link_search earlier = { .names = search->names, .count = search->count };

	if (is_recheck)
		qsort(earlier.names, earlier.count, sizeof(*earlier.names), compare_files);
	search->names = NULL;
	search->count = 0;
	search->relist = relist;
	dirtree_update(search->tree, NULL, &search->walk);
	keep_incomplete(search, is_recheck ? &earlier : NULL);
}

static bool has_new_names(const struct link_search *search)
{
	for (size_t i = 0; i < search->count; i++)
		if (!search->in_use || !strv_has(search->in_use, search->names[i].path))
			return true;
	return false;
}

/* A name that went after the walk had seen it makes the file's other names miscount. */
static bool changed_since(const struct link_search *search, int64_t since_ns)
{
	struct stat st;

	for (size_t i = 0; i < search->count; i++)
		if (lstat(search->names[i].path, &st) < 0 ? file_errno_is_missing()
							  : os_ctime_ns(&st) >= since_ns)
			return true;
	return false;
}

/*
 * The missing names may lie in directories that did not change. So the search widens, first to
 * those that are known to hold hard links, as a build's do, and then to all. A walk also misses
 * names that are being made, moved or removed, so a file must be incomplete each time it is
 * examined. A file that keeps changing is copied anyway, since an agent can arrange that.
 */
void link_search_run(struct link_search *search)
{
	bool is_whole = !search->tree->count;
	uint64_t started_ns = os_thread_time_ns();

	search->walk = (struct dirwalk){ search->scan, advise, note_file, .context = search };
	link_search_again(search, RELIST_CHANGED, false);
	int64_t began_ns = search->walk.started_ns;
	search->first_walk_ns = is_whole ? 0 : os_thread_time_ns() - started_ns;
	if (!is_whole && has_new_names(search))
		link_search_again(search, RELIST_LINKED, false);
	if (!is_whole && has_new_names(search))
		link_search_again(search, RELIST_ALL, false);
	for (int round = 0; round < MAX_RECHECKS && has_new_names(search); round++) {
		/* A file that had one name a moment ago has left no mark on its directory. */
		link_search_again(
			search, changed_since(search, began_ns) ? RELIST_ALL : RELIST_LINKED, true);
		if (!changed_since(search, began_ns))
			break;
	}
}
