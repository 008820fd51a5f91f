#pragma once

/* May the agent reach this host? The proxy enforces these verdicts, and `why` prints them. */

#include "policy/policy.h"

/* What LaunchDarkly's policy flag adds to the local rules. */
struct flag_rules {
	bool kill;
	bool has_local_range; /* as policy_local_range() finds it */
	struct ruleset allow, deny;
	struct ceilings only;
	char *source; /* of `kill` */
	char *note;   /* escaped, or NULL */
};

/* What LaunchDarkly's per-host flag says of one host. */
enum opinion { OPINION_NONE, OPINION_ALLOW, OPINION_DENY, OPINION_PENDING };

struct judge {
	const struct policy *policy;
	const struct flag_rules *flag_rules; /* may be NULL */
	/*
	 * May be NULL. Called only for hosts that nothing denies outright. After answering
	 * OPINION_PENDING, its owner has the proxy decide again once it knows.
	 */
	enum opinion (*ask)(void *context, const struct target *target);
	void *ask_context;
};

/* Decides before any look-up. For an address, and for localhost, that includes the guards. */
struct verdict decide_host(const struct judge *judge, const struct target *target);

/* Decides on one address that a name resolved to, given the verdict that allowed the name. */
struct verdict decide_address(const struct judge *judge, const struct verdict *by_name,
			      const struct address *address, int port);

/* Whether any rule could deny a name on this port for an address that it leads to. */
bool decide_denies_addresses(const struct judge *judge, int port);
