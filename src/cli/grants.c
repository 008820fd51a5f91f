#include "cli/grants.h"

#include <string.h>
#include <unistd.h>

#include "base/path.h"
#include "base/text.h"
#include "monitor/lend/lend.h"
#include "plan/path_rules.h"
#include "policy/push_rules.h"
#include "sandbox/sandbox.h"

static const struct grant_kind kinds[] = {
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
	{ "--lend", "registries", KEY_LEND_REGISTRIES, false },
};

const struct grant_kind *grants_kind(enum key_id key)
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

int grants_parse(struct rules_edit *edit, enum key_id hosts, struct invocation *call,
		 struct error *err)
{
	const struct grant_kind *kind = grants_kind(hosts);
	bool is_literal = false;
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

/* Refuses paths that the plan accepts, but that would make a launch fail. */
static int check_path(const struct project *project, const struct trial *trial,
		      const struct setting *setting, bool global, struct error *err)
{
	AUTO_STRV struct strv links = { 0 };
	AUTO_FREE char *path = project_path(project, setting->value);
	AUTO_FREE char *real = path_resolve(path, &links, err);
	AUTO_FREE char *blocked = path_blocked_by(path);

	if (!real)
		return -1;
	if (blocked) {
		error_set(err, "%s lies in %s, which you cannot search", path, blocked);
		return error_hint(err, "a sandbox never has more rights than you");
	}
	STRV_EACH(link, &links) {
		if (!global || !state_was_writable(&project->state, link))
			continue;
		error_set(err, "%s leads through the link %s, which an agent could redirect", path,
			  link);
		return error_hint(err, "name the real path");
	}
	if (setting->key == KEY_DEVICE &&
	    (!text_after(real, "/dev/") || path_below(real, "/dev/shm") ||
	     path_below(real, "/dev/pts"))) {
		error_set(err, "%s is not a device that a sandbox can be given", path);
		return error_hint(err, "name one below /dev, or use --read or --write");
	}
	if (setting->key == KEY_WRITE && project_is_config(project, real)) {
		error_set(err, "%s holds settings that act outside the sandbox, and stays locked",
			  path);
		return error_hint(err, "make that change outside the sandbox");
	}
	if (setting->key != KEY_WRITE || !strv_has(&trial->plan.directories, real))
		return 0;
	/* The path may be a locked file that is missing, so do not make a directory there. */
	if (!path_rules_is_writable(&trial->plan, real)) {
		struct origin origin = path_rules_decide(&trial->plan, real).origin;

		error_set(err, "%s does not exist, and '%s' (%s) would keep it from being written",
			  path, origin.rule, origin.source);
		return error_hint(err, "make that change outside the sandbox");
	}
	while (!file_exists(real))
		mem_replace(&real, path_parent(real));
	if (file_is_dir(real) && access(real, W_OK) == 0)
		return 0;
	error_set(err, "%s does not exist, and cannot be created in %s", path, real);
	return error_hint(err, "check the spelling, or create it first");
}

/* Refused here: a host's first route would block all its other paths, and so grant nothing. */
static int check_route(const struct policy *policy, const struct setting *setting, bool global,
		       struct error *err)
{
	AUTO_FREE char *sample = pattern_sample(setting->parts->host);
	struct target target;

	if (target_parse(&target, sample, 0, err) < 0)
		return -1;
	if (global)
		error_set(err, "--route cannot be --global, as it would limit its host everywhere");
	else if (!request_is_limited(&policy->requests, &target))
		error_set(err, "no 'route' or 'download' line limits requests to %s",
			  setting->parts->host);
	else
		return 0;
	return error_hint(err, "to limit a host, write 'route' under [inspect] in a policy file");
}

static int build(struct trial *trial, struct project *project, const struct settings *grants,
		 struct error *err)
{
	const struct options *usual = project->options;
	struct options options = *usual;
	int result = -1;

	options.settings = *grants;
	project->options = &options;
	if ((trial->policy = policy_load(project, err)))
		result = plan_build(&trial->plan, project, trial->policy, sandbox_platform, "RUN",
				    err);
	project->options = usual;
	return result;
}

int grants_try(struct trial *trial, struct project *project, const struct rules_edit *edit,
	       struct error *err)
{
	bool only_hosts = true;

	SETTINGS_EACH(setting, &edit->add, KEY_ANY)
		only_hosts &= setting->key == KEY_ALLOW;
	/* An agent that breaks the repository's file must not stop the user from allowing hosts. */
	if (build(trial, project, &(struct settings){ 0 }, err) < 0)
		return only_hosts ? 0 : -1;
	SETTINGS_EACH(setting, &edit->add, KEY_ROUTE)
		if (check_route(trial->policy, setting, edit->global, err) < 0)
			return -1;
	if (build(trial, project, &edit->add, err) < 0)
		return -1;
	SETTINGS_EACH(setting, &edit->add, KEY_ANY)
		if (keys[setting->key].check == value_path &&
		    check_path(project, trial, setting, edit->global, err) < 0)
			return -1;
	return 0;
}
