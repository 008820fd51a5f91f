/* Launches a run, waits for it, and ends it with the last checks, the report and a status. */
#include "run/run.h"

#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/import.h"
#include "agent/sessions.h"
#include "base/os.h"
#include "base/program.h"
#include "ipc/spawner.h"
#include "repo/discover.h"
#include "report/events.h"
#include "report/files.h"
#include "report/findings.h"
#include "run/aftermath.h"
#include "run/approval.h"
#include "run/clone_return.h"
#include "run/editor.h"
#include "run/loopback.h"
#include "run/phases.h"
#include "run/terminal.h"
#include "sandbox/sandbox.h"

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
	supervise_mind_worker(run);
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
	bool launched = run_launch(&run, options, &err) == 0;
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
