#include "run/gitcopy.h"

#include <stdlib.h>
#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "repo/risk.h"
#include "run/carryback.h"

/* Comparing two files takes time that grows with the square of this. */
#define MAX_ENTRIES_ADDED 2000

static bool same_text(const struct buf *a, const struct buf *b)
{
	return a->len == b->len && !memcmp(buf_str(a), buf_str(b), a->len);
}

static int read_base(const struct gitcopies *copies, struct gitcopy *copy, struct buf *base,
		     struct error *err)
{
	copy->stamp = file_stamp(copy->rule->path);
	if (file_read_exact(base, copy->rule->path, GITCONFIG_MAX_BYTES, err) < 0)
		return -1;
	if (copies->redact) {
		AUTO_FREE char *redacted = url_redact(buf_str(base));

		buf_resize(base, 0);
		buf_adds(base, redacted);
	}
	return 0;
}

int gitcopies_create(struct gitcopies *copies, const struct project *project,
		     const struct policy *policy, const struct plan *plan, struct error *err)
{
	*copies = (struct gitcopies){ .project = project,
				      .redact = settings_is(&policy->settings, KEY_LEND, "yes") };
	for (size_t i = 0; i < plan->rule_count; i++) {
		if (plan->rules[i].kind != PATH_CONFIG)
			continue;
		struct gitcopy *copy = ARRAY_PUSH(copies->items, copies->len);
		copy->rule = &plan->rules[i];
		if (read_base(copies, copy, &copy->base, err) < 0 ||
		    file_read_exact(&copy->at_launch, copy->rule->path, GITCONFIG_MAX_BYTES, err) <
			    0 ||
		    file_replace_exact(copy->rule->copy, &copy->base, 0600, err) < 0)
			return -1;
	}
	return 0;
}

/* Fills `added` and `removed` with how `after` differs from `before`. */
static int compare(const struct buf *before, const struct buf *after, struct gitconfig *added,
		   struct gitconfig *removed, struct error *err)
{
	AUTO_GITCONFIG struct gitconfig old = { 0 };
	AUTO_GITCONFIG struct gitconfig new = { 0 };

	if (same_text(before, after))
		return 0;
	if (gitconfig_parse(&old, before, err) < 0 || gitconfig_parse(&new, after, err) < 0)
		return -1;
	if (new.len > old.len + MAX_ENTRIES_ADDED)
		return error_set(err, "over %d keys were added", MAX_ENTRIES_ADDED);
	GITCONFIG_EACH(entry, &new)
		if (!gitconfig_has(&old, entry))
			gitconfig_add(added, entry->key, entry->value);
	GITCONFIG_EACH(entry, &old)
		if (!gitconfig_has(&new, entry))
			gitconfig_add(removed, entry->key, entry->value);
	return 0;
}

static int agents_changes(const struct gitcopy *copy, struct gitconfig *added,
			  struct gitconfig *removed, struct error *err)
{
	AUTO_BUF struct buf text = { 0 };

	if (file_read_exact(&text, copy->rule->copy, GITCONFIG_MAX_BYTES, err) < 0)
		return -1;
	return compare(&copy->base, &text, added, removed, err);
}

/* The user's new file, with the agent's changes made again on top. */
static int refresh(const struct gitcopies *copies, struct gitcopy *copy, struct error *err)
{
	AUTO_GITCONFIG struct gitconfig added = { 0 };
	AUTO_GITCONFIG struct gitconfig removed = { 0 };
	AUTO_GITCONFIG struct gitconfig fresh = { 0 };
	AUTO_GITCONFIG struct gitconfig kept = { 0 };
	AUTO_BUF struct buf base = { 0 };
	AUTO_BUF struct buf text = { 0 };

	if (read_base(copies, copy, &base, err) < 0 ||
	    agents_changes(copy, &added, &removed, err) < 0 ||
	    gitconfig_parse(&fresh, &base, err) < 0)
		return -1;
	GITCONFIG_EACH(entry, &fresh)
		if (!gitconfig_has(&removed, entry) && !gitconfig_has(&added, entry))
			gitconfig_add(&kept, entry->key, entry->value);
	gitconfig_format(&text, &kept);
	gitconfig_format(&text, &added);
	if (file_replace_exact(copy->rule->copy, added.len || removed.len ? &text : &base, 0600,
			       err) < 0)
		return -1;
	buf_resize(&copy->base, 0);
	buf_add(&copy->base, base.data, base.len);
	return 0;
}

void gitcopies_refresh(struct gitcopies *copies)
{
	struct error ignored;

	for (size_t i = 0; i < copies->len; i++)
		if (copies->items[i].stamp != file_stamp(copies->items[i].rule->path))
			refresh(copies, &copies->items[i], &ignored);
}

/* The start of a command that edits this config file, for the user to run. */
static char *git_config_command(const struct gitcopies *copies, const struct gitcopy *copy)
{
	AUTO_FREE char *main_file = path_join(copies->project->repo.common_dir, "config");
	AUTO_FREE char *file = text_shell_word(copy->rule->path);

	return path_same(main_file, copy->rule->path) ? xstrdup("git config")
						      : xasprintf("git config --file %s", file);
}

static void carry(const struct gitcopies *copies, const struct gitcopy *copy,
		  const struct carryback *facts, const struct gitconfig_entry *entry, bool removed,
		  struct report *report)
{
	const char *path = copy->rule->path, *value = removed ? NULL : entry->value;
	struct error err = { 0 };

	/* `git init` takes the link to the copy for a file system without modes. */
	if (!strcmp(entry->key, "core.filemode") ||
	    (carryback_is_safe(facts, entry->key, value) &&
	     gitconfig_write(path, entry->key, value, &err) == 0))
		return;
	AUTO_FREE char *command = git_config_command(copies, copy);
	AUTO_FREE char *key = text_shell_word(entry->key);
	AUTO_FREE char *redacted = url_redact(entry->value);
	AUTO_FREE char *word = text_shell_word(redacted);
	AUTO_FREE char *remark =
		*err.text ? xasprintf(" (%s)", err.text)
			  : xstrdup(risk_runs_command(entry) ? " (it can run commands)" : "");
	if (removed)
		report_finding(
			report, path,
			"git config %s was removed only inside%s; to remove it: %s --unset %s", key,
			remark, command, key);
	else
		report_finding(report, path, "git config %s was dropped%s; to keep it: %s %s %s",
			       key, remark, command, key, word);
}

/* The lock is off for a moment after each edit from outside, so we cannot tell who made these. */
static void report_real_changes(const struct gitcopies *copies, const struct gitcopy *copy,
				const struct buf *real, struct report *report)
{
	AUTO_GITCONFIG struct gitconfig added = { 0 };
	AUTO_GITCONFIG struct gitconfig removed = { 0 };
	AUTO_FREE char *command = git_config_command(copies, copy);
	const char *path = copy->rule->path;
	struct error err;

	if (same_text(&copy->at_launch, real))
		return;
	if (compare(&copy->at_launch, real, &added, &removed, &err) < 0 ||
	    (!risk_text_is_plain(real) && risk_text_is_plain(&copy->at_launch)))
		report_finding(report, path,
			       "%s changed during the run, in a way that git does not write; read "
			       "it: %s --edit",
			       path, command);
	GITCONFIG_EACH(entry, &added) {
		AUTO_FREE char *key = text_shell_word(entry->key);

		if (risk_runs_command(entry))
			report_finding(
				report, path,
				"git config %s, which can run commands, changed during the run; "
				"if that was not you: %s --unset %s",
				key, command, key);
	}
}

static void finish(const struct gitcopies *copies, const struct gitcopy *copy,
		   const struct policy *policy, struct report *report)
{
	AUTO_GITCONFIG struct gitconfig added = { 0 };
	AUTO_GITCONFIG struct gitconfig removed = { 0 };
	AUTO_GITCONFIG struct gitconfig real = { 0 };
	AUTO_BUF struct buf text = { 0 };
	struct error err;

	if (file_read_exact(&text, copy->rule->path, GITCONFIG_MAX_BYTES, &err) == 0)
		report_real_changes(copies, copy, &text, report);
	else if (file_was_missing(&err))
		return;
	else
		report_finding(report, copy->rule->path, "%s; look at it before you run git there",
			       err.text);
	if (agents_changes(copy, &added, &removed, &err) < 0 ||
	    ((added.len || removed.len) && gitconfig_parse(&real, &text, &err) < 0)) {
		report_finding(report, copy->rule->path,
			       "changes to git config inside were dropped: %s; "
			       "see what holds with: git config --local --list",
			       err.text);
		return;
	}
	struct carryback facts = { &copies->project->repo, policy, &real, &added };
	GITCONFIG_EACH(entry, &removed)
		if (!gitconfig_get(&added, entry->key))
			carry(copies, copy, &facts, entry, true, report);
	GITCONFIG_EACH(entry, &added)
		carry(copies, copy, &facts, entry, false, report);
}

void gitcopies_finish(struct gitcopies *copies, const struct policy *policy, struct report *report)
{
	for (size_t i = 0; i < copies->len; i++)
		finish(copies, &copies->items[i], policy, report);
}
