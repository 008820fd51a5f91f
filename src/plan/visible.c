#include "plan/visible.h"

#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/json.h"
#include "base/os.h"
#include "base/path.h"
#include "base/program.h"
#include "base/text.h"
#include "plan/hidden.h"

#define MAX_NAMED 64
#define PROGRAM_DIRS "bin sbin shims libexec"

static bool is_unseen(const struct plan *plan, const char *path)
{
	const struct path_rule *rule = path_rules_governing(plan, path);

	return rule->access == ACCESS_HIDDEN || rule->kind == PATH_SCRATCH;
}

void visible_show_links(struct plan *plan, const struct strv *links, struct origin origin)
{
	STRV_EACH(link, links)
		if (is_unseen(plan, link))
			path_rules_set(plan, link, ACCESS_READ, origin);
}

/* Whether showing path would undo the very rule that keeps it unseen. */
static bool is_too_wide(const struct plan *plan, const char *path)
{
	return path_same(path_rules_governing(plan, path)->path, path) ||
	       path_below(plan->home, path) || path_below(path, "/dev") ||
	       path_below(path, "/proc");
}

/*
 * Makes a trusted path readable inside a hidden or private directory. A path that a rule hides by
 * its own name stays hidden.
 */
static void keep(struct plan *plan, const struct project *project, const char *path,
		 const char *why)
{
	AUTO_STRV struct strv links = { 0 };

	if (*path != '/' || access(path, F_OK) < 0)
		return;
	AUTO_FREE char *real = path_resolve(path, &links, IGNORE_ERROR);
	/* An earlier run may have pointed a link at a secret, as in its real state. */
	if (!real || path_below_any(real, &project->writable.roots) ||
	    !path_steps_are_trusted(&links, &project->writable.roots,
				    is_unseen(plan, real) ? &project->state : NULL))
		return;
	visible_show_links(plan, &links, ORIGIN_BUILT_IN(why));
	if (is_unseen(plan, real) && !is_too_wide(plan, real))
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

	if (!is_unseen(plan, real) || is_too_wide(plan, real) || text_ends(prefix, "/.local"))
		return;
	for (size_t i = 0; i < ARRAY_LEN(marks); i++) {
		if (file_exists_in(prefix, marks[i]))
			keep(plan, project, prefix, "installed tools");
	}
	dir_list(&entries, prefix);
	STRV_EACH(entry, &entries)
		if (text_among(path_base(entry), parts))
			keep(plan, project, entry, "installed tools");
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
		keep(plan, project, above, "installed tools");
	else
		keep_prefix(plan, project, above);
	return true;
}

/*
 * Shows a program with its installation. For an agent in its own state directory, that is the
 * directory of the program.
 */
static void keep_program(struct plan *plan, const struct project *project, const char *program,
			 bool is_agent)
{
	AUTO_FREE char *real = program_resolve_trusted(program, &project->writable.roots);
	AUTO_FREE char *dir = real ? path_parent(real) : NULL;

	if (dir && is_unseen(plan, real) &&
	    (keep_installation(plan, project, dir) ||
	     (is_agent && path_rules_governing(plan, real)->restriction == RESTRICTION_HIDE)))
		keep(plan, project, dir, "installed tools");
	keep(plan, project, program, "installed tools");
}

static void keep_tools(struct plan *plan, const struct project *project)
{
	char *const *command = project->options->command;
	AUTO_STRV struct strv dirs = { 0 };

	strv_split(&dirs, env_get(&project->tool_env, "PATH"), ":");
	STRV_EACH(dir, &dirs) {
		AUTO_STRV struct strv programs = { 0 };
		struct stat st;

		/* ~/.local/bin and its like hold links to programs that are installed elsewhere. */
		if (path_below(dir, plan->home) &&
		    path_rules_governing(plan, plan->home)->access == ACCESS_HIDDEN)
			dir_list(&programs, dir);
		if (*dir == '/')
			keep_installation(plan, project, dir);
		keep(plan, project, dir, "installed tools");
		STRV_EACH(program, &programs)
			if (lstat(program, &st) == 0 && S_ISLNK(st.st_mode))
				keep_program(plan, project, program, false);
	}
	if (command && command[0]) {
		AUTO_FREE char *program = strchr(command[0], '/')
						  ? path_join(plan->cwd, command[0])
						  : program_find(command[0], &project->tool_env,
								 &project->writable.roots);

		if (program)
			keep_program(plan, project, program, project->agent != NULL);
	}
	AUTO_FREE char *self = os_own_executable();
	if (self)
		keep(plan, project, self, "projbox itself");
}

static void keep_git_files(struct plan *plan, const struct project *project)
{
	const struct repo *repo = &project->repo;

	STRV_EACH(file, &repo->config_files)
		keep(plan, project, file, "git configuration");
	GITCONFIG_EACH(entry, &repo->config) {
		if (entry->local ||
		    !text_among(entry->key, "core.excludesfile core.attributesfile core.hookspath "
					    "commit.template init.templatedir"))
			continue;
		AUTO_FREE char *path = path_expand(entry->value, repo->home, repo->root);
		keep(plan, project, path, "git configuration");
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

void visible_add_base(struct plan *plan, const struct policy *policy)
{
	const struct setting *home = settings_last(&policy->settings, KEY_HOME);

	path_rules_set(plan, "/", ACCESS_READ, ORIGIN_BUILT_IN("read-only outside the worktree"));
	if (plan->platform == PLATFORM_LINUX)
		add_scratch(plan);
	if (home && !strcmp(home->value, "hidden"))
		path_rules_set(plan, plan->home, ACCESS_HIDDEN,
			       (struct origin){ "home = hidden", home->source, home->layer,
						RESTRICTION_HOME });
	else if (strcmp(plan->home, "/") != 0 &&
		 (plan->platform == PLATFORM_MACOS || is_unseen(plan, plan->home)))
		path_rules_set(plan, plan->home, ACCESS_READ,
			       ORIGIN_BUILT_IN("read-only outside the worktree"));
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
		if (scratch->kind != PATH_SCRATCH || scratch->access != ACCESS_WRITE || !slash)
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
	keep(plan, project, env_value("HOME") ? env_value("HOME") : plan->home, "the home");
	keep_logical_cwd(plan, project);
	keep_tools(plan, project);
	keep_git_files(plan, project);
	SETTINGS_EACH(setting, &policy->settings, KEY_KEEP) {
		AUTO_FREE char *path = project_path(project, setting->value);
		AUTO_FREE char *moved = relocations_find(&project->presets.moves, setting->value);

		keep(plan, project, path, "installed tools");
		if (moved)
			keep(plan, project, moved, "installed tools");
	}
}

/* Only commands count: a permission rule may name a file just to forbid it. */
static void add_commands(struct buf *commands, json_t *value)
{
	JSON_EACH(member, value)
		add_commands(commands, member);
	JSON_MEMBERS_EACH(name, member, value) {
		if (json_is_string(member) && !strcmp(name, "command"))
			buf_addf(commands, "%s\n", json_string_value(member));
		add_commands(commands, member);
	}
}

static void add_words(struct strv *paths, const struct project *project, const char *text,
		      const char *dir, bool imports)
{
	AUTO_FREE char *braced =
		text_fill(text, "\"", "", "$HOME/", "${HOME}/", "$HOME\"/", "${HOME}/", NULL);
	AUTO_STRV struct strv words = { 0 };

	strv_split(&words, braced, " \t\r\n'`;&|<>()=");
	STRV_EACH(word, &words) {
		const char *name = imports ? text_after(word, "@") : word;

		if (!name || !*name || !strchr("~/$", *name) || paths->len >= MAX_NAMED)
			continue;
		AUTO_FREE char *spelt = project_path(project, name);
		AUTO_FREE char *path = path_clean(spelt);
		if (path_below(path, dir) && file_exists(path) && !file_is_dir(path))
			strv_add_new(paths, path);
	}
}

/* Appends the files in the agent's real state that the settings of its `keep_named` lines name. */
static void find_named(struct strv *paths, const struct project *project)
{
	SETTINGS_EACH(setting, &project->agent->settings, KEY_KEEP_NAMED) {
		AUTO_FREE char *spelt = project_locate(project, setting->value);
		AUTO_FREE char *file = path_clean(spelt);
		AUTO_FREE char *dir = path_parent(file);
		AUTO_FREE char *mention = xasprintf("/%s/", path_base(dir));
		AUTO_BUF struct buf text = { 0 };
		AUTO_BUF struct buf commands = { 0 };

		if (file_read(&text, file, MIB, IGNORE_ERROR) < 0 ||
		    !strstr(buf_str(&text), mention))
			continue;
		bool imports = text_ends(file, ".md");
		AUTO_JSON json_t *json = imports ? NULL : json_loads(buf_str(&text), 0, NULL);
		add_commands(&commands, json);
		add_words(paths, project, buf_str(imports ? &text : &commands), dir, imports);
	}
}

/* Whether the agent's login is at a path, or directly in it. */
static bool holds_login(const struct project *project, const char *path)
{
	AUTO_FREE char *real = path_real(path);

	SETTINGS_EACH(login, &project->agent->settings, KEY_LOGIN) {
		if (!strcmp(path_base(real), path_base(login->value)) ||
		    file_exists_in(real, path_base(login->value)))
			return true;
	}
	return false;
}

static bool is_reachable(const struct plan *plan, const char *path)
{
	AUTO_STRV struct strv steps = { 0 };
	char *real = path_resolve(path, &steps, IGNORE_ERROR);

	if (!real)
		return false;
	strv_take(&steps, real);
	STRV_EACH(step, &steps)
		if (is_unseen(plan, step))
			return false;
	return true;
}

/* A script comes with its directory. Data that a command names, such as history, stays hidden. */
static void keep_named(struct plan *plan, const struct project *project, const char *path)
{
	static const char why[] = "named in the agent's settings";
	const char *dot = strrchr(path, '.');
	bool script = access(path, X_OK) == 0 ||
		      (dot && text_among(dot + 1, "sh bash zsh py js mjs cjs ts rb pl jq"));
	AUTO_FREE char *dir = path_parent(path);

	if (holds_login(project, path) || !(script || text_ends(path, ".md")))
		return;
	if (script && !holds_login(project, dir))
		keep(plan, project, dir, why);
	keep(plan, project, path, why);
}

void visible_add_named(struct plan *plan, const struct project *project)
{
	AUTO_STRV struct strv paths = { 0 };

	find_named(&paths, project);
	STRV_EACH(path, &paths) {
		keep_named(plan, project, path);
		if (!is_reachable(plan, path))
			hidden_warn(plan, path,
				    "so what names it in the agent's settings may fail");
	}
}
