#include "cli/trial.h"

#include <unistd.h>

#include "base/path.h"
#include "base/text.h"
#include "plan/path_rules.h"
#include "sandbox/sandbox.h"

/* Refuses paths that the plan accepts, but that would make a launch fail. */
static int check_path(const struct project *project, const struct trial *trial,
		      const struct setting *setting, bool global, struct error *err)
{
	AUTO_STRV struct strv links = { 0 };
	AUTO_FREE char *path = project_path(project, setting->value);
	AUTO_FREE char *blocked = NULL;
	AUTO_FREE char *real = path_examine(path, &links, &blocked, err);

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

int trial_run(struct trial *trial, struct project *project, const struct rules_edit *edit,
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
