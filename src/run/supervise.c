/* What the supervisor does while the command runs: its tick, and the sandbox's events. */
#include <signal.h>

#include "monitor/explain/nesting.h"
#include "policy/limits.h"
#include "repo/discover.h"
#include "report/files.h"
#include "report/findings.h"
#include "run/loopback.h"
#include "run/phases.h"
#include "run/terminal.h"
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

static void on_tick(uv_timer_t *timer);

static void stay_alert(struct run *run)
{
	run->idle_from_ms = uv_now(&run->loop) + IDLE_AFTER_MS;
	if (uv_is_active((uv_handle_t *)&run->tick) && uv_timer_get_repeat(&run->tick) != TICK_MS)
		uv_timer_start(&run->tick, on_tick, TICK_MS, TICK_MS);
}

void supervise_observe(void *context, const json_t *event)
{
	struct run *run = context;

	stay_alert(run);
	report_observe(&run->report, event);
	notifier_observe(&run->notifier, event);
	logins_observe(run->logins, event);
}

void supervise_mind_worker(struct run *run)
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
	supervise_mind_worker(run);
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

int supervise_start(struct run *run, struct error *err)
{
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
