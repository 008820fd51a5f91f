#pragma once

/*
 * A real monitor, and the worker's inspector at the other end of its link, in one process. The
 * worktree, the state and the log are in a scratch place.
 */

#include "monitor/monitor.h"
#include "proxy/inspect/inspection.h"

struct lending {
	char *dir;
	struct project project;
	struct policy *policy;
	struct judge judge;
	struct journal journal; /* its latest events are in journal.pending */
	uv_loop_t loop;
	struct monitor *monitor;
	uv_thread_t thread;

	struct link link;
	struct inspector inspector;
	struct rules next_rules;
	struct message answer; /* the latest about a flow */
};

/* cmocka fixtures. The state is a struct lending with an empty policy, launched on "work". */
int lending_setup(void **state);
int lending_teardown(void **state);

#define LENDING_TEST(test) cmocka_unit_test_setup_teardown(test, lending_setup, lending_teardown)

/* Both halves follow the change. */
void lending_use_policy(struct lending *lending, const char *text);
void lending_lend(struct lending *lending, const char *url, bool may_push);

/* Lets the monitor serve what the worker has sent, and gives the worker the answers. */
void lending_settle(struct lending *lending);

/* Between these the monitor serves on a thread, so the worker may make blocking calls. */
void lending_begin_calls(struct lending *lending);
void lending_end_calls(struct lending *lending);

/* Sends a request that opens a flow, and ends the flow once it is admitted, refused or over. */
const struct message *lending_ask(struct lending *lending, struct message request);

/* Replaces a file in the scratch place. */
void lending_write(const struct lending *lending, const char *name, const char *text);
