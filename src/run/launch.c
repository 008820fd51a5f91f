/* The steps of a launch, in order. Each concern has its own file; this one only joins them. */
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "agent/cache_clones.h"
#include "agent/environment.h"
#include "agent/import.h"
#include "base/os.h"
#include "base/path.h"
#include "base/text.h"
#include "policy/seed/users_files.h"
#include "repo/discover.h"
#include "repo/reader.h"
#include "report/events.h"
#include "run/aftermath.h"
#include "run/approval.h"
#include "run/banner.h"
#include "run/clone_start.h"
#include "run/editor.h"
#include "run/live_grants.h"
#include "run/phases.h"
#include "run/terminal.h"
#include "run/worker.h"
#include "sandbox/sandbox.h"

static int make_plan(struct run *run, const char *run_id, struct error *err)
{
	if (live_policy_load(&run->live, err) < 0)
		return -1;

	return plan_build(&run->plan, &run->project, run->live.policy, sandbox_platform, run_id,
			  err);
}

static int settle_policy(struct run *run, struct error *err)
{
	char run_id[RUN_ID_LEN + 1];

	text_random_hex(run_id, sizeof(run_id));
	run->live.project = &run->project;
	worker_wake(&run->worker);
	if (make_plan(run, run_id, err) < 0)
		return -1;
	if (policy_is_waiting(run->live.policy) && !run->project.options->trust &&
	    terminal_is_attended()) {
		approval_show(run->live.policy);
		if (approval_confirm("approve?") == 1 &&
		    (trust_approve(&run->project, &run->live.policy->proposal, err) < 0 ||
		     make_plan(run, run_id, err) < 0))
			return -1;
	}
	if (run->project.options->strict && policy_is_waiting(run->live.policy)) {
		approval_show(run->live.policy);
		error_set(err, "--strict runs nothing while policy waits for approval");
		return error_hint(err, "run 'projbox trust', or in CI add --trust");
	}
	sandbox_try_overlays(&run->plan, false);
	run->waiting_at_launch = approval_summary(run->live.policy);
	return trust_keep_restrictions(&run->project, &run->live.policy->proposal, err);
}

static char *answer_question(void *context, const char *question)
{
	struct run *run = context;
	AUTO_JSON json_t *answer = saver_answer(run->saver, question);

	if (answer)
		return json_dumps(answer, 0);
	answer = live_policy_answer(&run->live, question);
	transparent_explain(answer, &run->transparent, &run->live.judge);
	report_explain(&run->report, answer);
	return answer ? json_dumps(answer, 0) : NULL;
}

static int find_own_server(void *context, int port)
{
	return ports_find_own(&((struct run *)context)->ports, port);
}

/* Nothing before the fork may leave a thread running, or hold a key for the child to inherit. */
static int start_sandbox(struct run *run, struct error *err)
{
	struct monitor_config config = { &run->loop,
					 &run->project,
					 &run->live.judge,
					 &run->journal,
					 run->plan.shared_dir,
					 answer_question,
					 find_own_server,
					 run,
					 transparent_inside(&run->transparent) };
	AUTO_STRV struct strv argv = { 0 };
	AUTO_STRV struct strv env = { 0 };

	if (run->project.agent)
		users_files_adopt_proxy(&run->project);
	if (environment_check(&run->project, err) < 0 ||
	    (run->plan.clone &&
	     clone_start(&run->project, run->live.policy, &run->plan, err) < 0) ||
	    !(run->monitor = monitor_new(&config, err)) ||
	    !(run->sandbox = sandbox_new(
		      &run->plan, transparent_is_wanted(&run->live.policy->settings), err)) ||
	    rundir_create(&run->dir, &run->project, &run->plan, err) < 0)
		return -1;
	os_keep_anonymous_files_in(run->plan.run_dir);
	run->guard = (struct run_guard){ .project = &run->project,
					 .plan = &run->plan,
					 .judge = &run->live.judge,
					 .sandbox = run->sandbox,
					 .journal = &run->journal };
	if (run_guard_start(&run->guard, err) < 0 ||
	    import_in(&run->project, run->live.policy, &run->plan, err) < 0)
		return -1;
	if (environment_build(&env, &run->project, run->live.policy, &run->plan, run->monitor,
			      sandbox_proxy_port(run->sandbox), err) < 0 ||
	    environment_arguments(&argv, &env, &run->project, run->live.policy, &run->plan, err) <
		    0)
		return -1;
	if (!run->project.speaks_acp)
		return sandbox_start(run->sandbox, &argv, &env, err);
	AUTO_CLOSE int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
	if (editor_start(&run->editor, run->live.policy, err) < 0 ||
	    sandbox_start(run->sandbox, &argv, &env, err) < 0)
		return -1;
	/* The filter must see the agent's end. */
	dup2(nothing, STDIN_FILENO);
	dup2(nothing, STDOUT_FILENO);
	return 0;
}

static int note_writable_roots(const struct run *run, struct error *err)
{
	for (size_t i = 0; i < run->plan.rule_count; i++) {
		const struct path_rule *rule = &run->plan.rules[i];

		if (rule->access == ACCESS_WRITE && rule->kind == PATH_PLAIN &&
		    !path_below(rule->path, run->plan.run_dir) &&
		    !(run->plan.clone && path_below_any(rule->path, &run->plan.checkouts)) &&
		    strcmp(path_base(rule->path), run->plan.run_id) != 0 &&
		    state_note_writable(&run->project.state, rule->path, err) < 0)
			return -1;
	}
	return 0;
}

/* This runs while the sandbox is setting itself up. */
static int prepare_files(struct run *run, struct error *err)
{
	const struct policy *policy = run->live.policy;
	AUTO_FREE char *logs = path_join(run->project.state.dir, "logs");

	if (journal_open(&run->journal, logs, run->plan.run_id, err) < 0)
		return -1;
	report_init(&run->report, &run->journal, &run->project, &run->live.judge);
	notifier_init(&run->notifier, &run->loop, &run->project, &run->live.judge);
	run->journal.observe = supervise_observe;
	run->journal.context = run;
	if (run_guard_await(&run->guard, err) < 0)
		return -1;
	run->saver = saver_start(&run->project, policy, &run->plan, &run->dir);
	status_init(&run->status, &run->project, &run->plan);
	status_update(&run->status, run->monitor, &run->ports, &run->report.refusals);
	if (note_writable_roots(run, err) < 0 ||
	    state_note_checkout(&run->project.state, &run->project.repo, err) < 0)
		return -1;
	cache_clones_make(&run->project, &run->plan);
	run->caches = os_identity(run->project.state.cache);
	run->logins = logins_new(&run->project, policy);
	logins_sync(run->logins);
	return run_guard_watch(&run->guard, run->dir.lock, err);
}

static void on_rules_changed(void *context)
{
	struct run *run = context;

	if (run->monitor)
		monitor_recheck(run->monitor);
	if (run->ports.monitor)
		ports_update_local(&run->ports);
	if (run->ports.monitor && sandbox_platform == PLATFORM_LINUX)
		live_grants_apply(&run->live, &run->plan, run->sandbox);
}

static int start_network(struct run *run, struct error *err)
{
	int listeners[2], result = uv_loop_init(&run->loop);

	if (result < 0)
		return error_set(err, "cannot start the event loop: %s", uv_strerror(result));

	signal(SIGPIPE, SIG_IGN);
	run->live.loop = &run->loop;
	run->live.plan = &run->plan;
	run->live.journal = &run->journal;
	run->live.changed = on_rules_changed;
	run->live.context = run;
	if (monitor_start(run->monitor, link_release(&run->worker.link), err) < 0 ||
	    sandbox_proxy_listeners(run->sandbox, listeners, err) < 0)
		return -1;
	for (size_t i = 0; i < ARRAY_LEN(listeners); i++)
		if (listeners[i] >= 0)
			monitor_listen(run->monitor, listeners[i], 0);
	run->ports = (struct ports){ .loop = &run->loop,
				     .sandbox = run->sandbox,
				     .monitor = run->monitor,
				     .judge = &run->live.judge,
				     .journal = &run->journal };
	ports_update_local(&run->ports);
	if (live_policy_start(&run->live, run->dir.control, err) < 0)
		return -1;
	transparent_start(&run->transparent, &run->ports);
	return monitor_await_worker(run->monitor, err);
}

int run_launch(struct run *run, const struct options *options, struct error *err)
{
	if ((options->report && summary_open(&run->summary, options->report, err) < 0) ||
	    worker_start(&run->worker, err) < 0 || project_open(&run->project, options, err) < 0)
		return -1;
	discover_stop();
	if (repo_check_environment(&run->project.repo, err) < 0 || settle_policy(run, err) < 0 ||
	    start_sandbox(run, err) < 0 || prepare_files(run, err) < 0)
		return -1;
	events_log_start(&run->journal, &run->project, run->live.policy, &run->plan);
	if (start_network(run, err) < 0)
		return -1;
	banner_print(&run->project, &run->live.judge, &run->plan, logins_missing(run->logins));
	reader_close();
	STRV_EACH(id, &run->dir.unreported)
		aftermath_report(&run->project, id);
	if (run->live.flags && flags_problem(run->live.flags))
		notice("%s", flags_problem(run->live.flags));
	if (chdir("/") < 0)
		return error_errno(err, "cannot leave the worktree");
	if (run_guard_await(&run->guard, err) < 0)
		return -1;
	saver_await(run->saver, &run->loop, run->sandbox);
	return supervise_start(run, err);
}
