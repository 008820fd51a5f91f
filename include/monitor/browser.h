#pragma once

/* Opens an agent's login page in the user's browser, and no other page. */

#include "monitor/monitor.h"

#define BROWSER_BURST 3

struct browser {
	char *opener; /* the user's program, found at launch; NULL if there is none or no need */
	unsigned opened;
	uint64_t opened_ms[BROWSER_BURST];
};

void browser_init(struct browser *browser, const struct project *project);

/* Writes the programs that stand in for the opener inside, and points env at them. */
int browser_environment(struct strv *env, const struct project *project, const char *shared_dir,
			struct error *err);

/* Logs the request, and starts the opener if it is allowed. Returns NULL, or why not. */
const char *browser_open(struct browser *browser, const struct monitor_config *config,
			 const char *url);
