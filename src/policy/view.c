#include "policy/view.h"

#include <string.h>
#include <unistd.h>

#include "base/glob.h"
#include "base/os.h"
#include "base/program.h"
#include "base/text.h"

#define MAX_LINKS_SCANNED 64

static struct origin built_in(const char *rule)
{
	return (struct origin){ rule, "built-in", LAYER_PRESET };
}

static bool is_unseen(const struct plan *plan, const char *path)
{
	const struct path_rule *rule = paths_governing(plan, path);

	return rule->access == ACCESS_HIDDEN || rule->kind == PATH_SCRATCH;
}

void view_show_links(struct plan *plan, const struct strv *links, struct origin origin)
{
	STRV_EACH(link, links)
		if (is_unseen(plan, link))
			paths_set(plan, link, ACCESS_READ, origin);
}

/* Whether showing path would undo the very rule that keeps it unseen. */
static bool is_too_wide(const struct plan *plan, const char *path)
{
	return path_same(paths_governing(plan, path)->path, path) || path_below(plan->home, path) ||
	       path_below(path, "/dev") || path_below(path, "/proc");
}

/* What is hidden by name stays so; an agent installed below its own state directory shows. */
static void keep(struct plan *plan, const struct project *project, const char *path,
		 const char *why)
{
	AUTO_STRV struct strv links = { 0 };
	struct error ignored;

	if (*path != '/' || access(path, F_OK) < 0)
		return;
	AUTO_FREE char *real = path_resolve(path, &links, &ignored);
	STRV_EACH(link, &links)
		if (path_below_any(link, &project->untrusted))
			return;
	if (!real || path_below_any(real, &project->untrusted))
		return;
	/* An earlier run may have pointed a link at a secret, as in its real state. */
	STRV_EACH(link, &links)
		if (is_unseen(plan, real) && state_was_writable(&project->state, link))
			return;
	view_show_links(plan, &links, built_in(why));
	if (is_unseen(plan, real) && !is_too_wide(plan, real))
		paths_set(plan, real, ACCESS_READ, built_in(why));
}

/* Programs need what was installed with them: the prefix above bin/, or their node_modules. */
static void keep_installation(struct plan *plan, const struct project *project, const char *dir)
{
	const char *modules = strstr(dir, "/node_modules/");
	AUTO_FREE char *prefix =
		modules ? xstrndup(dir, (size_t)(modules - dir) + strlen("/node_modules"))
			: path_parent(dir);

	if ((modules || text_among(path_base(dir), "bin sbin shims libexec")) &&
	    !text_ends(prefix, "/.local"))
		keep(plan, project, prefix, "installed tools");
	keep(plan, project, dir, "installed tools");
}

static void keep_program(struct plan *plan, const struct project *project, const char *program)
{
	AUTO_FREE char *real = program_resolve_trusted(program, &project->untrusted);
	AUTO_FREE char *dir = real ? path_parent(real) : NULL;

	if (dir && is_unseen(plan, real))
		keep_installation(plan, project, dir);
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
		    paths_governing(plan, plan->home)->access == ACCESS_HIDDEN)
			dir_list(&programs, dir);
		keep_installation(plan, project, dir);
		STRV_EACH(program, &programs)
			if (lstat(program, &st) == 0 && S_ISLNK(st.st_mode))
				keep_program(plan, project, program);
	}
	if (command && command[0]) {
		AUTO_FREE char *program =
			strchr(command[0], '/')
				? path_join(plan->cwd, command[0])
				: program_find(command[0], &project->tool_env, &project->untrusted);

		if (program)
			keep_program(plan, project, program);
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

static void add_scratch(struct plan *plan)
{
	static const struct {
		const char *path;
		enum access access;
	} dirs[] = {
		{ "/tmp", ACCESS_WRITE },     { "/var/tmp", ACCESS_WRITE },
		{ "/dev/shm", ACCESS_WRITE }, { "/run", ACCESS_READ },
		{ "/dev", ACCESS_READ },
	};

	for (size_t i = 0; i < ARRAY_LEN(dirs); i++) {
		AUTO_FREE char *real = path_below(dirs[i].path, "/dev") ? xstrdup(dirs[i].path)
									: path_real(dirs[i].path);

		if (file_is_dir(real))
			paths_set(plan, real, dirs[i].access, built_in("private to the run"))
				->kind = PATH_SCRATCH;
	}
}

void view_add_base(struct plan *plan, const struct policy *policy)
{
	const struct setting *home = settings_last(&policy->settings, KEY_HOME);

	paths_set(plan, "/", ACCESS_READ, built_in("read-only outside the worktree"));
	if (plan->platform == PLATFORM_LINUX)
		add_scratch(plan);
	if (home && !strcmp(home->value, "hidden"))
		paths_set(plan, plan->home, ACCESS_HIDDEN,
			  (struct origin){ "home = hidden", home->source, home->layer });
	else if (strcmp(plan->home, "/") != 0 &&
		 (plan->platform == PLATFORM_MACOS || is_unseen(plan, plan->home)))
		paths_set(plan, plan->home, ACCESS_READ,
			  built_in("read-only outside the worktree"));
}

/* Were they writable, moving one would take a locked path away from the name that is watched. */
void view_seal_scratch(struct plan *plan)
{
	for (size_t i = 1; i < plan->rule_count; i++) {
		const struct path_rule *rule = &plan->rules[i],
				       *scratch = paths_enclosing(plan, rule);
		const char *slash = strchr(path_below(rule->path, scratch->path), '/');

		if (scratch->kind != PATH_SCRATCH || scratch->access != ACCESS_WRITE || !slash ||
		    rule->access == ACCESS_HIDDEN)
			continue;
		AUTO_FREE char *dir = xstrndup(rule->path, (size_t)(slash - rule->path));
		paths_set(plan, dir, ACCESS_READ, built_in("private to the run"))->kind =
			PATH_SCRATCH;
	}
}

void view_add_tools(struct plan *plan, const struct project *project, const struct policy *policy)
{
	keep(plan, project, env_value("HOME") ? env_value("HOME") : plan->home, "the home");
	keep_tools(plan, project);
	keep_git_files(plan, project);
	SETTINGS_EACH(setting, &policy->settings, KEY_KEEP) {
		AUTO_FREE char *path = project_path(project, setting->value);

		keep(plan, project, path, "installed tools");
	}
}

/* Dotfile managers link single files, so a hidden directory may hold only links to its secrets. */
static void hide_link_targets(struct plan *plan, const char *dir, struct origin origin)
{
	AUTO_DIR DIR *listing = opendir(dir);
	struct dirent *entry;
	struct stat st;

	for (int seen = 0; seen < MAX_LINKS_SCANNED && (entry = dir_next(listing)); seen++) {
		AUTO_FREE char *link = entry->d_type == DT_LNK || entry->d_type == DT_UNKNOWN
					       ? path_join(dir, entry->d_name)
					       : NULL;
		AUTO_FREE char *real = link ? path_real(link) : NULL;

		if (real && path_below(real, plan->home) && !path_below(real, dir) &&
		    stat(real, &st) == 0 && S_ISREG(st.st_mode) && !(st.st_mode & S_IXUSR) &&
		    !text_ends(real, ".md"))
			paths_set(plan, real, ACCESS_HIDDEN, origin);
	}
}

static void hide_one(struct plan *plan, const char *path, struct origin origin)
{
	AUTO_FREE char *real = path_real_below(path, plan->home);

	if (path_below(plan->home, real) || path_below(real, "/dev"))
		return;
	paths_set(plan, real, ACCESS_HIDDEN, origin);
	hide_link_targets(plan, real, origin);
}

/* ~/.config and its like are also hidden where the XDG variables have moved them. */
static void hide(struct plan *plan, const struct project *project, const struct setting *setting)
{
	static const char *const moved[][2] = {
		{ "~/.config/", "XDG_CONFIG_HOME" },
		{ "~/.local/share/", "XDG_DATA_HOME" },
		{ "~/.local/state/", "XDG_STATE_HOME" },
		{ "~/.cache/", "XDG_CACHE_HOME" },
	};
	AUTO_FREE char *path = project_path(project, setting->value);
	AUTO_FREE char *text = xasprintf("hide = %s", setting->value);
	struct origin origin = { text, setting->source, LAYER_PRESET };

	if (text_after(setting->value, "~/Library/") && plan->platform != PLATFORM_MACOS)
		return;
	hide_one(plan, path, origin);
	for (size_t i = 0; i < ARRAY_LEN(moved); i++) {
		const char *rest = text_after(setting->value, moved[i][0]);
		const char *base = rest ? env_value(moved[i][1]) : NULL;

		if (base && *base == '/') {
			mem_replace(&path, path_join(base, rest));
			hide_one(plan, path, origin);
		}
	}
}

void view_add_hides(struct plan *plan, const struct project *project, const struct policy *policy)
{
	SETTINGS_EACH(setting, &policy->settings, KEY_HIDE)
		if (setting->layer == LAYER_PRESET && !glob_has_magic(setting->value))
			hide(plan, project, setting);
	for (size_t i = 0; i < project->presets.len; i++)
		SETTINGS_EACH(setting, &project->presets.items[i].settings, KEY_REAL_STATE)
			hide(plan, project, setting);
}
