#include "cli/wrap.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/os.h"
#include "base/output.h"
#include "base/program.h"
#include "base/text.h"
#include "cli/commands.h"
#include "repo/discover.h"
#include "run/approval.h"
#include "run/terminal.h"
#include "sandbox/sandbox.h"

#define SCRIPT_MAX (4 * KIB)

/* The agent of that command, or NULL. A broken preset of the user's is the launch's to report. */
static const struct preset *agent_named(const char *name)
{
	static struct presets presets;
	AUTO_FREE char *home = presets.len ? NULL : repo_find_home(IGNORE_ERROR);
	AUTO_FREE char *config_dir = state_config_dir(home ? home : "/");

	if (!presets.len)
		presets_load(&presets, config_dir, false, IGNORE_ERROR);
	return presets_for_command(&presets, name);
}

bool wrap_is_link(const char *name)
{
	return !text_after(path_base(name), "projbox") && agent_named(name);
}

/* A script that looks at $PROJBOX knows where it is, and so is no mere wrapper. */
static bool leads_to_projbox(const char *program)
{
	AUTO_FREE char *real = path_real(program), *self = os_own_executable();
	AUTO_BUF struct buf text = { 0 };
	AUTO_STRV struct strv lines = { 0 };

	if (text_after(path_base(real), "projbox") || (self && path_same(real, self)))
		return true;
	if (file_read(&text, real, SCRIPT_MAX, IGNORE_ERROR) < 0 ||
	    !text_after(buf_str(&text), "#!") || strstr(text.data, "PROJBOX"))
		return false;
	strv_split(&lines, text.data, "\n");
	STRV_EACH(line, &lines)
		if (memmem(line, strcspn(line, "#"), "projbox", strlen("projbox")))
			return true;
	return false;
}

/* The first program of that name on PATH that is no wrapper, or NULL. The caller frees it. */
static char *find_real(const char *name, bool *is_wrapped)
{
	AUTO_STRV struct strv dirs = { 0 };

	strv_split(&dirs, env_value("PATH") ? env_value("PATH") : "/usr/bin:/bin", ":");
	STRV_EACH(dir, &dirs) {
		AUTO_FREE char *path = path_join(dir, name);

		if (access(path, X_OK) < 0 || file_is_dir(path))
			continue;
		if (!leads_to_projbox(path))
			return mem_take(&path);
		*is_wrapped = true;
	}
	return NULL;
}

static _Noreturn void run_unconfined(char **command)
{
	_exit(program_exec(*command, command + 1));
}

static int run_inside(const struct options *options, char **command, struct error *err)
{
	const struct preset *agent = agent_named(*command);
	const char *own = env_value(AGENT_VARIABLE);

	if (!agent || options->settings.len || options->clone) {
		error_set(err, "this is already a projbox sandbox, and another cannot start in it");
		return error_hint(
			err,
			"run the command as it is; only the user, outside, can widen the rules");
	}
	if (!own || strcmp(own, agent->name) != 0)
		notice("warning: this sandbox lacks the login, settings and hosts of %s; outside "
		       "it, start "
		       "that, or a shell for it: projbox --agent %s bash",
		       agent->name, agent->name);
	run_unconfined(command);
}

/* Editors ask an agent for its version from any directory. */
static int check_checkout(char **command, struct error *err)
{
	AUTO_FREE char *cwd = realpath(".", NULL), *root = NULL, *git_dir = NULL;

	if (!cwd || discover_checkout(cwd, &root, &git_dir, err) == 0 || err->code != ENOENT)
		return 0;
	AUTO_FREE char *question = xasprintf("this is no git checkout; run %s without a sandbox?",
					     path_base(*command));
	discover_stop();
	if ((command[1] && !command[2] && text_among(command[1], "--version --help")) ||
	    (terminal_is_attended() && approval_confirm(question) == 1))
		run_unconfined(command);
	AUTO_FREE char *word = text_shell_word(*command);
	error_set(err, "%s is wrapped, and %s is no git checkout to confine it to",
		  path_base(*command), cwd);
	return error_hint(err, "change to one, or run it unconfined as: %s", word);
}

int wrap_prepare(struct options *options, char **command, struct error *err)
{
	bool is_wrapped = false;
	bool has_path = !options->is_wrapped && strchr(*command, '/');
	char *real = has_path ? NULL : find_real(path_base(*command), &is_wrapped);

	if (has_path && agent_named(*command) && leads_to_projbox(*command))
		real = find_real(path_base(*command), &is_wrapped);
	if (!real && options->is_wrapped) {
		error_set(err, "PATH has no %s but projbox's own link", path_base(*command));
		return error_hint(
			err,
			"add its directory to PATH, in the editor's settings if one starts it");
	}
	if (real && (options->is_wrapped || has_path || (is_wrapped && agent_named(*command))))
		*command = real; /* it lasts as long as the process */
	else
		free(real);
	if (sandbox_is_inside())
		return run_inside(options, command, err);
	return options->is_wrapped ? check_checkout(command, err) : 0;
}

/* Homebrew's link stays where it is after an upgrade, and the file behind it does not. */
static char *own_path(void)
{
	AUTO_STRV struct strv env = { 0 };

	env_set(&env, "PATH", env_value("PATH"));
	AUTO_FREE char *found = program_find("projbox", &env, &(struct strv){ 0 });
	AUTO_FREE char *real = found ? path_real(found) : NULL, *self = os_own_executable();
	return mem_take(real && self && path_same(real, self) ? &found : &self);
}

static int wrap(const char *dir, const char *name, struct error *err)
{
	AUTO_FREE char *link = path_join(dir, name), *target = own_path();
	bool is_first = false;

	if (strchr(name, '/') || !agent_named(name)) {
		error_set(err, "'%s' is not the command of an agent", name);
		return error_hint(err, "name one as you type it, as in: projbox wrap claude; a "
				       "preset adds another");
	}
	if (dir_make_exact(dir, err) < 0)
		return -1;
	if (!target || (file_is_link(link) && unlink(link) < 0) || symlink(target, link) < 0)
		return error_errno(err, "cannot make %s", link);
	AUTO_FREE char *real = find_real(name, &is_first);
	notice("%s is wrapped; for an editor or an SDK, its path is %s", name, link);
	if (!real)
		notice("warning: %s itself is not on PATH yet", name);
	return is_first;
}

static int unwrap(const char *dir, const char *name, struct error *err)
{
	AUTO_FREE char *link = path_join(dir, name);

	if (strchr(name, '/') || !file_is_link(link)) {
		error_set(err, "'%s' is not wrapped", name);
		return error_hint(err, "to list those that are: projbox wrap");
	}
	if (unlink(link) < 0)
		return error_errno(err, "cannot remove %s", link);
	notice("%s is no longer wrapped; a shell that is open may need: hash -r", name);
	return 1;
}

char *wrap_dir(const char *home)
{
	const char *data = env_value("XDG_DATA_HOME");
	AUTO_FREE char *dir = data && *data == '/' ? path_join(data, "projbox/bin")
						   : path_join(home, ".local/share/projbox/bin");

	return path_real(dir);
}

bool wrap_comes_first(const char *name)
{
	bool is_wrapped = false;

	free(find_real(name, &is_wrapped));
	return is_wrapped;
}

int command_wrap(struct invocation *call, struct error *err)
{
	AUTO_FREE char *home = repo_find_home(err);
	AUTO_FREE char *dir = home ? wrap_dir(home) : NULL;
	AUTO_STRV struct strv links = { 0 };
	bool is_on_path = true;

	if (!dir)
		return -1;
	if (!*call->words && args_has(call, "--remove"))
		return error_set(err,
				 "--remove needs an agent, as in: projbox wrap --remove claude");
	for (char **name = call->words; *name; name++) {
		int result = (args_has(call, "--remove") ? unwrap : wrap)(dir, *name, err);

		if (result < 0)
			return -1;
		is_on_path &= result;
	}
	if (!*call->words && dir_list(&links, dir) == 0 && !links.len)
		notice("no agent is wrapped; for example: projbox wrap claude");
	STRV_EACH(link, &links) {
		output_line("%s", link);
		is_on_path &= wrap_comes_first(path_base(link));
	}
	AUTO_FREE char *word = text_shell_word(dir);
	if (!is_on_path)
		notice("your shell does not find that first; end its start-up file with: export "
		       "PATH=%s:\"$PATH\"",
		       word);
	return 0;
}
