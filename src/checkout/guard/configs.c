#include "checkout/guard/configs.h"

#include <fnmatch.h>
#include <pthread.h>
#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "checkout/config/config_merge.h"
#include "checkout/git/risk.h"
#include "checkout/guard/findings.h"
#include "checkout/guard/outside_worktrees.h"
#include "checkout/guard/quarantine.h"
#include "checkout/parent.h"
#include "repo/gitdir.h"
#include "repo/gitedit.h"
#include "repo/gitlock.h"
#include "repo/repo.h"

#define MAX_INCLUDES 64
#define MAX_KEYS_LISTED 10
#define MAX_VALUE_LISTED 300

void configs_release(struct config_reading *reading)
{
	buf_release(&reading->text);
	gitconfig_release(&reading->all);
	gitconfig_release(&reading->risky);
}

/*
 * core.worktree would have git outside check files out wherever it says. git writes it for a
 * submodule, whose `.git` file leads back; outside the checkouts, only the user can have made that.
 */
static bool is_own_worktree(struct scan_access *scan, const char *config, const char *value)
{
	const struct guard *guard = scan->guard;
	AUTO_FREE char *name = gitdir_config_name(config), *git_dir = path_parent(name);
	AUTO_FREE char *joined = path_join(git_dir, value);
	AUTO_FREE char *worktree = scan_access_resolve(scan, joined, NULL);

	if (!worktree)
		return false;
	if (path_below_any(worktree, &guard->roots))
		return true;
	bool leads_back = parent_ask(MESSAGE(ASK_LEADS_BACK, TEXTS(worktree, git_dir)), false);
	AUTO_FREE char *at_launch = roots_at_launch(guard, git_dir);
	AUTO_FREE char *fact = xasprintf("%zu:%s%s", strlen(at_launch), at_launch, worktree);
	return outside_worktrees_has_held(guard, fact, leads_back);
}

/* Adds the entries in a text to a set, for which a JSON object serves. */
static void add_lines(json_t *lines, const struct buf *text, bool copied)
{
	AUTO_GITCONFIG struct gitconfig config = { 0 };

	gitconfig_parse(&config, text, IGNORE_ERROR);
	GITCONFIG_EACH(entry, &config) {
		AUTO_FREE char *line = xasprintf("%s\n%s", entry->key, entry->value);

		/* A relative core.worktree would name another place in a copy. */
		if (!copied || strcmp(entry->key, "core.worktree") != 0)
			json_object_set_new_nocheck(lines, line, json_true());
	}
}

/* The user's entries: those at launch, and those that `git worktree add` copies. */
static json_t *known_lines(const struct guard *guard, const char *path, const struct buf *at_launch)
{
	AUTO_FREE char *name = gitdir_config_name(path);
	AUTO_STRV struct strv sources = { 0 };
	json_t *lines = json_object();

	outside_worktrees_list_sources(&sources, guard, name);
	STRV_EACH(source, &sources) {
		AUTO_FREE char *file = gitdir_config_path(source);
		AUTO_BUF struct buf text = { 0 };

		if (file_read_exact(&text, file, GITCONFIG_MAX_BYTES, IGNORE_ERROR) == 0)
			add_lines(lines, &text, true);
	}
	add_lines(lines, at_launch, false);
	return lines;
}

/*
 * The set of a text's unusual lines. Each is taken with the lines that may continue it and with the
 * heading above it, so an equal one in another text means the same there.
 */
static json_t *unusual_lines_of(const struct buf *config)
{
	const char *text = config->data;
	AUTO_FREE char *heading = xstrdup("");
	json_t *lines = json_object();

	for (size_t at = 0; at < config->len; at++) {
		AUTO_BUF struct buf line = { 0 };

		for (bool continued = false; at < config->len && (text[at] != '\n' || continued);
		     at++) {
			continued = text[at] == '\\' || (continued && text[at] == '\r');
			buf_addc(&line, text[at]);
		}
		bool is_heading = buf_str(&line)[strspn(buf_str(&line), " \t\r")] == '[';
		if (is_heading)
			mem_replace(&heading, text_digest_bytes(line.data, line.len));
		if (risk_text_is_plain(&line))
			continue;
		AUTO_FREE char *digest = text_digest_bytes(line.data, line.len);
		AUTO_FREE char *key = xasprintf("%s %s", heading, digest);
		json_object_set_new_nocheck(lines, key, json_true());
	}
	return lines;
}

static bool has_new_unusual_line(const struct buf *text, const struct buf *at_launch)
{
	if (risk_text_is_plain(text))
		return false;
	if (!at_launch->data)
		return true;
	AUTO_JSON json_t *known = unusual_lines_of(at_launch);
	AUTO_JSON json_t *now = unusual_lines_of(text);
	size_t count = json_object_size(known);

	json_object_update(known, now);
	return json_object_size(known) > count;
}

/* Fills in the rest of a reading that has its text. */
static void examine(struct config_reading *reading, struct scan_access *scan, const char *path,
		    const struct buf *at_launch)
{
	const struct buf *text = &reading->text;
	bool is_same = at_launch->data && buf_equal(text, at_launch);

	/* A text that is as it was matters only for its includes. */
	if (!is_same || strcasestr(buf_str(text), "[include"))
		reading->is_read = gitconfig_parse(&reading->all, text, IGNORE_ERROR) == 0;
	reading->is_read |= is_same;
	if (is_same || !reading->is_read)
		return;

	AUTO_JSON json_t *known = known_lines(scan->guard, path, at_launch);
	reading->unusual = has_new_unusual_line(text, at_launch);
	GITCONFIG_EACH(entry, &reading->all) {
		AUTO_FREE char *line = xasprintf("%s\n%s", entry->key, entry->value);

		if (json_object_get(known, line))
			continue;
		if (strcmp(entry->key, "core.worktree")
			    ? risk_runs_command(entry)
			    : !is_own_worktree(scan, path, entry->value))
			gitconfig_add(&reading->risky, entry->key, entry->value);
	}
}

static bool is_armed(const struct config_reading *reading)
{
	return !reading->is_read || reading->risky.len || reading->unusual;
}

bool configs_screen(struct config_reading *reading, struct buf *safe, struct scan_access *scan,
		    const char *path, const struct buf *before)
{
	AUTO_GITCONFIG struct gitconfig old = { 0 }, changes = { 0 }, harmless = { 0 };

	if (file_read_exact(&reading->text, path, GITCONFIG_MAX_BYTES, IGNORE_ERROR) == 0)
		examine(reading, scan, path, before);
	if (!is_armed(reading)) {
		buf_add(safe, reading->text.data, reading->text.len);
		return false;
	}
	if (reading->is_read && gitconfig_parse(&old, before, IGNORE_ERROR) == 0)
		config_merge_changes(&changes, &old, &reading->all);
	GITCONFIG_EACH(entry, &changes)
		if (entry->value && !gitconfig_has_key(&reading->risky, entry->key))
			gitconfig_add(&harmless, entry->key, entry->value);
	if (gitedit_set(safe, before, &harmless, IGNORE_ERROR) < 0)
		buf_add(safe, before->data, before->len);
	return true;
}

/* An unusual file is written anew, as we read it, which leaves its comments in the copy. */
static int without_risky(struct buf *out, const struct config_reading *reading,
			 const struct buf *at_launch)
{
	AUTO_BUF struct buf plain = { 0 };

	if (reading->unusual)
		gitconfig_format(&plain, &reading->all);
	if (gitedit_apply(out, reading->unusual ? &plain : &reading->text, &reading->risky,
			  &(struct gitconfig){ 0 }, IGNORE_ERROR) < 0)
		return -1;
	return has_new_unusual_line(out, at_launch) ? -1 : 0;
}

/* A command for each key brings back that key alone, and keeps what was set since. */
static bool list_keys(const struct guard *guard, const char *path,
		      const struct config_reading *reading)
{
	AUTO_FREE char *dir = path_parent(path);
	AUTO_FREE char *file = findings_word(dir, path);

	if (reading->unusual || reading->risky.len > MAX_KEYS_LISTED)
		return false;
	GITCONFIG_EACH(entry, &reading->risky) {
		AUTO_FREE char *redacted = url_redact(entry->value);
		AUTO_FREE char *redacted_key = url_redact(entry->key);

		if (strlen(entry->key) + strlen(entry->value) > MAX_VALUE_LISTED ||
		    strcmp(redacted, entry->value) != 0 || strcmp(redacted_key, entry->key) != 0)
			return false;
	}
	GITCONFIG_EACH(entry, &reading->risky) {
		AUTO_FREE char *key = text_shell_word(entry->key);
		AUTO_FREE char *value = text_shell_word(entry->value);
		size_t count = 0;

		GITCONFIG_EACH(other, &reading->all)
			count += !strcmp(other->key, entry->key);
		findings_add_in(
			guard, dir, path,
			"moved aside %s in %s, which could run commands; " QUARANTINE_RESTORE
			"git config --file %s --%s %s %s",
			entry->key, guard_name(guard, path), file,
			count == 1 ? "replace-all" : "add", key, value);
	}
	return true;
}

void configs_report(struct scan_access *scan, const char *file,
		    const struct config_reading *reading, const char *renamed,
		    enum config_remains remains)
{
	AUTO_FREE char *path = gitdir_config_name(file), *parent = path_parent(path);
	AUTO_FREE char *command = quarantine_store(scan, renamed, path);
	const char *name = guard_name(scan->guard, path);

	if (remains == CONFIG_GONE || !reading->is_read)
		findings_add_in(scan->guard, parent, path,
				"moved aside %s, a git config that %s; " QUARANTINE_RESTORE "%s",
				name, reading->is_read ? "could run commands" : "cannot be checked",
				command);
	else if (remains == CONFIG_MENDED_BLOCKED || !list_keys(scan->guard, path, reading))
		findings_add_in(
			scan->guard, parent, path,
			"moved aside %.200s%s in %s, which could run commands; " QUARANTINE_RESTORE
			"%s",
			reading->risky.len ? reading->risky.entries[0].key : "unusual lines",
			reading->risky.len > 1 ? " and more" : "", name, command);
}

/*
 * Under git's lock, no edit of the user's can come between the reading and the writing. The agent
 * can hold that lock for ever, so it is not waited for; the whole file is quarantined either way.
 */
static bool disarm(const struct checked_dir *checked, const char *path)
{
	struct scan_access *scan = checked->scan;
	AUTO_CONFIG_READING struct config_reading reading = { 0 };
	AUTO_BUF struct buf harmless = { 0 };
	AUTO_FREE char *name = gitdir_config_name(path), *beside = path_parent(name);
	AUTO_FREE char *parent = path_parent(path);
	AUTO_CLOSE int dir = scan_access_open_dir_to_change(scan, parent);
	const struct buf at_launch = baseline_get(checked, path);
	AUTO_GITLOCK struct gitlock lock = { 0 };
	struct error err;
	bool locked = dir >= 0 && gitlock_take(&lock, path, &err) == 0;
	bool can_write = locked || gitlock_bypass(&lock, path, &err) == 0;

	if (file_read_exact(&reading.text, path, GITCONFIG_MAX_BYTES, &err) == 0)
		examine(&reading, scan, path, &at_launch);
	if (!is_armed(&reading))
		return false;
	bool written = reading.is_read && can_write &&
		       without_risky(&harmless, &reading, &at_launch) == 0 &&
		       gitlock_write(&lock, &harmless, false, &err) == 0;
	AUTO_FREE char *renamed = quarantine_rename(scan, path, beside);

	written = written && renamed && gitlock_install(&lock, &err) == 0;
	gitlock_release(&lock);
	enum config_remains mended = locked ? CONFIG_MENDED : CONFIG_MENDED_BLOCKED;
	if (renamed)
		configs_report(scan, path, &reading, renamed, written ? mended : CONFIG_GONE);
	return renamed != NULL;
}

/* Two threads check, and the second would take the first's lock for the agent's. */
bool configs_disarm(const struct checked_dir *checked, const char *path)
{
	static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;

	pthread_mutex_lock(&turn);
	bool was_armed = disarm(checked, path);
	pthread_mutex_unlock(&turn);
	return was_armed;
}

/* No user can be looked up in here. Only the user's own home can hold what the agent writes. */
char *configs_expand(const struct guard *guard, const char *value, const char *dir)
{
	const struct repo places = { .home = guard->plan->home,
				     .git_prefix = (char *)guard->git_prefix };

	if (*value == '~')
		return xasprintf("%s%s", places.home, value + strcspn(value, "/"));
	return repo_expand(&places, value, dir);
}

/* Includes that survive in a config are the user's, but the files that they name are writable. */
static void check(const struct checked_dir *checked, const char *spelt, int *includes_left)
{
	const struct guard *guard = checked->scan->guard;
	AUTO_CONFIG_READING struct config_reading reading = { 0 };
	AUTO_STRV struct strv links = { 0 };
	struct error err;

	if (!scan_access_may_exist(checked->scan, spelt))
		return;
	AUTO_FREE char *path = scan_access_resolve(checked->scan, spelt, &links);
	if (!path)
		mem_replace(&path, path_resolve(spelt, &links, &err));
	STRV_EACH(link, &links) {
		AUTO_FREE char *behind = gitdir_config_path(link);

		/* A run that locks this git directory has made that one, or made its original. */
		if (path_same(behind, link) && guard_agent_writes(guard, link) &&
		    !baseline_has_link(checked, link)) {
			quarantine(checked->scan, link, NULL, "a link to more git config");
			return;
		}
	}
	if (!path || !guard_agent_writes(guard, path) || file_is_dir(path))
		return;

	if (file_read_exact(&reading.text, path, GITCONFIG_MAX_BYTES, &err) == 0) {
		if (checked->scan->learning)
			baseline_set(checked, path, &reading.text);
		const struct buf at_launch = baseline_get(checked, path);
		examine(&reading, checked->scan, path, &at_launch);
	} else if (file_was_missing(&err)) {
		return;
	}
	if (!reading.is_read) {
		if (!baseline_has_content(checked, path, 0))
			configs_disarm(checked, path);
		return;
	}
	if (!checked->scan->learning && is_armed(&reading))
		configs_disarm(checked, path);

	AUTO_FREE char *dir = path_parent(spelt);
	GITCONFIG_EACH(entry, &reading.all) {
		if (strcmp(entry->key, "include.path") != 0 &&
		    fnmatch("includeif.*.path", entry->key, 0) != 0)
			continue;
		AUTO_FREE char *file = configs_expand(guard, entry->value, dir);
		if (!gitconfig_has(&reading.risky, entry) && (*includes_left)-- > 0)
			check(checked, file, includes_left);
	}
}

void configs_check(const struct checked_dir *checked, const char *path)
{
	check(checked, path, &(int){ MAX_INCLUDES });
}
