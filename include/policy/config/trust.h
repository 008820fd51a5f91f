#pragma once

/*
 * The repository's file is written by strangers and agents. What it proposes is weighed against
 * what the user approved; enum key_trust gives the rule for each key.
 */

#include "base/file.h"
#include "policy/project.h"

/* The repository's file, and the hosts and repositories that other files of the checkout name. */
int trust_read_proposal(struct settings *proposal, const struct project *project,
			struct error *err);

char *trust_approval_path(const struct project *project);
int trust_read_approval(struct settings *approval, const struct project *project,
			struct error *err);

/* Replaces the approval. */
int trust_approve(const struct project *project, const struct settings *proposal,
		  struct error *err);

/* The most that an approval holds of restrictions that the user has not approved. */
#define TRUST_KEPT_LINES 1000
#define TRUST_KEPT_BYTES (64 * KIB)

/*
 * Adds the proposal's restrictions to the approval, so that removing them takes the user's word.
 * If they would pass the bound, none is added, so that a flood leaves room for later lines, and the
 * result is 1.
 */
int trust_keep_restrictions(const struct project *project, const struct settings *proposal,
			    struct error *err);

/*
 * Appends the proposal's restrictions that neither `known` nor `list` has. If `list` and the kept
 * lines of `known` would then pass the bound, it appends none and returns false.
 */
bool trust_add_restrictions(struct settings *list, const struct settings *proposal,
			    const struct settings *known);

/* What approving the proposal would change. */
struct waiting {
	struct settings added;	 /* lines that do not hold yet */
	struct settings removed; /* lines that the file has dropped, and that still hold */
	bool is_over_bound;	 /* the file has more new restrictions than can be kept */
};

/*
 * Appends what holds to `effective`, which has the earlier layers, and fills `waiting`. In
 * `approval`, any lines that hold for one run only come after the stored ones.
 */
void trust_weigh(struct settings *effective, struct waiting *waiting,
		 const struct settings *proposal, const struct settings *approval);
