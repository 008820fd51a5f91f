/* The life of a run, in order. Each concern has its own file; this one only joins them. */
#include "run/run.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/cache_clones.h"
#include "agent/environment.h"
#include "agent/import.h"
#include "agent/login.h"
#include "agent/sessions.h"
#include "base/os.h"
#include "base/path.h"
#include "base/program.h"
#include "base/text.h"
#include "ipc/spawner.h"
#include "monitor/explain/nesting.h"
#include "policy/limits.h"
#include "policy/seed/users_files.h"
#include "repo/discover.h"
#include "repo/reader.h"
#include "report/events.h"
#include "report/files.h"
#include "report/findings.h"
#include "report/report.h"
#include "report/summary.h"
#include "run/aftermath.h"
#include "run/approval.h"
#include "run/banner.h"
#include "run/clone_return.h"
#include "run/clone_start.h"
#include "run/editor.h"
#include "run/guard.h"
#include "run/live_grants.h"
#include "run/live_policy.h"
#include "run/loopback.h"
#include "run/notifier.h"
#include "run/ports.h"
#include "run/rundir.h"
#include "run/saver.h"
#include "run/status.h"
#include "run/terminal.h"
#include "run/transparent.h"
#include "run/worker.h"
#include "sandbox/sandbox.h"

/* The tick slows down once nothing has happened for some time. */
#define FIRST_TICK_MS 25
#define TICK_MS 100
#define IDLE_TICK_MS 500
#define IDLE_AFTER_MS 3000
#define LOGIN_SYNC_MS 2000
/* A search for servers asks the kernel about each of the user's processes, so it slows down too. */
#define TICKS_PER_SERVER_SEARCH 5
#define TICKS_PER_LATE_SERVER_SEARCH 50
#define LATE_AFTER_TICKS 600

struct run {
	struct project project;
	struct live_policy live;
	struct plan plan;
	struct rundir dir;
	struct journal journal;
	struct report report;
	struct notifier notifier;
	struct status status;
	struct sandbox *sandbox;
	struct child worker;
	struct monitor *monitor;
	bool lost_worker;
	struct ports ports;
	struct transparent transparent;
	struct run_guard guard;
	struct saver *saver;
	struct logins *logins;
	int closed_port; /* of a server inside */
	char *waiting_at_launch;
	struct confined editor; /* the filter of an ACP agent */
	struct summary_file summary;
	json_t *outcome; /* what has come back from a private copy */
	char *caches;	 /* their directory's identity at launch */

	uv_loop_t loop;
	uv_timer_t tick;
	uv_prepare_t before_wait;
	unsigned ticks;
	uint64_t idle_from_ms, login_sync_ms;
	int wait_status;
};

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

static void on_tick(uv_timer_t *timer);

static void stay_alert(struct run *run)
{
	run->idle_from_ms = uv_now(&run->loop) + IDLE_AFTER_MS;
	if (uv_is_active((uv_handle_t *)&run->tick) && uv_timer_get_repeat(&run->tick) != TICK_MS)
		uv_timer_start(&run->tick, on_tick, TICK_MS, TICK_MS);
}

static void on_event(void *context, const json_t *event)
{
	struct run *run = context;

	stay_alert(run);
	report_observe(&run->report, event);
	notifier_observe(&run->notifier, event);
	logins_observe(run->logins, event);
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
	run->journal.observe = on_event;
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

/* An agent without a network can do nothing useful, so the run ends with its worker. */
static void mind_worker(struct run *run)
{
	const char *failure = monitor_failure(run->monitor);

	if (!failure || run->lost_worker)
		return;
	run->lost_worker = true;
	child_end(&run->worker, true);
	sandbox_signal_all(run->sandbox, SIGKILL);
	AUTO_FREE char *message = xasprintf(
		"%s, so every connection was cut and the run was ended; start projbox again",
		failure);
	journal_note(&run->journal, "error", message);
}

static void on_tick(uv_timer_t *timer)
{
	struct run *run = timer->data;
	uint64_t now_ms = uv_now(&run->loop);

	discover_stop();
	transparent_continue(&run->transparent);
	mind_worker(run);
	run_guard_tick(&run->guard);
	if (run->guard.ended_run)
		sandbox_signal_all(run->sandbox, SIGKILL);
	bool is_paused = saver_tick(run->saver);
	monitor_pause(run->monitor, saver_is_busy(run->saver));
	/* On macOS it is the tick that shows git inside its own changes to its config. */
	if (live_policy_tick(&run->live) || saver_is_busy(run->saver) || is_paused ||
	    sandbox_platform == PLATFORM_MACOS)
		stay_alert(run);
	if (ports_follow_servers(&run->live.judge))
		ports_update_local(&run->ports);
	ports_update_published(&run->ports);
	status_update(&run->status, run->monitor, &run->ports, &run->report.refusals);
	notifier_tick(&run->notifier);
	if (now_ms >= run->login_sync_ms) {
		run->login_sync_ms = now_ms + LOGIN_SYNC_MS;
		logins_sync(run->logins);
	}
	if (now_ms >= run->idle_from_ms && uv_timer_get_repeat(timer) == TICK_MS)
		uv_timer_start(timer, on_tick, IDLE_TICK_MS, IDLE_TICK_MS);
	bool is_late = ++run->ticks > LATE_AFTER_TICKS;
	if (run->ticks % (is_late ? TICKS_PER_LATE_SERVER_SEARCH : TICKS_PER_SERVER_SEARCH) == 0)
		loopback_find_closed(&run->closed_port, run->sandbox, &run->plan);
}

static void before_wait(uv_prepare_t *prepare)
{
	journal_flush(&((struct run *)prepare->data)->journal);
}

/* The user is about to get a prompt in this checkout, and will run git there. */
static void on_stopped(void *context)
{
	struct run *run = context;

	if (saver_tick(run->saver) || !terminal_should_suspend())
		return;
	sandbox_signal_all(run->sandbox, SIGSTOP);
	run_guard_order(&run->guard, CHECKOUT_CHECK);
	if (run->guard.ended_run)
		return;
	journal_flush(&run->journal);
	saver_pause(run->saver, true);
	rundir_mark_suspended(&run->dir, true);
	child_pause(&run->worker, true);
	terminal_suspend();
	rundir_mark_suspended(&run->dir, false);
	uv_update_time(&run->loop);
	live_policy_catch_up(&run->live);
	child_pause(&run->worker, false);
	run_guard_order(&run->guard, CHECKOUT_CATCH_UP);
	saver_pause(run->saver, false);
	sandbox_signal_all(run->sandbox, SIGCONT);
}

static void on_limit(void *context, enum key_id key)
{
	struct run *run = context;
	AUTO_FREE char *message = limits_describe_reached(&run->live.policy->settings, key);

	findings_log(&run->journal, NULL, "%s", message);
}

static void on_sought(void *context, const char *path, bool for_writing)
{
	struct run *run = context;

	report_sought(&run->report, &run->plan, path, for_writing);
}

static void on_nesting(void *context, const char *command_line)
{
	struct run *run = context;
	AUTO_FREE char *message =
		explain_nesting_refusal(run->live.policy, &run->plan, command_line);

	if (message)
		journal_note(&run->journal, "advice", message);
}

static void on_ended(void *context, int status)
{
	struct run *run = context;

	run->wait_status = status;
	uv_stop(&run->loop);
}

static int launch(struct run *run, const struct options *options, struct error *err)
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
	monitor_pause(run->monitor, saver_is_busy(run->saver));
	uv_update_time(&run->loop);
	uv_timer_init(&run->loop, &run->tick);
	uv_prepare_init(&run->loop, &run->before_wait);
	run->tick.data = run->before_wait.data = run;
	uv_timer_start(&run->tick, on_tick, FIRST_TICK_MS, TICK_MS);
	run->login_sync_ms = uv_now(&run->loop) + LOGIN_SYNC_MS;
	stay_alert(run);
	uv_prepare_start(&run->before_wait, before_wait);
	if (terminal_start(&run->loop, run->sandbox, err) < 0 ||
	    sandbox_go(run->sandbox, &run->loop,
		       &(struct sandbox_events){ on_stopped, on_limit, on_sought, on_nesting,
						 on_ended, run },
		       err) < 0)
		return -1;
	return 0;
}

static void report_policy(struct run *run)
{
	const char *file = run->project.policy_file;

	live_policy_finish(&run->live);
	AUTO_FREE char *waiting = approval_summary(run->live.policy);
	if (*run->live.problem.text)
		findings_log(&run->journal, file,
			     "%s; the next launch will refuse it; check with: projbox policy",
			     run->live.problem.text);
	if (*waiting && strcmp(waiting, run->waiting_at_launch) != 0)
		findings_log(
			&run->journal, file,
			"a policy change waits for your approval: %s; to review it: projbox trust",
			waiting);
}

static void log_network_advice(struct run *run)
{
	AUTO_FREE char *unproxied = transparent_advice(&run->transparent);
	AUTO_FREE char *unreachable =
		run->closed_port ? loopback_advice(run->live.policy, run->closed_port) : NULL;

	if (unproxied)
		journal_note(&run->journal, "advice", unproxied);
	if (unreachable)
		journal_note(&run->journal, "advice", unreachable);
}

/* Nothing of the sandbox is running any more. Returns projbox's exit status. */
static int conclude(struct run *run)
{
	int status = run->wait_status;
	struct error err = { 0 };

	uv_timer_stop(&run->tick);
	discover_stop();
	terminal_finish(WIFSIGNALED(status));
	run_guard_begin_finish(&run->guard);
	notifier_stop(&run->notifier);
	mind_worker(run);
	log_network_advice(run);
	ports_close(&run->ports);
	run->ports.monitor = NULL;
	monitor_stop(run->monitor);
	run->monitor = NULL;
	run_guard_finish(&run->guard);
	editor_finish(&run->editor, &run->journal);
	report_policy(run);
	report_files(&run->report, &run->plan, run->caches);
	saver_finish(run->saver, &run->journal);
	logins_finish(run->logins, &run->journal, terminal_is_attended() ? approval_confirm : NULL);
	report_log_unsigned(&run->report);
	if (run->plan.clone &&
	    !(run->outcome = clone_collect(run->plan.clone, &run->project,
					   &run->live.policy->settings, CLONE_TO_RETURN, &err)))
		findings_log(&run->journal, run->plan.root, "%s; %s", err.text, err.hint);
	if (run->guard.ended_run || run->lost_worker || (run->plan.clone && !run->outcome))
		return EXIT_PROJBOX;
	return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

/* Under `worktree = private` each command gets a copy, so one with no name and no change goes. */
static void end_copy(const struct run *run)
{
	const struct clone *clone = run->plan.clone;

	if (!run->outcome || strcmp(clone->name, run->plan.run_id) != 0 ||
	    !saver_saw_no_change(run->saver) || clone_remove(clone, IGNORE_ERROR) < 0)
		clone_print_end(run->outcome, run->project.options->quiet);
}

static void release(struct run *run)
{
	run->ports.monitor = NULL;
	monitor_stop(run->monitor);
	run->monitor = NULL;
	live_policy_stop(&run->live);
	journal_close(&run->journal);

	saver_cancel(run->saver);
	run_guard_release(&run->guard);
	spawner_dismiss();
	rundir_remove(&run->dir);
	sandbox_end(run->sandbox);
	child_end(&run->worker, true);
}

/* Nothing has run or been logged, and a plan is made only once in a process. */
static _Noreturn void start_again(struct run *run)
{
	AUTO_FREE char *self = os_own_executable();
	AUTO_FREE char *log = xstrdup(run->journal.path);

	release(run);
	spawner_stop();
	unlink(log);
	_exit(program_exec(self ? self : "projbox", run->project.options->argv + 1));
}

/* The process ends straight after this, so the run's memory is left to the kernel. */
int run_confined(const struct options *options)
{
	static struct run run;
	struct error err;
	bool had_terminal = isatty(STDERR_FILENO);
	bool launched = launch(&run, options, &err) == 0;
	int status = EXIT_PROJBOX;

	if (launched) {
		uv_run(&run.loop, UV_RUN_DEFAULT);
		status = conclude(&run);
		report_print(&run.report, options->quiet && !options->explains && !options->strict);
	} else if (run.guard.needs_new_plan) {
		start_again(&run);
	} else {
		error_print(&err);
	}
	if (options->strict || options->report)
		status = summary_conclude(&run.summary, &run.report, run.live.policy,
					  (struct run_end){ status, options->strict,
							    launched ? NULL : err.text,
							    run.outcome });
	if (run.journal.path)
		events_log_exit(&run.journal, status, launched ? NULL : err.text);
	if (launched) {
		end_copy(&run);
		import_finish(&run.project, &run.plan);
		sessions_report(&run.project, run.live.policy, &run.plan);
		aftermath_sweep(&run.project.state);
	}
	release(&run);
	/* Nobody has seen the report, so the run is left to look like one that was killed. */
	if (launched && had_terminal && !isatty(STDERR_FILENO))
		mkdir(run.plan.run_dir, 0700);
	if (WIFSIGNALED(run.wait_status) && WTERMSIG(run.wait_status) == SIGINT)
		terminal_pass_on_interrupt();
	return status;
}
