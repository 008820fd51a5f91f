#pragma once

/* A proxy's configuration without a proxy, whose worktree, state and log are in a scratch place. */

#include "proxy/proxy.h"

struct lending {
	char *dir;
	struct project project;
	struct policy *policy;
	struct judge judge;
	struct journal journal; /* its latest events are in journal.pending */
	struct proxy_config config;
};

/* cmocka fixtures. The state is a struct lending with an empty policy, launched on "work". */
int lending_setup(void **state);
int lending_teardown(void **state);

#define LENDING_TEST(test) cmocka_unit_test_setup_teardown(test, lending_setup, lending_teardown)

void lending_use_policy(struct lending *lending, const char *text);
void lending_lend(struct lending *lending, const char *url, bool may_push);
