#include "checkout/config/config_advice.h"

#include <string.h>

#include "base/text.h"
#include "base/url.h"
#include "checkout/git/risk.h"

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
 * The command that takes a key from the values `now` to those `wanted`. Where there is no exact
 * one that is short and free of passwords, it opens the file in the user's editor.
 */
static char *change_command(const char *path, const char *key, json_t *now, json_t *wanted)
{
	AUTO_FREE char *git = git_config(path);
	AUTO_FREE char *word = text_shell_word(key);
	/* Git takes no option after the key, so only the key needs this. */
	const char *dashes = *key == '-' ? "-- " : "";
	size_t had = json_array_size(now), kept = 0;
	const char *replace = had > 1 ? "--replace-all " : "";
	AUTO_BUF struct buf command = { 0 };

	/* The agent sees a lent URL without its password, and the command must not strip that. */
	for (; kept < had && kept < json_array_size(wanted); kept++) {
		AUTO_FREE char *redacted = url_redact(config_merge_value(now, kept));

		if (strcmp(redacted, config_merge_value(wanted, kept)) != 0)
			break;
	}
	for (size_t i = 0; had > 1 && kept < had && json_array_size(wanted) && i < had; i++)
		if (has_password(config_merge_value(now, i)))
			return xasprintf("%s --edit", git);
	if (kept < had || kept == json_array_size(wanted))
		kept = 0;
	if (!json_array_size(wanted))
		buf_addf(&command, "%s --unset%s %s%s", git, had > 1 ? "-all" : "", dashes, word);
	for (size_t i = kept; i < json_array_size(wanted) && command.len <= MAX_COMMAND_BYTES;
	     i++) {
		AUTO_FREE char *value = text_shell_word(config_merge_value(wanted, i));
		const char *option = i ? "--add " : replace;

		if (has_password(config_merge_value(wanted, i)))
			return xasprintf("%s --edit", git);
		buf_addf(&command, "%s%s %s%s%s %s", command.len ? " && " : "", git, option, dashes,
			 word, value);
	}
	return command.len > MAX_COMMAND_BYTES ? xasprintf("%s --edit", git) : buf_detach(&command);
}

/* Whether any of the values can run commands, apart from those that are `known`. */
static bool adds_risk(const char *key, json_t *values, json_t *known)
{
	AUTO_JSON json_t *old = json_object();

	for (size_t i = 0; i < json_array_size(known); i++)
		json_object_set_new_nocheck(old, config_merge_value(known, i), json_true());
	for (size_t i = 0; i < json_array_size(values); i++) {
		struct gitconfig_entry entry = { .key = (char *)key,
						 .value = (char *)config_merge_value(values, i) };

		if (!json_object_get(old, entry.value) && risk_runs_command(&entry))
			return true;
	}
	return false;
}

void config_advice_dropped(struct report *report, const char *path, json_t *config, json_t *changes,
			   const char *reason)
{
	const char *key;
	json_t *values;

	json_object_foreach(changes, key, values) {
		json_t *now = json_object_get(config, key);
		AUTO_FREE char *command = change_command(path, key, now, values);
		AUTO_FREE char *word = text_shell_word(key);
		AUTO_BUF struct buf remarks = { 0 };
		bool removed = !json_array_size(values);

		if (reason)
			buf_addf(&remarks, " (%s)", reason);
		if (adds_risk(key, removed ? now : values, NULL))
			buf_adds(&remarks, " (it can run commands)");
		if (removed)
			report_finding(
				report, path,
				"git config %.300s was removed only inside%s; to remove it: %s",
				word, buf_str(&remarks), command);
		else
			report_finding(report, path,
				       "git config %.300s was dropped%s; to keep it: %s", word,
				       buf_str(&remarks), command);
	}
}

void config_advice_kept_inside(struct report *report, const char *path, const char *key,
			       json_t *values)
{
	AUTO_FREE char *command = change_command(path, key, NULL, values);

	report_finding(report, path,
		       "git config %s holds for later runs inside, and not outside (it can run "
		       "commands); to set it outside too: %s",
		       key, command);
}

void config_advice_all_dropped(struct report *report, const char *path, const char *reason)
{
	AUTO_FREE char *git = git_config(path);

	report_finding(
		report, path,
		"changes to git config inside were dropped: %s; see what holds with: %s --list",
		reason, git);
}

void config_advice_stale_lock(struct report *report, const char *path)
{
	AUTO_FREE char *lock = xasprintf("%s.lock", path);
	AUTO_FREE char *word = text_shell_word(lock);

	report_finding(report, path,
		       "%s stayed locked, so nothing was carried back to it; if no git is running, "
		       "first remove the lock: rm -r %s",
		       path, word);
}

/* The lock is off for a moment after each edit from outside, so we cannot tell who made these. */
void config_advice_changed_outside(struct report *report, const char *path,
				   const struct buf *at_launch, const struct buf *now)
{
	struct error ignored;
	AUTO_JSON json_t *before = config_merge_read(at_launch, SIZE_MAX, &ignored);
	AUTO_JSON json_t *after = config_merge_read(now, SIZE_MAX, &ignored);
	AUTO_JSON json_t *changes = config_merge_changes(before, after);
	AUTO_FREE char *git = git_config(path);
	const char *key;
	json_t *values;

	if (!before || !after || (!risk_text_is_plain(now) && risk_text_is_plain(at_launch)))
		report_finding(report, path,
			       "%s changed during the run, in a way that git does not write; read "
			       "it: %s --edit",
			       path, git);
	json_object_foreach(changes, key, values) {
		json_t *old = json_object_get(before, key);

		if (!before || !adds_risk(key, values, old))
			continue;
		AUTO_FREE char *word = text_shell_word(key);
		AUTO_FREE char *command = change_command(path, key, values, old);
		report_finding(report, path,
			       "git config %.300s, which can run commands, changed during the run; "
			       "if that was not you: %s",
			       word, command);
	}
}
