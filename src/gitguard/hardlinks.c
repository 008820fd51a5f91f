#include "gitguard/hardlinks.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/os.h"
#include "base/path.h"
#include "base/progress.h"
#include "base/text.h"
#include "gitguard/findings.h"
#include "gitguard/own_copy.h"
#include "plan/path_rules.h"

/* A launch that lists fewer entries saves nothing, so a small tree is examined whole each time. */
#define WORTH_SAVING 500

/* A launch looks at the samples of this many directories, and then at one in so many. */
#define FIRST_SAMPLES 128
#define SAMPLE_STRIDE 32

/* Files whose links keep changing are examined this many more times, and then copied. */
#define MAX_RECHECKS 8

/* The thread rests this many times a walk's processor time: while files change, and otherwise. */
#define REST_BUSY 50
#define REST_IDLE 2500

struct search {
	struct pass *pass;
	struct dirnode *tree;
	struct linked_name *names;
	size_t count;
	const struct strv *in_use; /* paths that the last search had to leave linked */
	unsigned relist; /* directories with one of these marks are listed though unchanged */
	bool relist_all;
	bool background;
	int64_t started_ns;
	size_t entries, files, dirs;
	uint64_t first_walk_ns;
	struct progress progress;
};

/* A process has one run. The guard's process inherits this. */
static int64_t launched_ns;

static void release_names(struct search *search)
{
	while (search->count)
		free(search->names[--search->count].path);
	free(search->names);
	search->names = NULL;
}

/*
 * A link that is made elsewhere, to a file here, does not change this directory. What makes them
 * (git clone, cp -al, backups) links whole trees, so a sample file gives that away. git's objects
 * may all lie in one directory.
 */
static enum dir_advice advise(void *context, struct dirnode *node, const char *path,
			      bool parent_changed)
{
	struct search *search = context;
	bool sampled = node->sample &&
		       (search->background || search->dirs++ < FIRST_SAMPLES ||
			search->dirs % SAMPLE_STRIDE == 0 || text_ends(path, "/objects/pack"));
	AUTO_FREE char *sample = sampled ? path_join(path, node->sample) : NULL;
	struct stat st;

	(void)parent_changed;
	/* Names behind a closed directory count too. */
	if (search->relist || (search->in_use && search->in_use->len))
		node->closed_stamp = 0;
	if (search->relist_all || (node->marks & search->relist) ||
	    (sample && (lstat(sample, &st) < 0 || st.st_nlink != node->sample_links)))
		node->stamp = 0;
	return DIR_COMPARE;
}

/* Keeps two runs from copying the same file. Closing the result unlocks. */
static int lock_copying(const struct guard *guard)
{
	AUTO_FREE char *dir = path_join(guard->project->state.dir, "trees");
	struct error ignored;
	int lock = dir_open_made_exact(dir, &ignored);

	if (lock >= 0)
		flock(lock, LOCK_EX);
	return lock;
}

/* An incomplete copy that is still there when nobody is copying was left by a kill. */
static bool remove_leftover(const struct guard *guard, const char *path, int dir, const char *name)
{
	const char *number = text_after(name, COPY_PREFIX);

	if (!number || !*number || number[strspn(number, "0123456789")])
		return false;
	AUTO_FREE char *file = path_join(path, name);
	AUTO_CLOSE int lock = lock_copying(guard);
	return lock >= 0 && guard_agent_writes(guard, file) && unlinkat(dir, name, 0) == 0;
}

static void note_file(void *context, struct dirnode *node, const char *path, int dir,
		      const char *name)
{
	struct search *search = context;
	struct stat st, parent;

	if (++search->files % 1024 == 0 && progress_is_due(&search->progress))
		notice("looking for hard links that leave the checkout: %zu files so far",
		       search->files);
	if (remove_leftover(search->pass->guard, path, dir, name))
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
	if (os_ctime_ns(&st) >= search->started_ns)
		node->stamp = 0;

	AUTO_FREE char *file = path_join(path, name);
	if (path_rules_decide(search->pass->guard->plan, file).access == ACCESS_WRITE)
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

/* A bind mount shows one name under two paths, and those compare equal. */
static int compare_names(const void *left, const void *right)
{
	const struct linked_name *a = left, *b = right;

	if (compare_files(a, b))
		return compare_files(a, b);
	if (a->dir_inode != b->dir_inode)
		return a->dir_inode < b->dir_inode ? -1 : 1;
	return strcmp(path_base(a->path), path_base(b->path));
}

/* Keeps the files that have more names than were found, and were also found by `earlier`, if any.
 */
static void keep_incomplete(struct search *search, const struct search *earlier)
{
	struct linked_name *names = search->names;
	size_t kept = 0;

	if (search->count)
		qsort(names, search->count, sizeof(*names), compare_names);
	for (size_t first = 0, end; first < search->count; first = end) {
		nlink_t found = 0, links = 0;
		bool suspect = !earlier || bsearch(&names[first], earlier->names, earlier->count,
						   sizeof(*names), compare_files);

		for (end = first; end < search->count && !compare_files(&names[first], &names[end]);
		     end++) {
			found += end == first || compare_names(&names[end - 1], &names[end]);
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

static void walk_once(struct search *search, const struct search *earlier)
{
	struct dirwalk walk = { search->pass, advise, note_file, search, 0 };

	release_names(search);
	search->started_ns = os_file_clock_ns();
	dirtree_update(search->tree, NULL, &walk);
	search->entries += walk.entries;
	keep_incomplete(search, earlier);
}

/* Keeps those files that a second look finds incomplete too. Others are for a later search. */
static void recheck(struct search *search, bool whole)
{
	AUTO(release_names)
	struct search earlier = { .names = search->names, .count = search->count };

	qsort(earlier.names, earlier.count, sizeof(*earlier.names), compare_files);
	search->names = NULL;
	search->count = 0;
	search->relist = DIR_HAS_HARD_LINK;
	search->relist_all = whole;
	walk_once(search, &earlier);
}

static bool has_news(const struct search *search)
{
	for (size_t i = 0; i < search->count; i++)
		if (!search->in_use || !strv_has(search->in_use, search->names[i].path))
			return true;
	return false;
}

static bool changed_since(const struct search *search, int64_t since_ns)
{
	for (size_t i = 0; i < search->count; i++)
		if (search->names[i].ctime_ns >= since_ns)
			return true;
	return false;
}

/*
 * The missing names may lie in directories that did not change. So the search widens, first to
 * those that are known to hold hard links, as a build's do, and then to all. A walk also misses
 * names that are being made, moved or removed, so a file must be incomplete each time it is
 * examined. That it keeps changing does not excuse it, since an agent can arrange that.
 */
static void find_outside_links(struct search *search)
{
	bool is_whole = !search->tree->count;
	int64_t began_ns = os_file_clock_ns();
	uint64_t started_ns = os_thread_time_ns();

	walk_once(search, NULL);
	search->first_walk_ns = is_whole ? 0 : os_thread_time_ns() - started_ns;
	for (int round = 1; round <= 2 && !is_whole && has_news(search); round++) {
		search->relist = DIR_HAS_HARD_LINK;
		search->relist_all = round == 2;
		walk_once(search, NULL);
	}
	for (int round = 0; round < MAX_RECHECKS && has_news(search); round++) {
		/* A file that had one name a moment ago has left no mark on its directory. */
		recheck(search, changed_since(search, began_ns));
		if (!changed_since(search, began_ns))
			break;
	}
}

static int compare_largest_first(const void *left, const void *right)
{
	const struct linked_name *a = left, *b = right;

	return a->bytes == b->bytes ? compare_names(a, b) : a->bytes > b->bytes ? -1 : 1;
}

/* The common ancestor of one name and later ones, short of a checkout. The caller frees it. */
static char *readonly_cure(const struct search *search, size_t failed)
{
	const struct strv *checkouts = &search->pass->guard->plan->checkouts;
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
static int separate(struct search *search, struct error *err)
{
	AUTO_CLOSE int lock = lock_copying(search->pass->guard);
	struct copier copier = { .pass = search->pass };

	/* So a lack of room is blamed on the largest file. */
	qsort(search->names, search->count, sizeof(*search->names), compare_largest_first);
	for (size_t i = 0; i < search->count; i++)
		copier.bytes_left += search->names[i].bytes;
	for (size_t i = 0; i < search->count && !search->pass->guard->stopping; i++) {
		struct linked_name *name = &search->names[i];

		name->result = own_copy_make(&copier, name, err);
		if (name->result == COPY_FAILED) {
			AUTO_FREE char *cure = readonly_cure(search, i);

			return error_hint(err,
					  "a write to it would change a file outside; make room, "
					  "or add 'readonly = %s' under [files] in " POLICY_FILE,
					  guard_name(search->pass->guard, cure));
		}
		copier.bytes_left -= name->bytes;
		if (progress_is_due(&search->progress))
			notice("copied %zu of %zu files; %llu MiB to go", i + 1, search->count,
			       (unsigned long long)(copier.bytes_left / MIB));
	}
	return 0;
}

static int check_not_in_use(const struct search *search, struct error *err)
{
	for (size_t i = 0; i < search->count; i++) {
		const char *name = guard_name(search->pass->guard, search->names[i].path);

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

/* Which names count as outside depends on these lines. The caller frees the digest. */
static char *label_of(const struct pass *pass, const struct policy *policy)
{
	AUTO_FREE char *checkouts = strv_join(&pass->guard->plan->checkouts, "\n");
	AUTO_BUF struct buf lines = { 0 };

	buf_addf(&lines, "%s%s", checkouts, pass->guard->plan->guards_packs ? "\npacks" : "");
	SETTINGS_EACH(setting, &policy->settings, KEY_ANY)
		if ((setting->key == KEY_HIDE || setting->key == KEY_BLANK ||
		     setting->key == KEY_READONLY) &&
		    setting->layer != LAYER_PRESET)
			buf_addf(&lines, "\n%s", setting->value);
	return text_digest(lines.data);
}

int hardlinks_separate(struct pass *pass, struct dirnode *tree, const struct policy *policy,
		       struct error *err)
{
	const struct project *project = pass->guard->project;
	bool quiet = project->options->quiet;
	AUTO_FREE char *name = text_digest(project->repo.root);
	AUTO_FREE char *file = xasprintf("%s/trees/%s", project->state.dir, name);
	AUTO_FREE char *label = label_of(pass, policy);
	AUTO(release_names)
	struct search search = { .pass = pass,
				 .tree = tree,
				 .progress = quiet ? (struct progress){ 0 } : progress_start() };

	dirtree_load(tree, file, label);
	find_outside_links(&search);
	if (check_searched(tree, err) < 0)
		return -1;
	if (search.count) {
		if (!quiet)
			notice("%zu file%s here, such as %s, %s hard-linked to files outside, "
			       "which "
			       "a write would change too; copying %s, once",
			       search.count, search.count == 1 ? "" : "s",
			       guard_name(pass->guard, search.names[0].path),
			       search.count == 1 ? "is" : "are", search.count == 1 ? "it" : "them");
		if (separate(&search, err) < 0 || check_not_in_use(&search, err) < 0)
			return -1;
		recheck(&search, false);
		if (search.count) {
			error_set(err, "%s is still hard-linked to a file outside",
				  search.names[0].path);
			return error_hint(err, "start again when nothing is making links there");
		}
	}
	launched_ns = os_file_clock_ns();
	if (search.entries > WORTH_SAVING)
		dirtree_save(tree, file, label);
	return 0;
}

/* Only a file that was written during the run can have changed outside. */
static void report_copies(const struct search *search, bool written)
{
	const struct guard *guard = search->pass->guard;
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
		findings_note(guard, example->path, message);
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
void hardlinks_watch(struct guard *guard, int stop)
{
	struct dirnode tree = { 0 };
	AUTO_STRV struct strv in_use = { 0 };
	uint64_t walk_ns = 0, ended_ns = 0;
	unsigned changes = 0;

	while (poll(&(struct pollfd){ .fd = stop, .events = POLLIN }, 1, 1000) <= 0) {
		AUTO_PASS struct pass pass = { .guard = guard };
		AUTO(release_names)
		struct search search = {
			.pass = &pass, .tree = &tree, .in_use = &in_use, .background = true
		};
		struct error err;

		if (uv_hrtime() - ended_ns <
		    walk_ns * (guard->changes == changes ? REST_IDLE : REST_BUSY))
			continue;
		changes = guard->changes;
		find_outside_links(&search);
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
