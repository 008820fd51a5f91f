#include "cli/ask.h"

#include <signal.h>
#include <string.h>

#include "base/output.h"
#include "base/text.h"
#include "inside/control_client.h"
#include "plan/overlays.h"
#include "run/live_policy.h"
#include "run/transparent.h"
#include "sandbox/sandbox.h"

static void stop_loop(void *loop)
{
	uv_stop(loop);
}

static json_t *ask_with_flags(struct live_policy *live, const char *question, struct error *err)
{
	live->context = live->loop = uv_default_loop();
	if (!live->loop) {
		error_set(err, "cannot start the event loop");
		return NULL;
	}
	signal(SIGPIPE, SIG_IGN);
	if (live_policy_start_flags(live, err) < 0)
		return NULL;
	/* Even if `required` would stop a launch, the answer shows the flag's status. */
	flags_await(live->flags, IGNORE_ERROR);
	json_t *answer = live_policy_answer(live, question);
	while (control_is_pending(answer)) {
		uv_run(live->loop, UV_RUN_ONCE);
		json_decref(answer);
		answer = live_policy_answer(live, question);
	}
	live_policy_stop(live);
	return answer;
}

json_t *ask_project(struct project *project, const char *question, struct error *err)
{
	struct plan plan = { 0 };
	AUTO_FREE char *kind = xstrndup(question, strcspn(question, " "));
	struct live_policy live = { .project = project, .plan = &plan, .changed = stop_loop };

	if (live_policy_load(&live, err) < 0 ||
	    plan_build(&plan, project, live.policy, sandbox_platform, "RUN", err) < 0)
		return NULL;

	const char *path = strchr(question, '/');
	if (path && overlays_holding(&plan, path))
		sandbox_try_overlays(&plan, false);
	json_t *answer =
		flags_configured(live.policy) && !text_among(kind, "read write variable lend")
			? ask_with_flags(&live, question, err)
			: live_policy_answer(&live, question);
	if (answer && !strcmp(question, "policy"))
		json_object_set_new(answer, "warnings", json_from_strv(&plan.warnings));
	struct transparent transparent = { 0 };
	if (*json_text(answer, "host"))
		transparent_check(&live.policy->settings, &transparent.obstacle);
	transparent_explain(answer, &transparent, &(struct judge){ .policy = live.policy });
	/* `allow` asks once for each of its hosts. */
	policy_release(&live.policy);
	return answer;
}

json_t *ask_policy(const struct options *options, const char *question, struct error *err)
{
	struct project project = { 0 };

	if (sandbox_is_inside())
		return control_ask(question, err);
	return project_open(&project, options, err) < 0 ? NULL
							: ask_project(&project, question, err);
}

void ask_print_flag_status(const json_t *answer)
{
	const json_t *flag = json_object_get(answer, "launchdarkly"),
		     *version = json_object_get(flag, "version");
	AUTO_FREE char *number = json_is_number(version)
					 ? xasprintf(" v%.0f", json_number_value(version))
					 : xstrdup("");

	if (flag)
		output_line("launchdarkly %s%s: %s", json_text(flag, "flag"), number,
			    json_text(flag, "status"));
}
