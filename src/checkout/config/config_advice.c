#include "checkout/config/config_advice.h"

#include <string.h>

#include "base/text.h"
#include "base/url.h"
#include "checkout/git/risk.h"
#include "checkout/parent.h"
#include "repo/gitdir.h"

/* The report cuts long lines, and part of a command must never be offered. */
#define MAX_COMMAND_BYTES 1500

static char *git_config(const char *path)
{
	AUTO_FREE char *file = text_shell_word(path);

	return xasprintf("GIT_CONFIG=%s git config", file);
}

static bool has_password(const char *value)
{
	AUTO_FREE char *redacted = url_redact(value);

	return strcmp(redacted, value) != 0;
}

/*
 * The command that takes a key from its values in `now` to those in `wanted`. Where there is no
 * exact one that is short and free of passwords, it opens the file in the user's editor.
 */
static char *change_command(const char *path, const char *key, struct gitconfig *now,
			    struct gitconfig *wanted)
{
	AUTO_FREE char *git = git_config(path);
	AUTO_FREE char *word = text_shell_word(key);
	/* Git takes no option after the key, so only the key needs this. */
	const char *dashes = *key == '-' ? "-- " : "";
	size_t had = gitconfig_count(now, key), kept = 0;
	const char *replace = had > 1 ? "--replace-all " : "";
	AUTO_BUF struct buf command = { 0 };

	/* The agent sees a lent URL without its password, and the command must not strip that. */
	for (; kept < had && kept < gitconfig_count(wanted, key); kept++) {
		AUTO_FREE char *redacted = url_redact(gitconfig_value(now, key, kept));

		if (strcmp(redacted, gitconfig_value(wanted, key, kept)) != 0)
			break;
	}
	for (size_t i = 0; had > 1 && kept < had && gitconfig_count(wanted, key) && i < had; i++)
		if (has_password(gitconfig_value(now, key, i)))
			return xasprintf("%s --edit", git);
	if (kept < had || kept == gitconfig_count(wanted, key))
		kept = 0;
	if (!gitconfig_count(wanted, key))
		buf_addf(&command, "%s --unset%s %s%s", git, had > 1 ? "-all" : "", dashes, word);
	for (size_t i = kept; i < gitconfig_count(wanted, key) && command.len <= MAX_COMMAND_BYTES;
	     i++) {
		AUTO_FREE char *value = text_shell_word(gitconfig_value(wanted, key, i));
		const char *option = i ? "--add " : replace;

		if (has_password(gitconfig_value(wanted, key, i)))
			return xasprintf("%s --edit", git);
		buf_addf(&command, "%s%s %s%s%s %s", command.len ? " && " : "", git, option, dashes,
			 word, value);
	}
	return command.len > MAX_COMMAND_BYTES ? xasprintf("%s --edit", git) : buf_detach(&command);
}

static bool runs_command(const char *key, struct gitconfig *config)
{
	for (size_t i = 0; i < gitconfig_count(config, key); i++) {
		struct gitconfig_entry entry = { .key = (char *)key,
						 .value = (char *)gitconfig_value(config, key, i) };

		if (risk_runs_command(&entry))
			return true;
	}
	return false;
}

void config_advice_dropped(const char *path, struct gitconfig *config, struct gitconfig *changes,
			   const char *reason)
{
	GITCONFIG_EACH_KEY(key, changes) {
		AUTO_FREE char *command = change_command(path, key, config, changes);
		AUTO_FREE char *word = text_shell_word(key);
		AUTO_BUF struct buf remarks = { 0 };
		bool removed = !gitconfig_count(changes, key);

		if (reason)
			buf_addf(&remarks, " (%s)", reason);
		if (runs_command(key, removed ? config : changes))
			buf_adds(&remarks, " (it can run commands)");
		if (removed)
			parent_report(
				path,
				"git config %.300s was removed only inside%s; to remove it: %s",
				word, buf_str(&remarks), command);
		else
			parent_report(path, "git config %.300s was dropped%s; to keep it: %s", word,
				      buf_str(&remarks), command);
	}
}

void config_advice_kept_inside(const char *path, const char *key, struct gitconfig *changes)
{
	AUTO_GITCONFIG struct gitconfig none = { 0 };
	AUTO_FREE char *command = change_command(path, key, &none, changes);

	parent_report(path,
		      "git config %s holds for later runs inside, and not outside (it can run "
		      "commands); to set it outside too: %s",
		      key, command);
}

void config_advice_all_dropped(const char *path, const char *reason)
{
	AUTO_FREE char *git = git_config(path);

	parent_report(
		path,
		"changes to git config inside were dropped: %s; see what holds with: %s --list",
		reason, git);
}

void config_advice_stale_lock(const char *path)
{
	AUTO_FREE char *file = gitdir_config_path(path), *lock = xasprintf("%s.lock", file);
	AUTO_FREE char *word = text_shell_word(lock);

	parent_report(path,
		      "%s stayed locked, so nothing was carried back to it; if no git is running, "
		      "first remove the lock: rm -r %s",
		      path, word);
}
