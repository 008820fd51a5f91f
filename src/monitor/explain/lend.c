/* `why --lend`: whether a key of [lend] is on, and what the user has that it would lend. */
#include <string.h>

#include "base/text.h"
#include "monitor/explain/explain.h"
#include "monitor/lend/clipboard.h"
#include "monitor/lend/pulls.h"
#include "monitor/lend/signing.h"

static void describe_signing(json_t *answer, const struct project *project)
{
	const char *format = signing_format(project);

	if (!text_among(format, "ssh openpgp"))
		explain_add_note(answer,
				 "only ssh and OpenPGP keys can be lent, and gpg.format is %.50s",
				 format);
	else if (!strcmp(format, "ssh") && !signing_key(project) &&
		 !gitconfig_get_users(&project->repo.config, "gpg.ssh.defaultkeycommand"))
		explain_add_note(answer, "your git config names no ssh key to sign with; "
					 "set user.signingKey");
	else if (gitconfig_is_true(gitconfig_get(&project->repo.config, "commit.gpgsign")))
		explain_add_note(answer, "your git signs every commit, with an %s key", format);
	else
		explain_add_note(answer,
				 "your git signs only when told to, as commit.gpgSign is not set");
}

static void describe_pulls(json_t *answer, const struct project *project,
			   const struct policy *policy)
{
	PRESETS_EACH(preset, &project->presets) {
		const char *tool = pulls_tool(preset, project, policy);
		AUTO_FREE char *program = tool ? pulls_find_program(project, tool) : NULL;

		if (program)
			explain_add_note(answer, "the remotes' tool is %s", program);
		else if (tool)
			explain_add_note(answer, "the remotes' tool is %s, which is not installed",
					 tool);
	}
	if (!json_array_size(json_object_get(answer, "notes")))
		explain_add_note(answer, "no remote that is lent is on a host of gh or glab; for a "
					 "server of your own, log the tool in to it");
}

static void describe_clipboard(json_t *answer, const struct project *project)
{
	AUTO_FREE char *program = clipboard_find_program(project);

	if (project->options->for_macos)
		explain_add_note(answer, "this is for Linux; macOS has 'clipboard = yes' below "
					 "[macos], which lends text too");
	else if (program)
		explain_add_note(answer, "the sandbox can read an image for as long as it is on "
					 "the clipboard, and never text");
	else
		explain_add_note(answer, "it needs a display, and wl-paste or xclip");
}

static void describe_registries(json_t *answer, const struct registry_logins *logins)
{
	AUTO_STRV struct strv notes = { 0 };

	for (size_t i = 0; i < logins->len; i++) {
		AUTO_FREE char *note = xasprintf("%s has a login for %s", logins->items[i].source,
						 logins->items[i].url);

		if (strv_add_new(&notes, note))
			explain_add_note(answer, "%s", note);
	}
	if (!logins->len)
		explain_add_note(answer, "your own settings have no login for a registry");
}

json_t *explain_lend(const struct project *project, const struct policy *launched,
		     const struct policy *now, const char *name)
{
	int found = lend_find_key(name, IGNORE_ERROR);

	if (found < 0)
		return NULL;
	enum key_id key = (enum key_id)found;
	const struct setting *line = settings_last(&now->settings, key);
	AUTO_FREE char *rule = lend_rule(now, key);
	AUTO_REGISTRY_LOGINS struct registry_logins logins = { 0 };
	bool is_on = lend_is_on(now, key);
	AUTO_FREE char *remedy = is_on ? xstrdup("") : lend_remedy(key);

	if (key == KEY_LEND_REGISTRIES)
		registry_logins_find(&logins, project);
	/* git learns at launch whether it is to sign, and a run without logins gets none later. */
	bool is_late = is_on && (key == KEY_LEND_SIGNING ? !lend_is_on(launched, key)
							 : logins.len && !now->logins.len);
	json_t *answer = json_pack("{ss s[]}", "lend", keys[key].name, "notes");

	explain_set_verdict(answer, is_on && !is_late ? "allow" : "deny", rule,
			    line ? line->source : "built-in",
			    is_late ? EXPLAIN_START_AGAIN : remedy);
	if (key == KEY_LEND_SIGNING)
		describe_signing(answer, project);
	else if (key == KEY_LEND_PULLS)
		describe_pulls(answer, project, now);
	else if (key == KEY_LEND_CLIPBOARD)
		describe_clipboard(answer, project);
	else if (key == KEY_LEND_BROWSER)
		explain_add_note(answer, "a page of the sandbox's own server runs in your browser, "
					 "which no rule confines");
	else
		describe_registries(answer, &logins);
	return answer;
}
