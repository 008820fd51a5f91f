#include "cli/args.h"
#include "cli/commands.h"
#include "run/approval.h"
#include "run/rundir.h"
#include "sandbox/sandbox.h"

#define DECLINED 1

/*
 * Keeps the restrictions, since the agent may have cut them from the file. An approval that cannot
 * be read is removed whole.
 */
static int revoke_grants(const struct project *project, struct error *err)
{
	AUTO_SETTINGS struct settings approval = { 0 };
	AUTO_SETTINGS struct settings kept = { 0 };

	trust_read_approval(&approval, project, err);
	SETTINGS_EACH(setting, &approval, KEY_ANY)
		if (keys_trust(setting->key, setting->value) == TRUST_RESTRICTION)
			settings_copy(&kept, setting);
	if (trust_approve(project, &kept, err) < 0)
		return -1;
	notice("the approval is revoked; only restrictions hold now");
	return 0;
}

static int approve(struct project *project, bool yes, struct error *err)
{
	AUTO_POLICY struct policy *policy = policy_load(project, err);

	if (!policy || plan_check_proposal(project, policy, sandbox_platform, err) < 0)
		return -1;
	bool waiting = policy_is_waiting(policy);
	approval_show(policy);
	int answer = yes || !waiting ? 1 : approval_ask();
	if (answer < 0) {
		error_set(err, "there is nobody to ask, so nothing was approved");
		return error_hint(err, "run it on a terminal, or after reading the lines above: "
				       "projbox trust --yes");
	}
	if (!answer) {
		notice("nothing was approved");
		return DECLINED;
	}
	if (trust_approve(project, &policy->proposal, err) < 0)
		return -1;
	notice("%s", waiting || policy->waiting.is_over_bound ? "approved"
							      : "nothing waits for approval");
	return 0;
}

int command_trust(const struct options *options, char **args)
{
	bool yes = false, revoking = false;
	const struct switch_option switches[] = { { "--yes", &yes },
						  { "--revoke", &revoking },
						  { 0 } };
	AUTO_PROJECT struct project project = { 0 };
	struct options plain = *options;
	struct error err;

	plain.trust = false;
	if (args_only_switches(args, switches, "trust", &err) < 0 ||
	    args_require_outside("trust", &err) < 0 || project_open(&project, &plain, &err) < 0)
		return error_print(&err);
	int result = revoking ? revoke_grants(&project, &err) : approve(&project, yes, &err);
	if (result == 0)
		result = rundir_notify_all(&project.state, &err);
	return result < 0 ? error_print(&err) : result;
}
