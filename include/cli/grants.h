#pragma once

/* What `projbox allow` can grant: its options, and the checks that come before a grant is saved. */

#include "cli/args.h"
#include "plan/plan.h"
#include "policy/config/user_rules.h"

struct grant_kind {
	const char *option; /* "" for hosts */
	const char *example;
	enum key_id key;
	bool is_live; /* running sandboxes obey it */
};

const struct grant_kind *grants_kind(enum key_id key);

/*
 * Parses the words after `allow`, or after `deny` if `hosts` is KEY_DENY, into what to add or, with
 * --remove, to remove. An option holds for the words up to the next one.
 */
int grants_parse(struct rules_edit *edit, enum key_id hosts, struct invocation *call,
		 struct error *err);

/* A launch as it would be with an edit's grants. */
struct trial {
	struct policy *policy;
	struct plan plan;
};

/*
 * Fails if a launch with these grants would fail. Host rules pass even when the policy is broken
 * already, and the trial must then not be used.
 */
int grants_try(struct trial *trial, struct project *project, const struct rules_edit *edit,
	       struct error *err);
