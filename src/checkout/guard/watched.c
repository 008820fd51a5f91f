#include "checkout/guard/watched.h"

#include <fcntl.h>
#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "base/walk.h"
#include "checkout/guard/findings.h"
#include "plan/path_rules.h"

/*
 * For each watched path. Past the first limit, files are compared by stamp and not by content.
 * Past the second, or the depth, a change is noticed but its file is not named.
 */
#define MAX_FILES_READ 200
#define MAX_FILES 5000
#define MAX_BYTES_READ (256 * KIB)
#define MAX_DEPTH 12
#define MAX_LISTED 4

struct recording {
	struct scan_access *scan;
	const struct leftovers *leftovers;
	json_t *files;
	size_t seen;
	uint64_t rest; /* the stamps of what is past the limits */
};

/* The sum of the stamps at and below a resolved path. */
static uint64_t tree_stamp(struct scan_access *scan, const char *path)
{
	AUTO_WALK struct walk walk = { 0 };
	uint64_t stamp = 0;

	walk_start(&walk, AT_FDCWD, path, path);
	do {
		stamp += file_stamp(walk.path.data);
		if (walk_is_dir(&walk))
			walk_enter_fd(&walk, scan_access_open_dir(scan, walk.path.data));
	} while (walk_next(&walk));
	return stamp;
}

/*
 * A file is known by its content, so that switching branches and back is no change. What cannot be
 * resolved or listed is known by its stamp, which any change of mode changes too.
 */
static void record(struct recording *recording, struct walk *walk)
{
	struct scan_access *scan = recording->scan;
	AUTO_FREE char *path = roots_now(scan->guard, walk->path.data);
	AUTO_BUF struct buf print = { 0 };
	struct stat st;

	if (!scan_access_may_exist(scan, path))
		return;
	AUTO_FREE char *real = scan_access_resolve(scan, path, NULL);
	bool is_writable = real && guard_agent_writes(scan->guard, real);
	if (++recording->seen > MAX_FILES || walk->depth > MAX_DEPTH) {
		recording->rest += is_writable && !file_is_link(path) ? tree_stamp(scan, real)
								      : file_stamp(path);
		return;
	}
	if (is_writable && file_is_dir(real) &&
	    walk_enter_fd(walk, scan_access_open_dir(scan, real)))
		return;
	if (leftovers_is_stock(recording->leftovers, path))
		return;
	const char *file = real ? real : path;
	AUTO_FREE char *place = roots_at_launch(scan->guard, file);
	buf_addf(&print, "%s ", place);
	/* Not every process that records may read what a link out of the checkout leads to. */
	bool is_read = recording->seen <= MAX_FILES_READ &&
		       (is_writable || path_below(file, scan->guard->plan->root));
	if (stat(file, &st) == 0)
		file_add_fingerprint(&print, file, &st, is_read ? MAX_BYTES_READ : 0);
	json_object_set_new_nocheck(recording->files, walk->path.data,
				    json_string_nocheck(print.data));
}

static json_t *record_all(const struct watched *watched, struct scan_access *scan,
			  const struct strv *paths)
{
	json_t *files = json_object();

	STRV_EACH(path, paths) {
		struct recording recording = { scan, &watched->leftovers, .files = files };
		AUTO_WALK struct walk walk = { .order = mem_compare_names };

		walk_start(&walk, AT_FDCWD, path, path);
		do {
			record(&recording, &walk);
		} while (walk_next(&walk));
		if (recording.rest)
			json_object_set_new_nocheck(files, path,
						    json_integer((json_int_t)recording.rest));
	}
	return files;
}

static void add(struct strv *paths, const struct plan *plan, const char *dir, const char *name)
{
	AUTO_FREE char *joined = path_join(dir, name);
	AUTO_FREE char *path = path_clean(joined);

	/* A dotfile may be a link into the checkout. */
	if (!path_rules_is_writable(plan, path))
		mem_replace(&path, path_real(path));
	if (path_rules_is_writable(plan, path))
		strv_take(paths, mem_take(&path));
}

/* The hook directory is locked or watched, but a hook in it may be a link to a file that is not. */
static void add_hooks(struct watched *watched, struct scan_access *scan)
{
	const char *dir = watched->hooks_dir;
	AUTO_STRV struct strv hooks = { 0 };

	if (!path_same(dir, scan->guard->checkout.root))
		add(&watched->own, scan->guard->plan, "/", dir);
	scan_access_list(scan, &hooks, dir);
	STRV_EACH(hook, &hooks) {
		AUTO_FREE char *real =
			strchr(path_base(hook), '.') ? NULL : scan_access_resolve(scan, hook, NULL);

		if (real && !file_is_dir(real))
			add(&watched->own, scan->guard->plan, "/", real);
	}
}

/* Those of the plan come first, and then those of the other repositories that the tree has now. */
static void list_paths(struct strv *paths, const struct watched *watched, const struct guard *guard,
		       const struct strv *git_dirs)
{
	strv_add_all(paths, strv_items(&watched->own));
	STRV_EACH(hooks, &watched->leftovers.hook_dirs) {
		AUTO_FREE char *at_launch = roots_at_launch(guard, hooks);

		add(paths, guard->plan, "/", at_launch);
	}
	STRV_EACH(git_dir, git_dirs) {
		AUTO_FREE char *dir = roots_at_launch(guard, git_dir);

		if (!strv_has(&guard->plan->git_dirs, dir))
			STRV_EACH(name, &watched->in_git_dirs)
				add(paths, guard->plan, dir, name);
	}
}

/* Unlike git's own config, an included file is within the agent's reach while it is saved. */
static void add_includes(struct watched *watched, const struct plan *plan)
{
	for (const struct path_rule *rule = plan->rules; rule < plan->rules + plan->rule_count;
	     rule++) {
		AUTO_FREE char *dir = path_parent(rule->path);

		if (rule->locked && !strcmp(rule->rule, LOCKS_CONFIG) &&
		    !(text_among(path_base(rule->path), "config config.worktree") &&
		      strv_has(&plan->git_dirs, dir)) &&
		    file_exists(rule->path))
			strv_add(&watched->own, rule->path);
	}
}

void watched_from_order(struct watched *watched, struct order *order)
{
	watched->hooks_dir = order_text(order);
	leftovers_from_order(&watched->leftovers, order);
	order_list(order, &watched->in_git_dirs);
	order_list(order, &watched->named);
}

void watched_snapshot(struct watched *watched, struct scan_access *scan,
		      const struct strv *git_dirs)
{
	const struct plan *plan = scan->guard->plan;
	AUTO_STRV struct strv paths = { 0 };

	add_hooks(watched, scan);
	add_includes(watched, plan);
	STRV_EACH(path, &watched->named)
		add(&watched->own, plan, "/", path);
	STRV_EACH(name, &watched->in_git_dirs)
		STRV_EACH(dir, &plan->git_dirs)
			add(&watched->own, plan, dir, name);
	list_paths(&paths, watched, scan->guard, git_dirs);
	watched->before = record_all(watched, scan, &paths);
}

static void report_change(struct scan_access *scan, const char *at_launch, const char *how)
{
	const struct guard *guard = scan->guard;
	AUTO_FREE char *path = roots_now(guard, at_launch);
	const char *name = guard_name(guard, path);
	AUTO_FREE char *word = text_shell_word(
		path_same(guard->plan->cwd, guard->plan->root) && *name != '-' ? name : path);

	if (!scan_access_may_exist(scan, path))
		findings_add(guard, path,
			     "%s, a watched file, was removed; if git tracks it: git restore %s",
			     name, word);
	else
		findings_add(guard, path,
			     "%s %s, and can run code outside the sandbox; read it first: %s %s",
			     name, how, file_is_dir(path) ? "grep -rn ''" : "less", word);
}

/* Many changes below one watched directory make one line. */
static void report_below(struct scan_access *scan, const char *top, json_t *changes)
{
	AUTO_STRV struct strv paths = { 0 };

	JSON_MEMBERS_EACH(path, how, changes)
		if (path_below(path, top))
			strv_add(&paths, path);
	AUTO_FREE char *many = xasprintf("has %zu changed files", paths.len);
	if (paths.len > MAX_LISTED)
		report_change(scan, top, many);
	STRV_EACH(changed, &paths) {
		if (paths.len <= MAX_LISTED)
			report_change(scan, changed, json_text(changes, changed));
		json_object_del(changes, changed);
	}
}

/* Another repository may have been moved here, so its new files are reported as changed. */
void watched_report(struct watched *watched, struct scan_access *scan, const struct strv *git_dirs)
{
	AUTO_JSON json_t *changes = json_object();
	AUTO_STRV struct strv paths = { 0 };

	list_paths(&paths, watched, scan->guard, git_dirs);
	AUTO_JSON json_t *after = record_all(watched, scan, &paths);
	JSON_MEMBERS_EACH(path, print, after) {
		json_t *before = json_object_get(watched->before, path);
		bool is_new = !before && path_below_any(path, &watched->own);

		if (!json_equal(before, print))
			json_object_set_new_nocheck(
				changes, path, json_string(is_new ? "was created" : "was changed"));
	}
	JSON_MEMBERS_EACH(path, print, watched->before) {
		AUTO_FREE char *now = roots_now(scan->guard, path);

		if (!json_object_get(after, path) && path_below_any(path, &watched->own) &&
		    !scan_access_may_exist(scan, now) &&
		    !path_below_any(path, &scan->guard->plan->git_dirs))
			json_object_set_new_nocheck(changes, path, json_string("was removed"));
	}
	STRV_EACH(top, &paths)
		report_below(scan, top, changes);
}
