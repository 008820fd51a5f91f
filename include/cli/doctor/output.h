#pragma once

/* The doctor's findings: printed as they come, or gathered into JSON for a bug report. */

#include "base/error.h"

void doctor_use_json(void);

/*
 * `status` is ok, FAIL, skip or note. `text` must be fixed. `personal` follows it on a terminal and
 * is left out of the JSON; it may be NULL.
 */
void doctor_say(const char *status, const char *text, const char *personal);

/* A further line of the last finding. In the JSON, the home and the user's name are replaced. */
void doctor_detail(const char *label, const char *text);

/* Says "ok" or "FAIL", and returns `held`. */
bool doctor_verdict(bool held, const char *text);
void doctor_fail(const char *text, const struct error *err);

/* From here on, details are about the user's own checkout, and are left out of the JSON. */
void doctor_withhold_details(void);

/* Prints the summary, or the JSON. Returns whether anything failed. */
bool doctor_conclude(void);
