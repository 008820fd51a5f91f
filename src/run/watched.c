#include "run/watched.h"

#include <inttypes.h>
#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "policy/paths.h"
#include "repo/hooks.h"

/*
 * For each watched path. Past the first limit files are told by their times, not their content.
 * Past the second, or the depth, a change is noticed but not which file it was in.
 */
#define MAX_FILES_READ 200
#define MAX_FILES 5000
#define MAX_BYTES_READ (256 * KIB)
#define MAX_DEPTH 12
#define MAX_LISTED 4

/* Content rather than time, so that switching branches and back is no change. */
static char *fingerprint(const char *path, const char *real, size_t seen)
{
	AUTO_BUF struct buf content = { 0 };
	struct error ignored;
	struct stat st;

	if (seen > MAX_FILES_READ || stat(path, &st) < 0 ||
	    file_read_exact(&content, real, MAX_BYTES_READ, &ignored) < 0)
		return xasprintf("%s %" PRIx64, real, file_stamp(path));
	AUTO_FREE char *encoded = text_base64(buf_str(&content), content.len);
	AUTO_FREE char *digest = text_digest(encoded);
	return xasprintf("%s %s %d", real, digest, !!(st.st_mode & S_IXUSR));
}

/* Stands for all that lies at and below a path. It descends through no link, so it ends. */
static uint64_t tree_stamp(const char *path)
{
	AUTO_STRV struct strv entries = { 0 };
	uint64_t stamp = file_stamp(path);
	struct stat st;

	if (!lstat(path, &st) && S_ISDIR(st.st_mode))
		dir_list(&entries, path);
	STRV_EACH(entry, &entries)
		stamp += tree_stamp(entry);
	return stamp;
}

struct walk {
	json_t *files;
	const struct plan *plan;
	size_t seen;
	uint64_t rest; /* the stamps of what is past the limits */
};

static void record(struct walk *walk, const char *path, int depth)
{
	AUTO_STRV struct strv entries = { 0 };

	if (!file_exists(path))
		return;
	if (++walk->seen > MAX_FILES || depth > MAX_DEPTH) {
		walk->rest += tree_stamp(path);
		return;
	}
	AUTO_FREE char *real = path_real(path);
	if (file_is_dir(path) && paths_governing(walk->plan, real)->access == ACCESS_WRITE) {
		dir_list(&entries, path);
		STRV_EACH(entry, &entries)
			record(walk, entry, depth + 1);
		return;
	}
	AUTO_FREE char *print = fingerprint(path, real, walk->seen);
	json_object_set_new_nocheck(walk->files, path, json_string_nocheck(print));
}

static void record_from(json_t *files, const struct watched *watched, size_t first_path)
{
	for (size_t i = first_path; i < watched->paths.len; i++) {
		struct walk walk = { .files = files, .plan = watched->plan };

		record(&walk, watched->paths.items[i], 0);
		if (walk.rest)
			json_object_set_new_nocheck(files, watched->paths.items[i],
						    json_integer((json_int_t)walk.rest));
	}
}

static void add(struct watched *watched, const char *dir, const char *name)
{
	AUTO_FREE char *joined = path_join(dir, name);
	AUTO_FREE char *path = path_clean(joined);

	/* A dotfile may be a link into the checkout. */
	if (!paths_is_writable(watched->plan, path))
		mem_replace(&path, path_real_below(path, watched->plan->home));
	if (paths_is_writable(watched->plan, path))
		strv_add_new(&watched->paths, path);
}

/* Agents read their settings from where they are started, as well as from the root. */
static void add_setting(struct watched *watched, const struct project *project, const char *value)
{
	const char *in_git_dir = text_after(value, ".git/");
	AUTO_FREE char *path = project_path(project, value);

	if (in_git_dir) {
		strv_add_new(&watched->in_git_dirs, in_git_dir);
		STRV_EACH(dir, &watched->plan->git_dirs)
			add(watched, dir, in_git_dir);
		return;
	}
	add(watched, "/", path);
	if (!strchr("~/$", *value))
		add(watched, project->repo.cwd, value);
}

/* The hook directory is locked or watched, but a hook in it may be a link to a file that is not. */
static void add_hooks(struct watched *watched, const struct repo *repo)
{
	AUTO_FREE char *dir = hooks_dir(repo);
	AUTO_STRV struct strv hooks = { 0 };

	if (!path_same(dir, repo->root))
		add(watched, "/", dir);
	dir_list(&hooks, dir);
	STRV_EACH(hook, &hooks) {
		AUTO_FREE char *real = strchr(path_base(hook), '.') ? NULL : path_real(hook);

		if (real && !file_is_dir(real))
			add(watched, "/", real);
	}
}

void watched_snapshot(struct watched *watched, const struct project *project,
		      const struct policy *policy, const struct plan *plan)
{
	*watched = (struct watched){ .plan = plan };

	add_hooks(watched, &project->repo);
	SETTINGS_EACH(setting, &policy->settings, KEY_WATCH)
		add_setting(watched, project, setting->value);
	watched->before = json_object();
	record_from(watched->before, watched, 0);
}

/* A to-do list runs something only if it says so, and every stopped rebase leaves one. */
static bool is_harmless_todo(const char *path)
{
	AUTO_STRV struct strv lines = { 0 };
	AUTO_BUF struct buf text = { 0 };
	struct error ignored;

	if (!text_ends(path, "/git-rebase-todo") ||
	    file_read_exact(&text, path, MIB, &ignored) < 0 || strlen(buf_str(&text)) != text.len)
		return false;
	strv_split(&lines, buf_str(&text), "\r\n");
	STRV_EACH(line, &lines)
		if (*line == 'x' || text_after(line, "exec"))
			return false;
	return true;
}

static void report_change(const struct watched *watched, struct report *report, const char *path,
			  const char *how)
{
	const char *name = path_below(path, watched->plan->root);
	AUTO_FREE char *word = text_shell_word(
		path_same(watched->plan->cwd, watched->plan->root) && name && *name != '-' ? name
											   : path);

	if (!name)
		name = path;
	if (!file_exists(path))
		report_finding(report, path,
			       "%s, a watched file, was removed; if git tracks it: git restore %s",
			       name, word);
	else if (!is_harmless_todo(path))
		report_finding(report, path,
			       "%s %s, and can run code outside the sandbox; read it first: %s %s",
			       name, how, file_is_dir(path) ? "grep -rn ''" : "less", word);
}

/* Many changes below one watched directory make one line. */
static void report_below(const struct watched *watched, struct report *report, const char *top,
			 json_t *changes)
{
	AUTO_STRV struct strv paths = { 0 };
	const char *path;
	json_t *how;

	json_object_foreach(changes, path, how)
		if (path_below(path, top))
			strv_add(&paths, path);
	AUTO_FREE char *many = xasprintf("has %zu changed files", paths.len);
	if (paths.len > MAX_LISTED)
		report_change(watched, report, top, many);
	STRV_EACH(changed, &paths) {
		if (paths.len <= MAX_LISTED)
			report_change(watched, report, changed, json_text(changes, changed));
		json_object_del(changes, changed);
	}
}

/* The directory that another checkout's core.hooksPath names, or NULL. */
static char *other_hooks_dir(const char *git_dir)
{
	AUTO_FREE char *path = path_join(git_dir, "config");
	AUTO_GITCONFIG struct gitconfig config = { 0 };
	AUTO_BUF struct buf text = { 0 };
	struct error ignored;

	if (file_read_exact(&text, path, GITCONFIG_MAX_BYTES, &ignored) < 0 ||
	    !strcasestr(buf_str(&text), "hookspath") ||
	    gitconfig_parse(&config, &text, &ignored) < 0 ||
	    !gitconfig_get(&config, "core.hookspath"))
		return NULL;
	const char *named = gitconfig_get(&config, "core.worktree");
	AUTO_FREE char *worktree = path_join(git_dir, named ? named : "..");
	AUTO_FREE char *dir = path_join(worktree, gitconfig_get(&config, "core.hookspath"));
	/* husky's own scripts in `_` run those beside it. */
	return text_ends(dir, "/_") ? path_parent(dir) : mem_take(&dir);
}

/* There is no snapshot of other repositories in the tree, so their files go by their times. */
static void add_other_repository(struct watched *watched, json_t *changes,
				 const struct disarmer *disarmer, const char *git_dir)
{
	AUTO_FREE char *hooks = path_same(git_dir, disarmer->project->repo.common_dir)
					? NULL
					: other_hooks_dir(git_dir);
	AUTO_JSON json_t *files = json_object();
	size_t first = watched->paths.len;
	const char *path;
	json_t *print;

	if (hooks)
		add(watched, "/", hooks);
	STRV_EACH(name, &watched->in_git_dirs)
		add(watched, git_dir, name);
	record_from(files, watched, first);
	json_object_foreach(files, path, print)
		if (disarm_is_recent(disarmer, path))
			json_object_set_new_nocheck(changes, path, json_string("was changed"));
}

void watched_report(struct watched *watched, const struct disarmer *disarmer,
		    json_t *other_git_dirs)
{
	AUTO_JSON json_t *after = json_object();
	AUTO_JSON json_t *changes = json_object();
	const char *path;
	json_t *print;

	record_from(after, watched, 0);
	json_object_foreach(after, path, print) {
		json_t *before = json_object_get(watched->before, path);

		if (!json_equal(before, print))
			json_object_set_new_nocheck(
				changes, path, json_string(before ? "was changed" : "was created"));
	}
	json_object_foreach(watched->before, path, print)
		if (!json_object_get(after, path) && !file_exists(path) &&
		    !path_below_any(path, &watched->plan->git_dirs))
			json_object_set_new_nocheck(changes, path, json_string("was removed"));
	STRV_EACH(dir, &watched->plan->git_dirs)
		add_other_repository(watched, changes, disarmer, dir);
	json_object_foreach(other_git_dirs, path, print)
		add_other_repository(watched, changes, disarmer, path);
	STRV_EACH(top, &watched->paths)
		report_below(watched, disarmer->report, top, changes);
}
