#include "run/banner.h"

#include "agent/own_sandbox.h"
#include "base/path.h"
#include "monitor/explain/socket_risk.h"
#include "policy/variables.h"
#include "repo/hooks.h"
#include "repo/reader.h"
#include "run/approval.h"

static void warn_of_tracked(const struct project *project, const struct plan *plan)
{
	bool certain;
	const char *first = reader_first_tracked(&project->repo, &plan->restricted, &certain);

	if (first)
		notice("warning: git %s %s%s, but hide and readonly govern files, not commits: "
		       "the agent can read its history and commit over it, and git may stumble on "
		       "it",
		       certain ? "tracks" : "may track", path_below(first, plan->root),
		       certain ? "" : " (outside the sparse checkout)");
}

static void mention_hook(const struct project *project)
{
	AUTO_FREE char *marker = path_join(project->state.dir, "hook-mentioned");

	if (!file_exists(project->policy_file) || file_exists(marker) ||
	    hooks_installed(&project->repo))
		return;
	notice("no hook stops agents that run here without projbox; to add it: projbox hook "
	       "install");
	file_replace_exact(marker, &(struct buf){ 0 }, 0600, IGNORE_ERROR);
}

static void print_start_line(const struct project *project, const struct policy *policy,
			     const struct plan *plan)
{
	AUTO_FREE char *root = path_pretty(plan->root, plan->home);
	AUTO_STRV struct strv dropped = { 0 };
	AUTO_BUF struct buf withheld = { 0 };
	size_t hosts = policy->allow.len;

	variables_inherit(NULL, &dropped, &policy->settings);
	if (dropped.len)
		buf_addf(&withheld, " and %zu variable%s withheld", dropped.len,
			 dropped.len == 1 ? "" : "s");
	notice("%s is confined to %s, with %zu host%s allowed%s (see: projbox policy%s%s)",
	       path_base(project->options->command[0]), root, hosts, hosts == 1 ? "" : "s",
	       buf_str(&withheld), project->agent ? " " : "",
	       project->agent ? project->agent->name : "");
}

static void warn_of_sockets(const struct project *project, const struct policy *policy)
{
	SETTINGS_EACH(setting, &policy->settings, KEY_SOCKET) {
		AUTO_FREE char *path = project_path(project, setting->value);
		AUTO_FREE char *risk = socket_risk(&project->presets, path);

		if (risk)
			notice("warning: %s (%s)", risk, setting->source);
	}
}

void banner_print(const struct project *project, const struct policy *policy,
		  const struct plan *plan, bool must_log_in)
{
	if (!project->options->quiet)
		print_start_line(project, policy, plan);
	if (policy_is_waiting(policy)) {
		AUTO_FREE char *summary = approval_summary(policy);

		notice("running without what is not approved: %s; to review it: projbox trust",
		       summary);
	}
	if (path_below_any(plan->home, &project->writable.roots) &&
	    !path_below(plan->home, plan->root))
		state_explain_writable(&project->state, plan->home);
	else if (project->nested &&
		 (policy_is_waiting(policy) || path_below(plan->home, project->nested)))
		state_explain_writable(&project->state, project->nested);
	if (policy->waiting.is_over_bound)
		notice("warning: %s; until then it is read-only inside", approval_over_bound);
	own_sandbox_warn(project, policy);
	warn_of_tracked(project, plan);
	warn_of_sockets(project, policy);
	STRV_EACH(warning, &plan->warnings)
		notice("warning: %s", warning);
	if (project->options->quiet)
		return;
	if (must_log_in && project->agent)
		notice("%s's own login stays outside: log in once in here, and that serves every "
		       "repository",
		       project->agent->name);
	mention_hook(project);
}
