#pragma once

/* Tells the user of a refusal as it happens: on the desktop, or else with the terminal's bell. */

#include "base/json.h"
#include "base/subprocess.h"
#include "policy/judge.h"

struct notifier {
	uv_loop_t *loop;
	const struct project *project;
	const struct judge *judge;
	struct strv command; /* up to the texts; empty if the user has no notifier */
	json_t *told;	     /* each HOST:PORT that has had its turn */

	json_t *news;  /* the event that the next notification is about, or NULL */
	size_t others; /* how many more it stands for */
	uint64_t rested_ms;
	struct subprocess *process;
	bool owes_bell;
};

/* Finds the program, so it must come before the command starts. It does not touch the loop. */
void notifier_init(struct notifier *notifier, uv_loop_t *loop, const struct project *project,
		   const struct judge *judge);

/* The program that a launch would notify with, then its first arguments; or nothing. */
void notifier_find(struct strv *command, const struct project *project);
void notifier_observe(struct notifier *notifier, const json_t *event);

/* Sends what has gathered, if the rate limit allows. It never waits. */
void notifier_tick(struct notifier *notifier);

/* What has not been sent is left to the exit report. */
void notifier_stop(struct notifier *notifier);
