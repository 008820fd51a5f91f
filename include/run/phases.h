#pragma once

/* What the phases of a run share: launch.c starts it, supervise.c tends it, and run.c ends it. */

#include "agent/login.h"
#include "report/report.h"
#include "report/summary.h"
#include "run/guard.h"
#include "run/live_policy.h"
#include "run/notifier.h"
#include "run/ports.h"
#include "run/rundir.h"
#include "run/saver.h"
#include "run/status.h"
#include "run/transparent.h"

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

/* Sets a zeroed run up, and ends with supervise_start(). */
int run_launch(struct run *run, const struct options *options, struct error *err);

/* Starts the tick and lets the command go. The run's loop stops when the command has ended. */
int supervise_start(struct run *run, struct error *err);

/* The journal's observer. Its context is the run. */
void supervise_observe(void *context, const json_t *event);

/* An agent without a network can do nothing useful, so the run ends with its worker. */
void supervise_mind_worker(struct run *run);
