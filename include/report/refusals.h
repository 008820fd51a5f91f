#pragma once

/* What a run was refused, as its events tell it, and which of that would still be refused. */

#include "policy/judge.h"
#include "report/events.h"

/* Set `judge`, whose members may change, and zero the rest. */
struct refusals {
	const struct judge *judge;
	json_t *entries;  /* each subject to its latest event, with a `count` and `by_rules` */
	size_t uncounted; /* refusals beyond what is remembered */
	size_t total;
};

void refusals_observe(struct refusals *refusals, const json_t *event);

/* Drops what the rules now allow, and gives the rest today's rule and remedy. */
void refusals_review(struct refusals *refusals);

/* "example.com:443", "the push of REF to HOST" or the like, which the caller frees; or NULL. */
char *refusal_subject(const json_t *event);

/* Whether the event refuses one of the agent's `background` hosts for being unlisted. */
bool refusal_is_background(const struct preset *agent, const json_t *event);

/*
 * What to give `projbox allow` for a connection that is held or was refused, which the caller
 * frees. It is NULL if that is not, or is no longer, the cure, and for a deny rule or an address
 * such as the cloud's metadata, which nobody should open by picking from a list.
 */
char *refusal_pattern(const struct judge *judge, const json_t *event);
