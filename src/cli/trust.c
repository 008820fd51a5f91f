#include "cli/args.h"
#include "cli/commands.h"
#include "run/approval.h"
#include "run/rundir.h"
#include "sandbox/sandbox.h"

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
	int status = yes || !waiting ? 0 : approval_require("approve?", "approved", err);
	if (status < 0)
		return error_hint(err, "run it on a terminal, or after reading the lines above: "
				       "projbox trust --yes");
	if (status)
		return status;
	if (trust_approve(project, &policy->proposal, err) < 0)
		return -1;
	notice("%s", waiting || policy->waiting.is_over_bound ? "approved"
							      : "nothing waits for approval");
	return 0;
}

int command_trust(struct invocation *call, struct error *err)
{
	struct project project = { 0 };

	if (project_open(&project, call->options, err) < 0)
		return -1;
	int result = args_has(call, "--revoke") ? revoke_grants(&project, err)
						: approve(&project, args_has(call, "--yes"), err);
	if (result)
		return result;
	return rundir_notify_all(project.state.dir, err) < 0 ? -1 : 0;
}
