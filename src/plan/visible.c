#include "plan/visible.h"

#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/os.h"
#include "base/path.h"
#include "base/program.h"
#include "base/text.h"

#define PROGRAM_DIRS "bin sbin shims libexec"

bool visible_is_unseen(const struct plan *plan, const char *path)
{
	const struct path_rule *rule = path_rules_governing(plan, path);

	return rule->access == ACCESS_HIDDEN || rule->kind == PATH_SCRATCH;
}

void visible_show_links(struct plan *plan, const struct strv *links, struct origin origin)
{
	STRV_EACH(link, links)
		if (visible_is_unseen(plan, link))
			path_rules_set(plan, link, ACCESS_READ, origin);
}

bool visible_is_too_wide(const struct plan *plan, const char *path)
{
	return path_same(path_rules_governing(plan, path)->path, path) ||
	       path_below(plan->home, path) || path_below(path, "/dev") ||
	       path_below(path, "/proc") || file_exists_in(path, ".ssh");
}

bool visible_is_own_dir(const struct plan *plan, const char *path)
{
	struct stat st;

	return !path_below(plan->home, path) && lstat(path, &st) == 0 && S_ISDIR(st.st_mode) &&
	       st.st_uid == geteuid();
}

void visible_keep(struct plan *plan, const struct project *project, const char *path,
		  const char *why)
{
	AUTO_STRV struct strv links = { 0 };

	if (*path != '/' || access(path, F_OK) < 0)
		return;
	AUTO_FREE char *real = path_resolve(path, &links, IGNORE_ERROR);
	/* An earlier run may have pointed a link at a secret, as in its real state. */
	bool is_due = real && visible_is_unseen(plan, real) &&
		      !path_below_any(real, &project->writable.roots);
	if (!real || !path_steps_are_trusted(&links, &project->writable.roots,
					     is_due ? &project->state : NULL))
		return;
	visible_show_links(plan, &links, ORIGIN_BUILT_IN(why));
	if (is_due && !visible_is_too_wide(plan, real))
		path_rules_set(plan, real, ACCESS_READ, ORIGIN_BUILT_IN(why));
}

/* A prefix such as ~/work may hold anything, so only what an installation has is shown. */
static void keep_prefix(struct plan *plan, const struct project *project, const char *prefix)
{
	/* Go, Java, Maven, Flutter, conda and Homebrew have layouts of their own. */
	static const char *const marks[] = { "pkg/tool",    "lib/jvm.cfg", "bin/m2.conf",
					     "bin/flutter", "conda-meta",  "Cellar" };
	static const char parts[] = PROGRAM_DIRS " lib lib32 lib64 share include etc versions "
						 "version installs plugins pyvenv.cfg node_modules";
	AUTO_FREE char *real = path_real(prefix);
	AUTO_STRV struct strv entries = { 0 };

	if (!visible_is_unseen(plan, real) || visible_is_too_wide(plan, real) ||
	    text_ends(prefix, "/.local"))
		return;
	for (size_t i = 0; i < ARRAY_LEN(marks); i++) {
		if (file_exists_in(prefix, marks[i]))
			visible_keep(plan, project, prefix, "installed tools");
	}
	dir_list(&entries, prefix);
	STRV_EACH(entry, &entries)
		if (text_among(path_base(entry), parts))
			visible_keep(plan, project, entry, "installed tools");
}

/* Programs need what was installed with them. False if dir is no part of an installation. */
static bool keep_installation(struct plan *plan, const struct project *project, const char *dir)
{
	const char *modules = strstr(dir, "/node_modules/");

	if (!modules && !text_among(path_base(dir), PROGRAM_DIRS))
		return false;
	AUTO_FREE char *above =
		modules ? xstrndup(dir, (size_t)(modules - dir) + strlen("/node_modules"))
			: path_parent(dir);
	if (modules)
		visible_keep(plan, project, above, "installed tools");
	else
		keep_prefix(plan, project, above);
	return true;
}

void visible_keep_program(struct plan *plan, const struct project *project, const char *program,
			  bool is_agent)
{
	AUTO_FREE char *real = program_resolve_trusted(program, &project->writable.roots);
	AUTO_FREE char *dir = real ? path_parent(real) : NULL;

	if (dir && visible_is_unseen(plan, real) &&
	    (keep_installation(plan, project, dir) ||
	     (is_agent && path_rules_governing(plan, real)->restriction == RESTRICTION_HIDE)))
		visible_keep(plan, project, dir, "installed tools");
	visible_keep(plan, project, program, "installed tools");
}

/* ~/.local/bin and its like hold links to programs that are installed elsewhere. */
static void keep_linked_programs(struct plan *plan, const struct project *project, const char *dir)
{
	AUTO_DIR DIR *listing = opendir(dir);

	for (struct dirent *entry; (entry = dir_next(listing));) {
		char to[PATH_MAX];
		ssize_t len = entry->d_type == DT_REG ? -1
						      : readlinkat(dirfd(listing), entry->d_name,
								   to, sizeof(to) - 1);

		if (len < 0)
			continue;
		to[len] = '\0';
		AUTO_FREE char *joined = path_join(dir, to), *target = path_clean(joined);
		AUTO_FREE char *program = path_join(dir, entry->d_name);
		if (visible_is_unseen(plan, target))
			visible_keep_program(plan, project, program, false);
	}
}

static void keep_tools(struct plan *plan, const struct project *project)
{
	char *const *command = project->options->command;
	AUTO_STRV struct strv dirs = { 0 };

	strv_split(&dirs, env_get(&project->tool_env, "PATH"), ":");
	STRV_EACH(dir, &dirs) {
		if (*dir != '/')
			continue;
		keep_installation(plan, project, dir);
		visible_keep(plan, project, dir, "installed tools");
		if (path_below(dir, plan->home) || !strcmp(dir, "/usr/local/bin"))
			keep_linked_programs(plan, project, dir);
	}
	if (command && command[0]) {
		AUTO_FREE char *program = strchr(command[0], '/')
						  ? path_join(plan->cwd, command[0])
						  : program_find(command[0], &project->tool_env,
								 &project->writable.roots);

		if (program)
			visible_keep_program(plan, project, program, project->agent != NULL);
	}
	AUTO_FREE char *self = os_own_executable();
	if (self)
		visible_keep(plan, project, self, "projbox itself");
}

static void keep_git_files(struct plan *plan, const struct project *project)
{
	const struct repo *repo = &project->repo;

	STRV_EACH(file, &repo->config_files)
		visible_keep(plan, project, file, "git configuration");
	GITCONFIG_EACH(entry, &repo->config) {
		if (entry->local ||
		    !text_among(entry->key, "core.excludesfile core.attributesfile core.hookspath "
					    "commit.template init.templatedir"))
			continue;
		AUTO_FREE char *path = path_expand(entry->value, repo->home, repo->root);
		visible_keep(plan, project, path, "git configuration");
	}
}

static void make_scratch(struct plan *plan, const char *dir, enum access access)
{
	path_rules_set(plan, dir, access, ORIGIN_BUILT_IN("private to the run"))->kind =
		PATH_SCRATCH;
}

static void add_scratch(struct plan *plan)
{
	static const char *const dirs[] = { "/tmp", "/var/tmp", "/dev/shm", "/run", "/dev" };

	for (size_t i = 0; i < ARRAY_LEN(dirs); i++) {
		AUTO_FREE char *real =
			path_below(dirs[i], "/dev") ? xstrdup(dirs[i]) : path_real(dirs[i]);

		if (file_is_dir(real))
			make_scratch(plan, real,
				     text_among(dirs[i], "/run /dev") ? ACCESS_READ : ACCESS_WRITE);
	}
	mem_replace(&plan->runtime_dir, xasprintf("/run/user/%u", (unsigned)geteuid()));
	make_scratch(plan, plan->runtime_dir, ACCESS_WRITE);
}

void visible_hide_as_home(struct plan *plan, const struct policy *policy, const char *dir)
{
	const struct setting *line = settings_last(&policy->settings, KEY_HOME);

	if (settings_is(&policy->settings, KEY_HOME, "hidden") && strcmp(dir, "/") != 0)
		path_rules_set(plan, dir, ACCESS_HIDDEN,
			       (struct origin){ "home = hidden", line ? line->source : "default",
						line ? line->layer : LAYER_PRESET,
						RESTRICTION_HOME });
}

void visible_add_base(struct plan *plan, const struct policy *policy)
{
	AUTO_STRV struct strv dirs = { 0 };

	path_rules_set(plan, "/", ACCESS_READ, ORIGIN_BUILT_IN("read-only outside the worktree"));
	if (plan->platform == PLATFORM_LINUX)
		add_scratch(plan);
	if (strcmp(plan->home, "/") != 0 &&
	    (plan->platform == PLATFORM_MACOS || visible_is_unseen(plan, plan->home)))
		path_rules_set(plan, plan->home, ACCESS_READ,
			       ORIGIN_BUILT_IN("read-only outside the worktree"));
	strv_split(&dirs, USERS_DATA, " ");
	STRV_EACH(dir, &dirs) {
		AUTO_FREE char *real = file_is_dir(dir) ? path_real(dir) : NULL;

		if (real && !visible_is_unseen(plan, real))
			visible_hide_as_home(plan, policy, real);
	}
	visible_hide_as_home(plan, policy, plan->home);
}

/* If these were writable, the agent could rename one, and so move a locked path from its watch. */
void visible_seal_scratch(struct plan *plan)
{
	for (size_t i = 1; i < plan->rule_count; i++) {
		const struct path_rule *rule = &plan->rules[i];

		if (rule->access == ACCESS_HIDDEN)
			continue;
		const struct path_rule *scratch = path_rules_enclosing(plan, rule);
		const char *slash = strchr(path_below(rule->path, scratch->path), '/');
		if (scratch->kind != PATH_SCRATCH || scratch->access != ACCESS_WRITE || !slash ||
		    file_is_link(rule->path))
			continue;
		AUTO_FREE char *dir = xstrndup(rule->path, (size_t)(slash - rule->path));
		make_scratch(plan, dir, ACCESS_READ);
	}
}

/* The shell's name for the working directory may lead through links in a hidden home. */
static void keep_logical_cwd(struct plan *plan, const struct project *project)
{
	const char *logical = env_value("PWD");
	AUTO_STRV struct strv links = { 0 };

	if (!logical || *logical != '/' || !strcmp(logical, plan->cwd))
		return;
	AUTO_FREE char *real = path_resolve(logical, &links, IGNORE_ERROR);
	for (size_t i = links.len; i-- > 0;)
		if (path_below_any(links.items[i], &project->writable.roots))
			strv_remove(&links, i);
	if (real && path_same(real, plan->cwd))
		visible_show_links(plan, &links, ORIGIN_BUILT_IN("the working directory"));
}

void visible_add_tools(struct plan *plan, const struct project *project,
		       const struct policy *policy)
{
	visible_keep(plan, project, env_value("HOME") ? env_value("HOME") : plan->home, "the home");
	keep_logical_cwd(plan, project);
	keep_tools(plan, project);
	keep_git_files(plan, project);
	SETTINGS_EACH(setting, &policy->settings, KEY_KEEP) {
		AUTO_FREE char *path = project_path(project, setting->value);
		AUTO_FREE char *moved = relocations_find(&project->presets.moves, setting->value);

		visible_keep(plan, project, path, "installed tools");
		if (moved)
			visible_keep(plan, project, moved, "installed tools");
	}
	SETTINGS_EACH(setting, &policy->settings, KEY_KEEP_ENV) {
		AUTO_STRV struct strv paths = { 0 };

		strv_split(&paths, env_value(setting->value) ? env_value(setting->value) : "", ":");
		STRV_EACH(path, &paths)
			visible_keep(plan, project, path, "installed tools");
	}
}
