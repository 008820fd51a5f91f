#include "agent/shims.h"

#include <string.h>
#include <unistd.h>

#include "base/embedded.h"
#include "base/os.h"
#include "base/path.h"
#include "base/program.h"
#include "base/text.h"
#include "monitor/lend/lend.h"
#include "monitor/monitor.h"
#include "plan/macos.h"
#include "policy/clone.h"

/* These write the config, or must see all of it, and run no command of the user's but hooks. */
#define CONFIG_COMMANDS "config remote branch checkout switch push pull fetch ls-remote submodule"
/* These run other git commands to do so, as do aliases that start a shell. */
#define DELEGATING_COMMANDS "worktree !"
/* And these may run git in a submodule. */
#define RECURSING_COMMANDS "submodule push pull fetch"

void shims_quote_setting(struct buf *text, const struct gitconfig_entry *entry)
{
	AUTO_FREE char *pair = xasprintf("%s=%s", entry->key, entry->value);
	AUTO_FREE char *quoted = text_replace(pair, "'", "'\\''");

	buf_addf(text, "'%s'", quoted);
}

char *shims_git_pattern(const char *path)
{
	return text_fill(path, "\\", "\\\\", "*", "\\*", "?", "\\?", "[", "\\[", " ", "\\ ", "\n",
			 "?", NULL);
}

static void assign(struct buf *script, const char *name, const char *value)
{
	AUTO_FREE char *word = text_shell_word(value);

	buf_addf(script, "%s=%s\n", name, word);
}

/* The lines of `settings` take the place of the template's "#@settings". */
static int write_script(const char *dir, const char *name, const char *template,
			const struct buf *settings, struct error *err)
{
	AUTO_FREE char *path = path_join(dir, name);
	AUTO_FREE char *filled =
		text_replace(embedded_text(template), "#@settings\n", buf_str(settings));

	return file_replace_exact(path, BUF_OF(filled), 0700, err);
}

void shims_include_for(struct gitconfig *config, const char *git_dir, const char *below,
		       const char *file)
{
	AUTO_FREE char *pattern = shims_git_pattern(git_dir);
	AUTO_FREE char *itself = xasprintf("includeif.gitdir/i:%s.path", pattern);
	AUTO_FREE char *within = xasprintf("includeif.gitdir/i:%s%s.path", pattern, below);

	gitconfig_add(config, itself, file);
	gitconfig_add(config, within, file);
}

static void list_commands(struct buf *settings, const char *name, const char *commands,
			  const struct repo *repo)
{
	AUTO_BUF struct buf words = { 0 };

	buf_adds(&words, commands);
	GITCONFIG_EACH(entry, &repo->config) {
		const char *alias = text_after(entry->key, "alias.");
		size_t len = *entry->value == '!' ? 1 : strcspn(entry->value, " \t");
		AUTO_FREE char *command = xstrndup(entry->value, len);

		if (alias && text_among(command, commands))
			buf_addf(&words, " %s", alias);
	}
	assign(settings, name, words.data);
}

static int add_git(struct gitconfig *git, const struct repo *repo, const struct plan *plan,
		   const struct strv *env, const char *bin, struct error *err)
{
	AUTO_FREE char *path = path_join(plan->shared_dir, "git/include");
	/* A search from the shim could find a test's wrapper, which calls the shim again. */
	AUTO_FREE char *real = program_find("git", env, &(struct strv){ 0 });
	AUTO_GITCONFIG struct gitconfig included = { 0 };
	AUTO_BUF struct buf settings = { 0 }, item = { 0 }, text = { 0 };
	size_t copy_count = 0;

	/* A git that bypasses the shim cannot write the config, so avoid recording an upstream. */
	gitconfig_add(&included, "push.default", "current");
	gitconfig_add(&included, "branch.autosetupmerge", "false");
	gitconfig_add(git, "include.path", path);
	shims_quote_setting(&item, &git->entries[git->len - 1]);
	assign(&settings, "include", item.data);
	assign(&settings, "git", real ? real : "git");
	assign(&settings, "bin", bin);
	assign(&settings, "temp", plan->temp_dir);
	list_commands(&settings, "commands", CONFIG_COMMANDS, repo);
	buf_adds(&settings, "find_copy() {\ncase $1 in\n");
	for (size_t i = 0; i < plan->rule_count; i++) {
		const struct path_rule *rule = &plan->rules[i];

		if (rule->kind != PATH_CONFIG)
			continue;
		AUTO_FREE char *git_dir = path_parent(rule->path);
		AUTO_FREE char *word = text_shell_word(git_dir);
		AUTO_FREE char *additions = macos_config_additions(plan, rule->copy);
		AUTO_FREE char *seen = xasprintf("%s" MACOS_SEEN, additions);
		shims_include_for(&included, git_dir, "/worktrees/", additions);
		copy_count++;
		buf_addf(&settings, "%s)\n", word);
		assign(&settings, "copy", rule->copy);
		assign(&settings, "seen", seen);
		buf_adds(&settings, ";;\n");
	}
	buf_adds(&settings, "*) false ;;\nesac\n}\n");
	list_commands(&settings, "delegating",
		      copy_count > 1 ? DELEGATING_COMMANDS " " RECURSING_COMMANDS
				     : DELEGATING_COMMANDS,
		      repo);
	gitconfig_format(&text, &included);
	if (file_replace_exact(path, &text, 0600, err) < 0 ||
	    write_script(bin, "git-submodule", "templates/shims/git-submodule.sh",
			 &(struct buf){ 0 }, err) < 0)
		return -1;
	return write_script(bin, "git", "templates/shims/git.sh", &settings, err);
}

static int add_process_tools(const char *bin, struct error *err)
{
	static const char *const names[] = { "ps", "pgrep", "pkill" };
	AUTO_FREE char *self = os_own_executable();
	AUTO_BUF struct buf settings = { 0 };

	assign(&settings, "projbox", self ? self : "projbox");
	for (size_t i = 0; i < ARRAY_LEN(names); i++)
		if (write_script(bin, names[i],
				 i ? "templates/shims/pgrep.sh" : "templates/shims/ps.sh",
				 &settings, err) < 0)
			return -1;
	return 0;
}

/* A login shell, as Codex starts for each command, puts the system's directories first in PATH. */
static int add_startup_files(struct strv *env, const struct plan *plan, const char *bin,
			     struct error *err)
{
	static const char *const zsh_files[] = { ".zshenv", ".zprofile", ".zshrc", ".zlogin" };
	AUTO_FREE char *dir = path_join(plan->shared_dir, "login");
	AUTO_FREE char *bash_file = path_join(dir, "bash");
	AUTO_FREE char *users_dir = xstrdup(env_get(env, "ZDOTDIR"));
	AUTO_BUF struct buf settings = { 0 };

	assign(&settings, "_projbox_bin", bin);
	assign(&settings, "_projbox_users",
	       env_get(env, "BASH_ENV") ? env_get(env, "BASH_ENV") : "");
	env_set(env, "BASH_ENV", bash_file);
	if (write_script(dir, "bash", "templates/shims/login.bash", &settings, err) < 0)
		return -1;
	env_set(env, "PROJBOX_ZDOTDIR", users_dir);
	env_set(env, "ZDOTDIR", dir);
	for (size_t i = 0; i < ARRAY_LEN(zsh_files); i++) {
		buf_resize(&settings, 0);
		assign(&settings, "_projbox_bin", bin);
		assign(&settings, "_projbox_dir", dir);
		assign(&settings, "_projbox_file", zsh_files[i]);
		if (write_script(dir, zsh_files[i], "templates/shims/login.zsh", &settings, err) <
		    0)
			return -1;
	}
	return 0;
}

int shims_add_own(const char *bin, const char *name, const char *option, struct error *err)
{
	AUTO_FREE char *self = os_own_executable();
	AUTO_FREE char *word = text_shell_word(self ? self : "projbox");
	AUTO_FREE char *path = path_join(bin, name);
	AUTO_BUF struct buf script = { 0 };

	buf_addf(&script, "#!/bin/sh\nexec %s %s \"$@\"\n", word, option);
	return file_replace_exact(path, &script, 0700, err);
}

static int add_browser(struct strv *env, const struct project *project, const char *bin,
		       struct error *err)
{
	const char *name = os_is_macos ? "open" : "xdg-open";
	AUTO_FREE char *shim = path_join(bin, name);

	env_set(env, "BROWSER", shim);
	if (project->agent && (env_value("DISPLAY") || env_value("WAYLAND_DISPLAY")))
		SETTINGS_EACH(set, &project->agent->settings, KEY_DESKTOP_SET)
			env_set(env, set->parts->variable, set->parts->text);
	return shims_add_own(bin, name, "--browse", err);
}

/* Podman takes Docker's arguments, and Docker's own daemon is outside. */
static int add_podman(struct strv *env, const struct plan *plan, const char *bin, struct error *err)
{
	AUTO_FREE char *podman = program_find("podman", env, &(struct strv){ 0 });
	AUTO_FREE char *engine = path_join(plan->shared_dir, "containers.conf");
	AUTO_FREE char *storage = path_join(plan->shared_dir, "storage.conf");
	AUTO_JSON json_t *dir = json_string(plan->clone->containers);
	AUTO_FREE char *quoted = json_dumps(dir, JSON_ENCODE_ANY);
	AUTO_BUF struct buf settings = { 0 }, text = { 0 };

	if (!podman || !quoted)
		return 0;
	assign(&settings, "podman", podman);
	buf_addf(&text,
		 "[storage]\ndriver = \"overlay\"\ngraphroot = %s\nrunroot = \"%s/containers\"\n"
		 "[storage.options.overlay]\nignore_chown_errors = \"true\"\n",
		 quoted, plan->runtime_dir);
	env_set(env, "CONTAINERS_CONF", engine);
	env_set(env, "CONTAINERS_STORAGE_CONF", storage);
	if (file_replace_exact(storage, &text, 0600, err) < 0 ||
	    file_replace_exact(engine, BUF_OF(embedded_text("templates/shims/containers.conf")),
			       0600, err) < 0 ||
	    write_script(bin, "docker", "templates/shims/podman.sh", &settings, err) < 0)
		return -1;
	return write_script(bin, "podman", "templates/shims/podman.sh", &settings, err);
}

/* git's has a directory of its own, which it takes off PATH. What git runs keeps the others. */
static int add_for_macos(struct strv *env, struct gitconfig *git, const struct repo *repo,
			 const struct plan *plan, char **dirs, struct error *err)
{
	AUTO_FREE char *git_bin = path_join(plan->shared_dir, "git/bin");

	if ((!plan->clone && add_git(git, repo, plan, env, git_bin, err) < 0) ||
	    add_process_tools(*dirs, err) < 0)
		return -1;
	mem_replace(dirs, xasprintf("%s:%s", git_bin, *dirs));
	return add_startup_files(env, plan, *dirs, err);
}

/* They are there while lending is off too, to suggest it and to work once it is on. */
static int add_clipboard(const char *bin, struct error *err)
{
	if (shims_add_own(bin, "xclip", "--clipboard xclip", err) < 0)
		return -1;
	return shims_add_own(bin, "wl-paste", "--clipboard wl-paste", err);
}

/* An agent that is typed at a prompt inside would say only that it is not logged in. */
static int add_agents(const struct strv *env, const struct project *project, const char *bin,
		      struct error *err)
{
	PRESETS_EACH(preset, &project->presets)
		SETTINGS_EACH(command, &preset->settings, KEY_COMMAND) {
			AUTO_FREE char *found =
				program_find(command->value, env, &(struct strv){ 0 });

			if (found && shims_add_own(bin, command->value, command->value, err) < 0)
				return -1;
		}
	return 0;
}

int shims_add(struct strv *env, struct gitconfig *git, const struct project *project,
	      const struct policy *policy, const struct plan *plan, struct error *err)
{
	AUTO_FREE char *bin = path_join(plan->shared_dir, "bin");
	AUTO_FREE char *on_path = program_find("projbox", env, &(struct strv){ 0 });
	AUTO_FREE char *opener = browser_find_opener(project);
	AUTO_FREE char *dirs = xstrdup(bin);

	/* The briefing and the refusals name `projbox why`, however the user started projbox. */
	if (!on_path && shims_add_own(bin, "projbox", "", err) < 0)
		return -1;
	if (opener && add_browser(env, project, bin, err) < 0)
		return -1;
	if (plan->platform == PLATFORM_LINUX &&
	    (lend_is_on(policy, KEY_LEND_CLIPBOARD) || env_value("DISPLAY") ||
	     env_value("WAYLAND_DISPLAY")) &&
	    add_clipboard(bin, err) < 0)
		return -1;
	if (!project->agent && isatty(STDIN_FILENO) &&
	    text_among(path_base(project->options->command[0]), "sh bash zsh fish dash ksh") &&
	    add_agents(env, project, bin, err) < 0)
		return -1;
	if (plan->nests && add_podman(env, plan, bin, err) < 0)
		return -1;
	if (plan->platform == PLATFORM_MACOS &&
	    add_for_macos(env, git, &project->repo, plan, &dirs, err) < 0)
		return -1;
	AUTO_FREE char *path = xasprintf(
		"%s:%s", dirs, env_get(env, "PATH") ? env_get(env, "PATH") : "/usr/bin:/bin");
	if (file_exists(bin))
		env_set(env, "PATH", path);
	return 0;
}
