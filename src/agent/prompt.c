#include "agent/prompt.h"

#include <string.h>
#include <unistd.h>

#include "base/embedded.h"
#include "base/path.h"
#include "base/text.h"

/* Saves the user's value of what projbox overrides, for the start-up file to restore. */
#define USERS_VALUE "PROJBOX_STARTUP"

static bool has_letter(const char *word, char letter)
{
	return word[0] == '-' && word[1] != '-' && strchr(word, letter);
}

static bool has_option(const struct strv *users, char letter, const char *spelt)
{
	STRV_EACH(word, users)
		if (has_letter(word, letter) || text_among(word, spelt))
			return true;
	return false;
}

/* A shell that is given a script or a command shows no prompt, and is left as it is. */
static bool is_interactive(const struct strv *users)
{
	for (size_t i = 0; i < users->len; i++) {
		const char *word = users->items[i];

		if (text_among(word, "-o +o --rcfile --init-file --init-command") ||
		    !strcmp(word, "-C"))
			i++;
		else if (!strchr("-+", *word) || text_after(word, "--command"))
			return false;
	}
	return isatty(STDIN_FILENO) || has_option(users, 'i', "--interactive");
}

static void take_variable(struct strv *env, const char *name, const char *value)
{
	AUTO_FREE char *users = xstrdup(env_get(env, name));

	env_set(env, USERS_VALUE, users);
	env_set(env, name, value);
}

/* With --login or --norc bash reads no such file, which leaves PROMPT_COMMAND. */
static void point_bash(struct strv *added, struct strv *users, struct strv *env, const char *path)
{
	for (size_t i = 0; i + 1 < users->len; i++) {
		if (!text_among(users->items[i], "--rcfile --init-file"))
			continue;
		env_set(env, USERS_VALUE, users->items[++i]);
		mem_replace(&users->items[i], xstrdup(path));
	}
	strv_add_all(added, (const char *[]){ "--rcfile", path, NULL });
	if (!has_option(users, 'l', "--login --norc --posix"))
		return;
	const char *own = env_get(env, "PROMPT_COMMAND");
	AUTO_FREE char *both = xasprintf("%s%s%s", own ? own : "", own ? "\n" : "",
					 "[[ $PS1 == *\"(projbox)\"* ]] || PS1=\"(projbox) $PS1\"");
	env_set(env, "PROMPT_COMMAND", both);
}

int prompt_mark(struct strv *added, struct strv *users, struct strv *env, const char *command,
		const struct plan *plan, struct error *err)
{
	const char *name = path_base(command);
	AUTO_FREE char *shell =
		text_lower(xstrdup(text_among(name, "dash ash ksh mksh") ? "sh" : name));

	if (!text_among(shell, "bash zsh fish sh") || !is_interactive(users))
		return 0;
	AUTO_FREE char *template = xasprintf("templates/shell/prompt.%s", shell);
	AUTO_FREE char *dir = path_join(plan->shared_dir, "shell");
	AUTO_FREE char *path = path_join(dir, strcmp(shell, "zsh") ? "prompt" : ".zshenv");
	const char *text = embedded_text(template);

	env_set(env, USERS_VALUE, NULL);
	if (!strcmp(shell, "fish")) {
		strv_add_all(added, (const char *[]){ "--init-command", text, NULL });
		return 0;
	}
	if (!strcmp(shell, "zsh") && has_option(users, 'f', "--no-rcs")) {
		AUTO_FREE char *prompt = xasprintf(
			"(projbox) %s", env_get(env, "PS1") ? env_get(env, "PS1") : "%m%# ");

		env_set(env, "PS1", prompt);
		return 0;
	}
	if (!strcmp(shell, "bash"))
		point_bash(added, users, env, path);
	else if (!strcmp(shell, "sh"))
		take_variable(env, "ENV", path);
	else
		take_variable(env, "ZDOTDIR", dir);
	return file_replace_exact(path, BUF_OF(text), 0600, err);
}
