/* `projbox allow` and `projbox deny`. */
#include <string.h>
#include <unistd.h>

#include "base/path.h"
#include "base/text.h"
#include "cli/args.h"
#include "cli/ask.h"
#include "cli/commands.h"
#include "cli/trial.h"
#include "monitor/explain/explain.h"
#include "monitor/explain/socket_risk.h"
#include "monitor/lend/lend.h"
#include "policy/push_rules.h"
#include "run/rundir.h"
#include "run/terminal.h"

/* The exit status when the rule was saved, but another rule overrides it. */
#define NO_EFFECT 1

static const struct grant_kind {
	const char *option; /* "" for hosts */
	const char *example;
	enum key_id key;
	bool is_live; /* running sandboxes obey it */
} kinds[] = {
	{ "", "example.com", KEY_ALLOW, true },
	{ "", "example.com", KEY_DENY, true },
	{ "--write", "~/notes", KEY_WRITE, false },
	{ "--read", "~/.aws/config", KEY_READ, false },
	{ "--socket", "/run/postgresql", KEY_SOCKET, false },
	{ "--device", "/dev/dri", KEY_DEVICE, false },
	{ "--pass", "MY_TOKEN", KEY_PASS, false },
	{ "--push", "'release/*'", KEY_PUSH_ALSO, true },
	{ "--force", "my-branch", KEY_FORCE, true },
	{ "--fetch", "git@example.com:team/library.git", KEY_FETCH, false },
	{ "--route", "'POST api.example.com/v1/search'", KEY_ROUTE, true },
	/* These come last, and share one option, whose value names the key. */
	{ "--lend", "signing", KEY_LEND_SIGNING, false },
	{ "--lend", "pulls", KEY_LEND_PULLS, true },
	{ "--lend", "clipboard", KEY_LEND_CLIPBOARD, true },
	{ "--lend", "browser", KEY_LEND_BROWSER, true },
	{ "--lend", "registries", KEY_LEND_REGISTRIES, false },
};

static const struct grant_kind *kind_of(enum key_id key)
{
	for (size_t i = 0; i < ARRAY_LEN(kinds); i++)
		if (kinds[i].key == key)
			return &kinds[i];
	return kinds;
}

/* Links stay as they are written, for the plan to judge: the agent may have made one. */
static char *spell_path(const char *word, struct error *err)
{
	AUTO_FREE char *home = repo_find_home(err);
	AUTO_FREE char *cwd = home ? getcwd(NULL, 0) : NULL;

	if (home && !cwd)
		error_errno(err, "cannot tell the working directory");
	if (!cwd)
		return NULL;
	AUTO_FREE char *absolute = path_expand(word, home, cwd);
	AUTO_FREE char *clean = path_clean(absolute);
	return path_pretty(clean, home);
}

static int add_word(struct settings *list, const struct grant_kind *kind, const char *word,
		    struct error *err)
{
	const struct key *key = &keys[kind->key];
	AUTO_STRV struct strv values = { 0 };

	if (key->shape == SHAPE_WORDS || lend_is_key(kind->key)) {
		strv_split(&values, word, ", ");
	} else if (*word) {
		char *value = key->check == value_path ? spell_path(word, err) : xstrdup(word);

		if (!value)
			return -1;
		strv_take(&values, value);
	}
	STRV_EACH(value, &values) {
		bool is_loan = lend_is_key(kind->key);
		int id = is_loan ? lend_find_key(value, err) : (int)kind->key;

		if (id == KEY_ALLOW && text_made_of(value, "0123456789-"))
			return error_set(
				err,
				"'%s' is no host; for ports of this machine, write: localhost:%s",
				value, value);
		if (id < 0 ||
		    settings_add(list, (enum key_id)id, is_loan ? "yes" : value,
				 *kind->option ? kind->option : key->name, LAYER_RULES, err) < 0)
			return -1;
	}
	return 0;
}

static int refuse_empty(const char *command, const struct grant_kind *kind, struct error *err)
{
	if (*kind->option)
		error_set(err, "%s needs a value", kind->option);
	else
		error_set(err, "'%s' needs a host", command);
	return error_hint(err, "for example: projbox %s %s%s%s", command, kind->option,
			  *kind->option ? " " : "", kind->example);
}

static const struct grant_kind *find_option(const char *name)
{
	for (size_t i = 0; i < ARRAY_LEN(kinds); i++)
		if (!strcmp(kinds[i].option, name))
			return &kinds[i];
	return NULL;
}

/*
 * Parses the words after `allow`, or after `deny` if `hosts` is KEY_DENY, into what to add or, with
 * --remove, to remove. An option holds for the words up to the next one.
 */
static int parse_edit(struct rules_edit *edit, enum key_id hosts, struct invocation *call,
		      struct error *err)
{
	const struct grant_kind *kind = kind_of(hosts);
	bool is_literal = call->all_literal;
	size_t before = 0;

	for (char **args = call->words; *args; args++) {
		const char *value = *args;

		if (!is_literal && !strcmp(*args, "--")) {
			is_literal = true;
			continue;
		}
		if (!is_literal && **args == '-' &&
		    !(kind->key == KEY_PUSH_ALSO && !strcmp(*args, PUSH_OPTIONS))) {
			AUTO_FREE char *name = xstrndup(*args, strcspn(*args, "="));
			const struct grant_kind *found = find_option(name);

			if (!found && args_add_switch(call, name, err) < 0)
				return -1;
			value = strchr(*args, '=') ? *args + strlen(name) + 1 : NULL;
			if (!found && value)
				return error_set(err, "%s takes no value", name);
			if (found && hosts == KEY_DENY) {
				error_set(err, "'deny' takes hosts alone");
				return error_hint(
					err, "to take a grant back: projbox allow --remove %s ...",
					name);
			}
			if (found && *kind->option && edit->add.len == before)
				return refuse_empty(call->name, kind, err);
			if (found) {
				kind = found;
				before = edit->add.len;
			}
		}
		if (value && add_word(&edit->add, kind, value, err) < 0)
			return -1;
	}
	if (edit->add.len == before)
		return refuse_empty(call->name, kind, err);
	edit->global = args_has(call, "--global");
	if (args_has(call, "--remove")) {
		edit->remove = edit->add;
		edit->add = (struct settings){ 0 };
	}
	return 0;
}

static const char *scope(const struct rules_edit *edit)
{
	return edit->global ? "all repositories" : "this repository";
}

/* The setting as the words that `allow` takes for it. */
static char *as_words(const struct setting *setting)
{
	const char *option = kind_of(setting->key)->option;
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
		result |= rundir_notify_all(dir, err);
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
			bool must_wait, struct error *err)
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
	bool is_live = kind_of(setting->key)->is_live ||
		       (explain_grant_is_live(setting->key) && !must_wait);
	notice("allowed %s for %s, %s", words, scope(edit),
	       is_live ? "from now on" : "from the next launch");
	if (lend_is_key(setting->key))
		JSON_EACH(note, json_object_get(answer, "notes"))
			notice("%s", json_string_value(note));
	AUTO_FREE char *risk =
		setting->key == KEY_SOCKET ? socket_risk(&project->presets, path) : NULL;
	if (risk)
		notice("warning: %s", risk);
	const struct host_rule *range = trial->policy->local_range;
	if (range && !strcmp(range->text, setting->text))
		notice("warning: that " POLICY_RANGE_OPENS);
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
		       kind_of(setting->key)->is_live || lend_is_key(setting->key)
			       ? "from now on"
			       : "from the next launch; a running sandbox keeps it");
	else
		notice("your rules for %s have no '%s'; see: projbox policy", scope(edit),
		       setting->text);
	if (other && (other->layer == LAYER_USER || other->layer == LAYER_RULES)) {
		if (!*kind_of(setting->key)->option)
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

/* `git push` and `why --push` take a remote before the branch, but a grant holds for them all. */
static int refuse_remote(const struct remotes *remotes, const struct settings *grants,
			 struct error *err)
{
	SETTINGS_EACH(first, grants, KEY_ANY) {
		const struct setting *next = settings_next(grants, first, first->key);

		if (!next || (first->key != KEY_PUSH_ALSO && first->key != KEY_FORCE))
			continue;
		for (size_t i = 0; i < remotes->len; i++) {
			if (strcmp(remotes->items[i].name, first->value) != 0)
				continue;
			AUTO_FREE char *words = as_words(next);

			error_set(err, "'%s' is a remote, but %s takes branches, on every remote",
				  first->value, first->source);
			return error_hint(
				err,
				"write: projbox allow %s; a branch of that name is refs/heads/%s",
				words, first->value);
		}
	}
	return 0;
}

/* A launch records what it could write, and removing the grant does not remove that record. */
static void warn_of_home(const struct project *project, const struct settings *grants)
{
	SETTINGS_EACH(setting, grants, KEY_WRITE) {
		AUTO_FREE char *real = project_resolve(project, setting->value);

		if (path_below(project->repo.home, real))
			notice("warning: '%s' lets the agent change your whole home; after "
			       "one launch with it, no remote, tool or settings file there counts "
			       "as yours, even once you take it back, so name a narrower directory",
			       setting->text);
	}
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
	if (grants && (refuse_remote(&project.repo.remotes, &edit->add, err) < 0 ||
		       trial_run(&trial, &project, edit, err) < 0))
		return error_at(err, "nothing was saved");
	warn_of_home(&project, &edit->add);
	if (user_rules_edit(&project, edit, err) < 0)
		return -1;
	int must_wait = notify_runs(&project.state, edit->global, err);
	if (must_wait < 0)
		return -1;
	for (size_t i = 0; edit->global && edit->add.len && i < edit->removed.len; i++)
		notice("removed '%s' from %s", edit->removed.items[i].text,
		       edit->removed.items[i].source);
	if (!grants)
		return report_narrowing(&project, edit, err);
	SETTINGS_EACH(setting, &edit->add, KEY_ANY) {
		int result = report_grant(&project, &trial, edit, setting, must_wait, err);

		if (result < 0)
			return -1;
		status |= result;
	}
	return status;
}

static int run(struct invocation *call, enum key_id hosts, struct error *err)
{
	struct rules_edit edit = { 0 };

	return parse_edit(&edit, hosts, call, err) < 0 ? -1 : save(call->options, &edit, err);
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
