#include "run/disarm.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/os.h"
#include "base/path.h"
#include "base/text.h"
#include "policy/paths.h"
#include "repo/risk.h"
#include "repo/scopes.h"

/* Beyond this, an agent that makes such files in a loop would fill the user's disk with copies. */
#define MAX_SAVED 200
#define MAX_HOOK_DEPTH 4

void disarm_init(struct disarmer *disarmer, const struct project *project, const struct plan *plan,
		 struct report *report)
{
	*disarmer =
		(struct disarmer){ project, plan, report, os_file_clock_ns(), json_object(), 0 };
}

bool disarm_is_recent(const struct disarmer *disarmer, const char *path)
{
	struct stat st;

	return lstat(path, &st) == 0 && os_ctime_ns(&st) >= disarmer->since_ns;
}

/* With `new_dir`, the file may have been prepared by an earlier run, and put in place by this one.
 */
static bool is_suspect(const struct disarmer *disarmer, const char *path, bool new_dir)
{
	AUTO_FREE char *logs = path_parent(disarmer->report->journal->path);
	struct stat st;

	return lstat(path, &st) == 0 && (os_ctime_ns(&st) >= disarmer->since_ns ||
					 (new_dir && journal_covers(logs, os_ctime_ns(&st))));
}

static char *next_place(struct disarmer *disarmer, const char *path)
{
	return xasprintf("%s/aside/%s/%zu-%s", disarmer->project->state.dir, disarmer->plan->run_id,
			 ++disarmer->saved, path_base(path));
}

/* Keeps a copy, and says how to get it back. */
static char *save(struct disarmer *disarmer, const char *path)
{
	AUTO_FREE char *copy = next_place(disarmer, path);
	AUTO_FREE char *from = text_shell_word(copy);
	AUTO_FREE char *to = text_shell_word(path);
	AUTO_BUF struct buf text = { 0 };
	struct error ignored;
	struct stat st;
	ssize_t link_len = readlink(path, buf_reserve(&text, PATH_MAX), PATH_MAX);

	if (link_len > 0) {
		buf_resize(&text, (size_t)link_len);
		mem_replace(&from, text_shell_word(text.data));
		return xasprintf("to restore it: ln -s -- %s %s", from, to);
	}
	if (disarmer->saved > MAX_SAVED || lstat(path, &st) < 0 ||
	    file_read_exact(&text, path, GITCONFIG_MAX_BYTES, &ignored) < 0 ||
	    file_replace_exact(copy, &text, st.st_mode & 0700, &ignored) < 0)
		return xstrdup("no copy could be kept; see: projbox log");
	return xasprintf("to restore it once you have read it: cp %s %s", from, to);
}

void disarm_open_up(const char *dir)
{
	AUTO_FREE char *above = path_parent(dir);
	AUTO_CLOSE int fd =
		access(dir, R_OK | W_OK | X_OK) ? os_open_exact(above, O_RDONLY | O_DIRECTORY) : -1;

	if (fd >= 0 && fchmodat(fd, path_base(dir), 0700, AT_SYMLINK_NOFOLLOW) < 0)
		fd_close(&fd);
}

static void make_parent_writable(const char *path)
{
	AUTO_FREE char *dir = path_parent(path);

	disarm_open_up(dir);
}

static char *failure(const struct error *err)
{
	return xasprintf("THAT FAILED (%s); remove it before you run git there", err->text);
}

/* A directory is renamed. If the state is on another file system, it has to stay beside its place.
 */
static char *move_directory(struct disarmer *disarmer, const char *path)
{
	AUTO_FREE char *parent = path_parent(path);
	AUTO_CLOSE int dir = os_open_exact(parent, O_RDONLY | O_DIRECTORY);
	AUTO_FREE char *place = next_place(disarmer, path);
	AUTO_FREE char *above = path_parent(place);
	struct error err;

	if (dir_make_exact(above, &err) < 0 ||
	    renameat(dir, path_base(path), AT_FDCWD, place) < 0) {
		mem_replace(&place, xasprintf("%s.aside-%s", path, disarmer->plan->run_id));
		if (renameat(dir, path_base(path), dir, path_base(place)) < 0) {
			error_errno(&err, "cannot move it");
			return failure(&err);
		}
	}
	AUTO_FREE char *from = text_shell_word(place);
	AUTO_FREE char *to = text_shell_word(path);
	return xasprintf("to restore it once you have read it: mv %s %s", from, to);
}

char *disarm_move_aside(struct disarmer *disarmer, const char *path)
{
	struct error err;
	struct stat st;

	make_parent_writable(path);
	if (lstat(path, &st) == 0 && S_ISDIR(st.st_mode))
		return move_directory(disarmer, path);
	AUTO_FREE char *remedy = save(disarmer, path);
	return file_remove_exact(path, &err) < 0 ? failure(&err) : mem_take(&remedy);
}

/* core.worktree would have git outside check files out wherever it says. */
static bool is_risky(const struct disarmer *disarmer, const char *path,
		     const struct gitconfig_entry *entry)
{
	if (strcmp(entry->key, "core.worktree") != 0)
		return risk_runs_command(entry);
	AUTO_FREE char *dir = path_parent(path);
	AUTO_FREE char *joined = path_join(dir, entry->value);
	AUTO_FREE char *real = path_real(joined);
	return !path_below(real, disarmer->plan->root) &&
	       !path_below(real, disarmer->project->repo.common_dir);
}

struct sorted_config {
	struct gitconfig harmless;
	struct strv risky; /* keys */
	bool plain;
};

static void sorted_config_release(struct sorted_config *sorted)
{
	gitconfig_release(&sorted->harmless);
	strv_release(&sorted->risky);
}

/* With `learn`, the file is the user's, and what it holds is remembered as innocent. */
static int sort_config(struct disarmer *disarmer, const char *path, bool learn,
		       struct sorted_config *sorted)
{
	AUTO_GITCONFIG struct gitconfig config = { 0 };
	AUTO_BUF struct buf text = { 0 };
	struct error err;

	if (file_read_exact(&text, path, GITCONFIG_MAX_BYTES, &err) < 0 ||
	    gitconfig_parse(&config, &text, &err) < 0)
		return -1;
	sorted->plain = risk_text_is_plain(&text);
	GITCONFIG_EACH(entry, &config) {
		AUTO_FREE char *line =
			is_risky(disarmer, path, entry)
				? xasprintf("%s\n%s=%s", path, entry->key, entry->value)
				: NULL;

		if (line && learn)
			json_object_set_new_nocheck(disarmer->innocent, line, json_true());
		if (!line || json_object_get(disarmer->innocent, line))
			gitconfig_add(&sorted->harmless, entry->key, entry->value);
		else if (sorted->risky.len < 10)
			strv_add_new(&sorted->risky, entry->key);
	}
	return 0;
}

bool disarm_config_is_armed(struct disarmer *disarmer, const char *path)
{
	AUTO(sorted_config_release) struct sorted_config sorted = { 0 };

	if (!file_exists(path))
		return false;
	return sort_config(disarmer, path, false, &sorted) < 0 ? file_exists(path)
							       : sorted.risky.len || !sorted.plain;
}

void disarm_remove(struct disarmer *disarmer, const char *path, const char *what)
{
	AUTO_FREE char *remedy = disarm_move_aside(disarmer, path);
	const char *name = path_below(path, disarmer->plan->root);

	report_finding(disarmer->report, path, "moved aside %s, %s; %s", name ? name : path, what,
		       remedy);
}

static void disarm_config(struct disarmer *disarmer, const char *path, bool new_dir)
{
	AUTO(sorted_config_release) struct sorted_config sorted = { 0 };
	bool users = !is_suspect(disarmer, path, new_dir);
	AUTO_BUF struct buf text = { 0 };
	struct error err;

	if (!file_exists(path) || file_is_dir(path) ||
	    (users && json_object_get(disarmer->innocent, path)))
		return;
	if (sort_config(disarmer, path, users, &sorted) < 0 && !users) {
		if (file_exists(path))
			disarm_remove(disarmer, path, "a git config that cannot be checked");
		return;
	}
	if (users)
		json_object_set_new_nocheck(disarmer->innocent, path, json_true());
	if (users || (!sorted.risky.len && sorted.plain))
		return;
	make_parent_writable(path);
	gitconfig_format(&text, &sorted.harmless);
	AUTO_FREE char *remedy = save(disarmer, path);
	if (file_replace_exact(path, &text, 0644, &err) < 0)
		mem_replace(&remedy, failure(&err));

	AUTO_FREE char *names = strv_join(&sorted.risky, ", ");
	const char *name = path_below(path, disarmer->plan->root);
	report_finding(disarmer->report, path, "moved aside %s in %s, which could run commands; %s",
		       *names ? names : "unusual lines", name ? name : path, remedy);
}

/* Hook managers also run names that git does not, such as pre-commit.legacy and pre-commit.d/x. */
static void disarm_hooks(struct disarmer *disarmer, const char *path, bool new_dir, int depth)
{

	AUTO_STRV struct strv files = { 0 };
	struct stat st;

	if (text_ends(path, ".sample") || lstat(path, &st) < 0)
		return;
	if (!S_ISDIR(st.st_mode) || depth == MAX_HOOK_DEPTH) {
		AUTO_FREE char *real = path_real(path);

		if (is_suspect(disarmer, path, new_dir) ||
		    (path_below(real, disarmer->plan->root) && disarm_is_recent(disarmer, real)))
			disarm_remove(disarmer, path, "a git hook");
		return;
	}
	if (disarm_is_recent(disarmer, path))
		disarm_open_up(path);
	dir_list(&files, path);
	STRV_EACH(file, &files)
		disarm_hooks(disarmer, file, new_dir, depth + 1);
}

/* Includes that survive in a config are the user's, but the files that they name are writable. */
static void disarm_includes(struct disarmer *disarmer, const char *config)
{
	AUTO_STRV struct strv files = { 0 };

	scopes_list_includes(&files, config, disarmer->plan->home);
	STRV_EACH(file, &files) {
		AUTO_FREE char *real = path_real(file);

		if (paths_is_writable(disarmer->plan, real))
			disarm_config(disarmer, real, false);
	}
}

void disarm_git_dir(struct disarmer *disarmer, const char *dir, bool is_new)
{
	static const char *const configs[] = { "config", "config.worktree" };
	AUTO_FREE char *hooks = path_join(dir, "hooks");

	for (size_t i = 0; i < ARRAY_LEN(configs); i++) {
		AUTO_FREE char *path = path_join(dir, configs[i]);

		disarm_config(disarmer, path, is_new);
		disarm_includes(disarmer, path);
	}
	disarm_hooks(disarmer, hooks, is_new, 0);
}
