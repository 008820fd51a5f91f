#pragma once

/* Applies LaunchDarkly flags to a run's verdicts. docs/keys.md has the user's view. */

#include <uv.h>

#include "base/journal.h"
#include "policy/judge.h"

struct flags;

/* Everything here must outlive the flags. */
struct flags_config {
	uv_loop_t *loop;
	const struct project *project;
	/*
	 * Must be open by the time the loop runs. NULL is for a command that only explains: it
	 * polls once, opens no stream, sends no analytics and saves nothing.
	 */
	struct journal *journal;
	struct judge *judge;
	/*
	 * Called after every change and every per-host answer, while the previous rules are still
	 * valid. It must not call flags_stop().
	 */
	void (*changed)(void *context);
	void *context;
};

bool flags_configured(const struct policy *policy);

/* Fails if the flag is required, and yet not configured. */
int flags_check(const struct policy *policy, struct error *err);

/* Whether two policies have the same [launchdarkly] settings. */
bool flags_same_settings(const struct policy *a, const struct policy *b);

/*
 * Copies the settings of judge->policy, applies the saved denies at once, and from then on keeps
 * the judge's flag_rules, ask and ask_context current. It does not itself call changed(), and sends
 * nothing and starts no thread until the loop runs. Fails if libcurl is missing or the saved
 * denies cannot be read.
 */
struct flags *flags_start(const struct flags_config *config, struct error *err);

/*
 * Runs the loop until the first data, a definite failure or 3 s, so it must not be called from a
 * loop callback. Fails only when `required` is set and there is no valid data.
 */
int flags_await(struct flags *flags, struct error *err);

/* Retries a failed save of the denies and the kill switch. Does nothing if they are saved. */
int flags_save(struct flags *flags, struct error *err);

/* Why the flag is not in force, as a sentence, or NULL. Valid until the loop next runs. */
const char *flags_problem(const struct flags *flags);

/*
 * A new {flag, version, reason, status, kill, allow: [], deny: []}. The version and the reason are
 * null when unknown. It also has the rules' `source`, and a `problem` when there is one.
 */
json_t *flags_describe(const struct flags *flags);

/*
 * Clears the judge's members without calling changed(), and spends at most half a second on unsent
 * analytics. Accepts NULL.
 */
void flags_stop(struct flags *flags);
