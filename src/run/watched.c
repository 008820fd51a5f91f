#include "run/watched.h"

#include <inttypes.h>
#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "policy/paths.h"
#include "repo/hooks.h"

/* For each watched path. Past the first limit files are told by their times, not their content. */
#define MAX_FILES_READ 200
#define MAX_FILES 5000
#define MAX_BYTES_READ (256 * KIB)
#define MAX_DEPTH 12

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

static void record(json_t *files, const struct plan *plan, const char *path, int depth,
		   size_t *seen)
{
	AUTO_STRV struct strv entries = { 0 };

	if (!file_exists(path) || ++*seen > MAX_FILES)
		return;
	AUTO_FREE char *real = path_real(path);
	if (file_is_dir(path) && depth < MAX_DEPTH &&
	    paths_governing(plan, real)->access == ACCESS_WRITE) {
		dir_list(&entries, path);
		STRV_EACH(entry, &entries)
			record(files, plan, entry, depth + 1, seen);
		return;
	}
	AUTO_FREE char *print = fingerprint(path, real, *seen);
	json_object_set_new_nocheck(files, path, json_string_nocheck(print));
}

static json_t *record_all(const struct watched *watched)
{
	json_t *files = json_object();

	STRV_EACH(path, &watched->paths) {
		size_t seen = 0;

		record(files, watched->plan, path, 0, &seen);
	}
	return files;
}

static void add(struct watched *watched, const char *dir, const char *name)
{
	AUTO_FREE char *joined = path_join(dir, name);
	AUTO_FREE char *path = path_clean(joined);
	const struct path_rule *rule = paths_governing(watched->plan, path);

	if (rule->access == ACCESS_WRITE && rule->kind != PATH_SCRATCH)
		strv_add_new(&watched->paths, path);
}

/* Agents read their settings from where they are started, as well as from the root. */
static void add_setting(struct watched *watched, const struct project *project, const char *value)
{
	const char *in_git_dir = text_after(value, ".git/");
	AUTO_FREE char *path = project_path(project, value);

	if (in_git_dir) {
		add(watched, project->repo.common_dir, in_git_dir);
		add(watched, project->repo.git_dir, in_git_dir);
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
	watched->before = record_all(watched);
}

static void report_change(const struct watched *watched, struct report *report, const char *path,
			  const char *how)
{
	const char *name = path_below(path, watched->plan->root);
	AUTO_FREE char *word = text_shell_word(
		path_same(watched->plan->cwd, watched->plan->root) && name && *name != '-' ? name
											   : path);

	if (file_exists(path))
		report_finding(
			report, path,
			"%s was %s, and can run code outside the sandbox; read it first: less %s",
			name ? name : path, how, word);
	else
		report_finding(report, path,
			       "%s, a watched file, was removed; if git tracks it: git restore %s",
			       name ? name : path, word);
}

void watched_report(const struct watched *watched, struct report *report)
{
	AUTO_JSON json_t *after = record_all(watched);
	const char *path;
	json_t *print;

	json_object_foreach(after, path, print) {
		json_t *before = json_object_get(watched->before, path);

		if (!json_equal(before, print))
			report_change(watched, report, path, before ? "changed" : "created");
	}
	json_object_foreach(watched->before, path, print)
		if (!json_object_get(after, path) && !file_exists(path) &&
		    !path_below_any(path, &watched->plan->git_dirs))
			report_change(watched, report, path, "removed");
}
