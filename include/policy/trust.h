#pragma once

/*
 * The repository's file is written by strangers and agents. What it proposes is weighed against
 * what the user approved; enum key_trust gives the rule for each key.
 */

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

/* Adds the proposal's restrictions to the approval, so that removing them takes the user's word. */
int trust_keep_restrictions(const struct project *project, const struct settings *proposal,
			    struct error *err);

/* What approving the proposal would change. */
struct waiting {
	struct settings added;	 /* lines that do not hold yet */
	struct settings removed; /* lines that the file has dropped, and that still hold */
};

/* Appends what holds to `effective`, which has the earlier layers, and fills `waiting`. */
void trust_weigh(struct settings *effective, struct waiting *waiting,
		 const struct settings *proposal, const struct settings *approval);
