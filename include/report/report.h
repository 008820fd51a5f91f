#pragma once

/* Collects refusals and findings, and prints them at exit, when the terminal is free again. */

#include "base/journal.h"
#include "report/refusals.h"

struct report {
	struct journal *journal;
	const struct project *project;
	struct refusals refusals;
	struct strv findings, advice;
	json_t *ports;		  /* the last `publish` event of each port that was taken outside */
	json_t *failures;	  /* why each allowed HOST:PORT failed, until it is reached */
	struct strv unauthorized; /* the hosts that answered 401 */
	struct strv reached;	  /* hosts */
	long long reflog_mark;
};

/* It must come before the command starts. */
void report_init(struct report *report, struct journal *journal, const struct project *project,
		 const struct judge *judge);

/* Takes each event that reaches the journal. */
void report_observe(struct report *report, const json_t *event);

/* Adds to an answer of `why` that the last connection to its host failed, and the cause. */
void report_explain(const struct report *report, json_t *answer);

/* Once the command has ended: logs advice on the commits that it could not sign. */
void report_log_unsigned(struct report *report);

/*
 * Prints the findings, and unless `quiet` the advice that is still true by the judge's final
 * rules. It prints nothing if there is nothing to say.
 */
void report_print(struct report *report, bool quiet);
