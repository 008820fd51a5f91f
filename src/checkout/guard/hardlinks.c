#include "checkout/guard/hardlinks.h"

#include <stdlib.h>

#include "base/os.h"
#include "base/path.h"
#include "base/text.h"
#include "checkout/guard/findings.h"
#include "checkout/guard/link_search.h"
#include "checkout/parent.h"

/* A tree with fewer entries is not cached, and is examined whole at each launch. */
#define WORTH_SAVING 500

/* The thread rests this many times a walk's processor time: while files change, and otherwise. */
#define REST_BUSY 50
#define REST_IDLE 2500

/* A process has one run. The guard's process inherits this. */
static int64_t launched_ns;

static int compare_largest_first(const void *left, const void *right)
{
	const struct linked_name *a = left, *b = right;

	if (a->bytes == b->bytes)
		return link_search_compare(a, b);
	return a->bytes > b->bytes ? -1 : 1;
}

/* The common ancestor of one name and later ones, short of a checkout. The caller frees it. */
static char *path_to_make_readonly(const struct link_search *search, size_t failed)
{
	const struct strv *checkouts = &search->scan->guard->plan->checkouts;
	char *cure = xstrdup(search->names[failed].path);

	for (size_t i = failed + 1; i < search->count; i++) {
		AUTO_FREE char *wider = xstrdup(cure);

		while (!path_below(search->names[i].path, wider))
			mem_replace(&wider, path_parent(wider));
		if (path_below_any(wider, checkouts) && !strv_has(checkouts, wider))
			mem_replace(&cure, mem_take(&wider));
	}
	return cure;
}

/* Sets the result of each name. */
static int separate(struct link_search *search, struct error *err)
{
	AUTO_CLOSE int lock = own_copy_lock(search->scan->guard);
	struct copier copier = { .scan = search->scan };

	/* Largest first, so that an error about space names the largest file. */
	qsort(search->names, search->count, sizeof(*search->names), compare_largest_first);
	for (size_t i = 0; i < search->count; i++)
		copier.bytes_left += search->names[i].bytes;
	for (size_t i = 0; i < search->count && !search->scan->guard->stopping; i++) {
		struct linked_name *name = &search->names[i];

		if (!search->background && parent_has_moved_on())
			return error_set(err, "the launch was given up");
		name->result = own_copy_make(&copier, name, err);
		if (name->result == COPY_FAILED) {
			AUTO_FREE char *cure = path_to_make_readonly(search, i);

			return error_hint(err,
					  "a write to it would change a file outside; make room, "
					  "or add 'readonly = %s' under [files] in " POLICY_FILE,
					  guard_name(search->scan->guard, cure));
		}
		copier.bytes_left -= name->bytes;
		if (progress_is_due(&search->progress))
			notice("copied %zu of %zu files; %llu MiB to go", i + 1, search->count,
			       (unsigned long long)(copier.bytes_left / MIB));
	}
	return 0;
}

static int check_not_in_use(const struct link_search *search, struct error *err)
{
	for (size_t i = 0; i < search->count; i++) {
		const char *name = guard_name(search->scan->guard, search->names[i].path);

		if (search->names[i].result != COPY_IN_USE)
			continue;
		error_set(err,
			  "%s is hard-linked to a file outside and is open for writing, so a copy "
			  "would lose data",
			  name);
		return error_hint(err,
				  "stop the program that writes it, remove the other link, or add "
				  "'readonly = %s' under [files] in " POLICY_FILE,
				  name);
	}
	return 0;
}

static void find_unsearched(void *found, struct dirnode *node, const char *path)
{
	if (node->marks & DIR_UNSEARCHED)
		mem_replace(found, xstrdup(path));
}

static int check_searched(struct dirnode *tree, struct error *err)
{
	AUTO_FREE char *dir = NULL;

	dirtree_each(tree, "", true, find_unsearched, &dir);
	if (!dir)
		return 0;
	error_set(err, "cannot search %.800s, so what it holds cannot be guarded", dir);
	return error_hint(err, "make it readable, remove it, or name it or a directory above it "
			       "with 'readonly' under [files] in " POLICY_FILE);
}

int hardlinks_separate(struct scan_access *scan, const char *label, struct error *err)
{
	struct dirnode *tree = scan->guard->tree;
	bool quiet = scan->guard->quiet;
	AUTO_FREE char *name = text_digest(scan->guard->checkout.root);
	AUTO_FREE char *file = path_join(scan->guard->trees_dir, name);
	AUTO(link_search_release) struct link_search search = { .scan = scan, .tree = tree };

	if (!quiet)
		search.progress = progress_start();
	dirtree_load(tree, file, label);
	link_search_run(&search);
	if (check_searched(tree, err) < 0)
		return -1;
	if (search.count) {
		if (!quiet)
			notice("%zu file%s here, such as %s, %s hard-linked to files outside, "
			       "which a write would change too; copying %s, once",
			       search.count, search.count == 1 ? "" : "s",
			       guard_name(scan->guard, search.names[0].path),
			       search.count == 1 ? "is" : "are", search.count == 1 ? "it" : "them");
		if (separate(&search, err) < 0 || check_not_in_use(&search, err) < 0)
			return -1;
		link_search_again(&search, RELIST_LINKED, true);
		if (search.count) {
			error_set(err, "%s is still hard-linked to a file outside",
				  search.names[0].path);
			return error_hint(err, "start again when nothing is making links there");
		}
	}
	launched_ns = os_file_clock_ns();
	if (search.walk.entries > WORTH_SAVING)
		dirtree_save(tree, file, label);
	return 0;
}

/* Only a file that was written during the run can have changed outside. */
static void report_copies(const struct link_search *search, bool written)
{
	const struct guard *guard = search->scan->guard;
	const struct linked_name *example = NULL;
	size_t copied = 0;

	for (size_t i = 0; i < search->count; i++) {
		const struct linked_name *name = &search->names[i];

		if (name->result == COPY_MADE && (name->mtime_ns >= launched_ns) == written) {
			copied++;
			example = name;
		}
	}
	if (!example)
		return;
	AUTO_FREE char *message = xasprintf(
		"%zu file%s, such as %s, had a hard link outside during the run, and got a copy",
		copied, copied == 1 ? "" : "s", guard_name(guard, example->path));
	if (written)
		findings_add(guard, example->path,
			     "%s; a write before that changed both; to find the other name: "
			     "find ~ -inum %llu",
			     message, (unsigned long long)example->inode);
	else
		findings_add_in(guard, FINDINGS_LOG_ONLY, example->path, "%s", message);
}

static void report_still_linked(const struct guard *guard, const struct strv *paths)
{
	STRV_EACH(path, paths) {
		AUTO_FREE char *word = text_shell_word(path);
		struct stat st;

		if (lstat(path, &st) < 0 || st.st_nlink > 1)
			findings_add(
				guard, path,
				"%s was open for writing, so it kept its hard link outside, and a "
				"write changed both; to find the other name: find ~ -samefile %s",
				guard_name(guard, path), word);
	}
}

/* Its tree starts empty, so the first walk examines each file, which a launch cannot afford. */
void hardlinks_watch(void *context)
{
	struct guard *guard = context;
	struct dirnode tree = { 0 };
	AUTO_STRV struct strv in_use = { 0 };
	uint64_t walk_ns = 0, ended_ns = 0;
	unsigned changes = 0;

	while (guard_wait(guard, -1, 1000)) {
		AUTO_SCAN_ACCESS struct scan_access scan = { .guard = guard };
		AUTO(link_search_release)
		struct link_search search = {
			.scan = &scan, .tree = &tree, .in_use = &in_use, .background = true
		};
		struct error err;

		if (uv_hrtime() - ended_ns <
		    walk_ns * (guard->changes == changes ? REST_IDLE : REST_BUSY))
			continue;
		changes = guard->changes;
		link_search_run(&search);
		int result = search.count ? separate(&search, &err) : 0;
		report_copies(&search, true);
		report_copies(&search, false);
		if (guard->stopping)
			break;
		if (result < 0) {
			guard_end_run(guard);
			findings_add(guard, search.names[0].path, "the run was ended: %s; %s",
				     err.text, err.hint);
			break;
		}
		strv_release(&in_use);
		for (size_t i = 0; i < search.count; i++)
			if (search.names[i].result == COPY_IN_USE)
				strv_add(&in_use, search.names[i].path);
		walk_ns = search.first_walk_ns;
		ended_ns = uv_hrtime();
	}
	report_still_linked(guard, &in_use);
	dirtree_release(&tree);
}
