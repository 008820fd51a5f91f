#include "run/banner.h"

#include "agent/omissions.h"
#include "agent/own_sandbox.h"
#include "base/path.h"
#include "base/text.h"
#include "monitor/explain/socket_risk.h"
#include "plan/path_rules.h"
#include "policy/clone.h"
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
		       certain ? "tracks" : "may track", path_below(first, project->repo.root),
		       certain ? "" : " (outside the sparse checkout)");
}

static void mention_once(const char *dir, const char *marker, const char *text)
{
	AUTO_FREE char *path = path_join(dir, marker);

	if (file_exists(path))
		return;
	notice("%s", text);
	file_replace_exact(path, &(struct buf){ 0 }, 0600, IGNORE_ERROR);
}

/* The command itself would say only that there is no such file. */
static void mention_hidden_arguments(const struct project *project, const struct plan *plan)
{
	for (char *const *word = project->options->command + 1; *word; word++) {
		AUTO_FREE char *path = path_join(plan->cwd, *word), *real = path_real(path);
		const struct path_verdict verdict = path_rules_decide(plan, real);

		if (verdict.origin.restriction != RESTRICTION_HOME || !file_exists(real) ||
		    path_below(plan->root, real))
			continue;
		AUTO_FREE char *pretty = path_pretty(real, plan->home);
		AUTO_FREE char *quoted = text_shell_word(real);
		notice("%s is hidden inside; to show it: projbox allow --read %s", pretty, quoted);
	}
}

static void print_start_line(const struct project *project, const struct judge *judge,
			     const struct plan *plan)
{
	const struct policy *policy = judge->policy;
	const struct flag_rules *flag = judge->flag_rules;
	AUTO_FREE char *root = path_pretty(project->repo.root, plan->home);
	AUTO_STRV struct strv dropped = { 0 };
	AUTO_BUF struct buf withheld = { 0 };
	size_t hosts = policy->allow.len;

	if (plan->clone)
		mem_replace(&root, xasprintf("%s, a private copy of %s", plan->clone->name, root));
	variables_inherit(NULL, &dropped, &policy->settings);
	if (flag && flag->kill)
		hosts = 0;
	if (hosts && (policy->only.len || (flag && flag->only.len)))
		buf_adds(&withheld, " as far as 'only' has them");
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

static void warn_of_network(const struct judge *judge, const struct plan *plan)
{
	const struct host_rule *range = judge->policy->local_range;
	const struct flag_rules *flag = judge->flag_rules;

	if (flag && flag->kill)
		notice("warning: the kill switch is on (%s), so no host can be reached%s%s",
		       flag->source, flag->note ? "; its note says: " : "",
		       flag->note ? flag->note : "");
	if (range && plan->platform == PLATFORM_MACOS && !plan->loopback_open)
		notice("warning: on macOS '%s' (%s) holds only for clients that use the proxy; "
		       "name each port, or set 'loopback = open' below [macos]",
		       range->text, range->source);
}

void banner_print(const struct project *project, const struct judge *judge, const struct plan *plan,
		  bool must_log_in)
{
	const struct policy *policy = judge->policy;

	if (!project->options->quiet)
		print_start_line(project, judge, plan);
	warn_of_network(judge, plan);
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
	SETTINGS_EACH(line, &project->options->settings, KEY_PASS)
		if (!project->speaks_acp && !strchr(line->value, '*') && !getenv(line->value))
			notice("warning: --pass names %s, which is not set", line->value);
	STRV_EACH(warning, &plan->warnings)
		notice("warning: %s", warning);
	if (project->options->quiet)
		return;
	if (project->agent && settings_is(&policy->settings, KEY_STATE, "project"))
		omissions_name(project, plan);
	if (must_log_in && project->agent)
		notice("%s's own login stays outside: log in once in here, and that serves every "
		       "repository",
		       project->agent->name);
	if (policy->local_range)
		notice("'%s' (%s) " POLICY_RANGE_OPENS, policy->local_range->text,
		       policy->local_range->source);
	mention_hidden_arguments(project, plan);
	if (settings_is(&policy->settings, KEY_HOME, "hidden"))
		mention_once(project->state.root, "home-mentioned",
			     "your home is hidden inside, but for tools and their settings; to see "
			     "what a command misses: projbox --explain COMMAND");
	if (file_exists(project->policy_file) && !hooks_installed(&project->repo))
		mention_once(
			project->state.dir, "hook-mentioned",
			"no hook stops agents that run here without projbox; to add it: projbox "
			"hook install");
}
