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

/* The user's opener, which the caller frees; NULL if there is none, or the agent has no login page.
 */
char *browser_find_opener(const struct project *project);

/* Logs the request, and starts the opener if it is allowed. Returns NULL, or why not. */
const char *browser_open(struct browser *browser, const struct monitor_config *config,
			 const char *url);
