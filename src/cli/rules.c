/* `projbox allow` and `projbox deny`. */
#include "cli/rules.h"

#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "cli/args.h"
#include "cli/ask.h"
#include "cli/commands.h"
#include "cli/grants.h"
#include "monitor/explain/explain.h"
#include "monitor/explain/socket_risk.h"
#include "monitor/lend/lend.h"
#include "run/rundir.h"
#include "run/terminal.h"

/* The exit status when the rule was saved, but another rule overrides it. */
#define NO_EFFECT 1

static const char *scope(const struct rules_edit *edit)
{
	return edit->global ? "all repositories" : "this repository";
}

/* The setting as the words that `allow` takes for it. */
static char *as_words(const struct setting *setting)
{
	const char *option = grants_kind(setting->key)->option;
	const char *in_home = text_after(setting->value, "~/");
	AUTO_FREE char *word = text_shell_word(in_home ? in_home : setting->value);

	if (lend_is_key(setting->key))
		return xasprintf("%s %s", option, keys[setting->key].name);
	return *option ? xasprintf("%s %s%s", option, in_home ? "~/" : "", word)
		       : xstrdup(setting->value);
}

static int notify_runs(const struct state *state, bool global, struct error *err)
{
	AUTO_FREE char *repos = path_parent(state->dir);
	AUTO_STRV struct strv dirs = { 0 };
	int result = 0;

	if (!global)
		return rundir_notify_all(state->dir, err);
	dir_list(&dirs, repos);
	STRV_EACH(dir, &dirs)
		if (rundir_notify_all(dir, err) < 0)
			result = -1;
	return result;
}

/* What `why` now says of something that the grant covers; an empty object if it has no say. */
static json_t *verdict_on(struct project *project, const struct trial *trial,
			  const struct setting *setting, struct error *err)
{
	if (setting->key == KEY_ALLOW) {
		AUTO_FREE char *sample = pattern_sample(setting->value);
		AUTO_FREE char *question = xasprintf("host %s", sample);

		return ask_project(project, question, err);
	}
	if (keys[setting->key].check == value_path) {
		AUTO_FREE char *path = project_path(project, setting->value);
		AUTO_FREE char *real = path_real(path);

		return explain_path(&trial->plan, real, setting->key == KEY_WRITE);
	}
	if (lend_is_key(setting->key)) {
		AUTO_FREE char *question = xasprintf("lend %s", keys[setting->key].name);

		return ask_project(project, question, err);
	}
	if (setting->key == KEY_PUSH_ALSO || setting->key == KEY_FORCE || setting->key == KEY_FETCH)
		return explain_lending_off(trial->policy, setting->key != KEY_FETCH);
	return json_object();
}

static int report_grant(struct project *project, const struct trial *trial,
			const struct rules_edit *edit, const struct setting *setting,
			struct error *err)
{
	AUTO_JSON json_t *answer = verdict_on(project, trial, setting, err);
	AUTO_FREE char *words = as_words(setting);
	AUTO_FREE char *path = project_path(project, setting->value);

	if (!answer)
		return -1;
	if (!strcmp(json_text(answer, "verdict"), "deny")) {
		notice("the rule is saved, but %s is still denied by '%s' (%s); %s", words,
		       json_text(answer, "rule"), json_text(answer, "source"),
		       json_text(answer, "remedy"));
		return NO_EFFECT;
	}
	notice("allowed %s for %s, %s", words, scope(edit),
	       grants_kind(setting->key)->is_live ? "from now on" : "from the next launch");
	if (lend_is_key(setting->key))
		JSON_EACH(note, json_object_get(answer, "notes"))
			notice("%s", json_string_value(note));
	AUTO_FREE char *risk =
		setting->key == KEY_SOCKET ? socket_risk(&project->presets, path) : NULL;
	if (risk)
		notice("warning: %s", risk);
	if (keys[setting->key].check == value_path && !file_exists(path))
		notice("%s does not exist%s", setting->value,
		       setting->key == KEY_WRITE && !path_below(path, project->repo.root)
			       ? ", so a launch makes it a directory; if it is to be a file, "
				 "create it first"
			       : " yet");
	if (setting->key != KEY_ALLOW)
		notice("to take it back: projbox allow%s --remove %s",
		       edit->global ? " --global" : "", words);
	return 0;
}

static int report_removal(const struct project *project, const struct policy *policy,
			  const struct rules_edit *edit, const struct setting *setting)
{
	const struct setting *removed = user_rules_find(project, &edit->removed, setting);
	const struct setting *other = user_rules_find(project, &policy->settings, setting);
	AUTO_FREE char *words = as_words(setting);

	if (removed)
		notice("removed '%s' for %s, %s", setting->text, scope(edit),
		       grants_kind(setting->key)->is_live || lend_is_key(setting->key)
			       ? "from now on"
			       : "from the next launch; a running sandbox keeps it");
	else
		notice("your rules for %s have no '%s'; see: projbox policy", scope(edit),
		       setting->text);
	if (other && (other->layer == LAYER_USER || other->layer == LAYER_RULES)) {
		if (!*grants_kind(setting->key)->option)
			mem_replace(&words, text_shell_word(setting->value));
		notice("it still holds by %s; to remove that: projbox %s%s --remove %s",
		       other->source, setting->key == KEY_DENY ? "deny" : "allow",
		       other->layer == LAYER_USER ? " --global" : "", words);
	} else if (other) {
		notice("it still holds by %s", other->source);
	}
	return removed && !other ? 0 : NO_EFFECT;
}

/* A run gets past a file that it cannot parse, but not past a policy that cannot be built. */
static int report_narrowing(const struct project *project, const struct rules_edit *edit,
			    struct error *err)
{
	AUTO_POLICY struct policy *policy = policy_reload(project, &(struct policy){ 0 }, err);
	int status = 0;

	if (!policy)
		return error_at(err, "the rule is saved, but no sandbox can load it");
	SETTINGS_EACH(setting, &edit->add, KEY_DENY)
		notice("denied %s for %s, from now on", setting->value, scope(edit));
	for (size_t i = 0; !edit->add.len && i < edit->remove.len; i++)
		status |= report_removal(project, policy, edit, &edit->remove.items[i]);
	return status;
}

static int save(const struct options *options, struct rules_edit *edit, struct error *err)
{
	bool grants = edit->add.len && !settings_last(&edit->add, KEY_DENY);
	struct project project = { 0 };
	struct trial trial = { 0 };
	int status = 0;

	SETTINGS_EACH(setting, &edit->add, KEY_ANY) {
		if (setting->key == KEY_ALLOW || setting->key == KEY_DENY)
			settings_add(&edit->remove, grants ? KEY_DENY : KEY_ALLOW, setting->value,
				     setting->source, LAYER_RULES, err);
		if (lend_is_key(setting->key))
			settings_add(&edit->remove, setting->key, "no", setting->source,
				     LAYER_RULES, err);
	}
	if ((edit->global ? project_open_anywhere : project_open)(&project, options, err) < 0)
		return -1;
	if (grants && grants_try(&trial, &project, edit, err) < 0)
		return error_at(err, "nothing was saved");
	if (user_rules_edit(&project, edit, err) < 0 ||
	    notify_runs(&project.state, edit->global, err) < 0)
		return -1;
	for (size_t i = 0; edit->global && edit->add.len && i < edit->removed.len; i++)
		notice("removed '%s' from %s", edit->removed.items[i].text,
		       edit->removed.items[i].source);
	if (!grants)
		return report_narrowing(&project, edit, err);
	SETTINGS_EACH(setting, &edit->add, KEY_ANY) {
		int result = report_grant(&project, &trial, edit, setting, err);

		if (result < 0)
			return -1;
		status |= result;
	}
	return status;
}

int rules_save_hosts(const struct options *options, enum key_id key, const struct strv *hosts,
		     struct error *err)
{
	struct rules_edit edit = { 0 };

	STRV_EACH(host, hosts)
		if (settings_add(&edit.add, key, host, keys[key].name, LAYER_RULES, err) < 0)
			return -1;
	return save(options, &edit, err);
}

static int run(struct invocation *call, enum key_id hosts, struct error *err)
{
	struct rules_edit edit = { 0 };

	return grants_parse(&edit, hosts, call, err) < 0 ? -1 : save(call->options, &edit, err);
}

int command_allow(struct invocation *call, struct error *err)
{
	if (!*call->words && terminal_is_attended())
		return picker_run(call->options, err);
	return run(call, KEY_ALLOW, err);
}

int command_deny(struct invocation *call, struct error *err)
{
	return run(call, KEY_DENY, err);
}
