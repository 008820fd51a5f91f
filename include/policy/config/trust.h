#pragma once

/*
 * The repository's policy file is untrusted input. Its lines are a proposal, which is compared with
 * the user's stored approval; enum key_trust gives the rule for each key.
 */

#include "base/file.h"
#include "policy/project.h"

/* Reads the policy file, and the hosts and repositories that the checkout's other files name. */
int trust_read_proposal(struct settings *proposal, const struct project *project,
			struct error *err);

char *trust_approval_path(const struct project *project);
int trust_read_approval(struct settings *approval, const struct project *project,
			struct error *err);

/* Replaces the approval. */
int trust_approve(const struct project *project, const struct settings *proposal,
		  struct error *err);

/* The limit on restrictions that are stored in an approval without the user's consent. */
#define TRUST_KEPT_LINES 1000
#define TRUST_KEPT_BYTES (64 * KIB)

/*
 * Stores the proposal's restrictions in the approval, so that removing them needs the user's
 * consent. If they would exceed the limit, it stores none and returns 1, so that a flood of lines
 * leaves room for later ones.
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
 * Appends the lines in force to `effective`, which has the earlier layers, and fills `waiting`. In
 * `approval`, lines that are approved for one run only must follow the stored ones.
 */
void trust_weigh(struct settings *effective, struct waiting *waiting,
		 const struct settings *proposal, const struct settings *approval);
