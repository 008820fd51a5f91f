#pragma once

/* All layers joined. A policy never changes: a run loads a new one when a file does. */

#include "policy/config/trust.h"
#include "policy/seed/logins.h"
#include "verdict/request_rules.h"

/* A repository that git inside may use with the user's identity. */
struct lent {
	char *name;	      /* its URL without any password */
	struct url url;	      /* scheme ssh, https or http; the host may be an ssh alias */
	struct target target; /* where that really leads */
	bool may_push;	      /* a remote, not a submodule or `fetch` */
	char *source;
};

struct policy {
	struct settings settings; /* every line that holds */
	struct settings proposal; /* the repository's lines, whether they hold or not */
	struct waiting waiting;
	struct ruleset allow, deny;
	struct ruleset unapproved; /* the `allow` lines that wait */
	struct ceilings only;
	const struct host_rule *local_range; /* as policy_local_range() finds it */
	struct request_rules requests;
	struct lent *lent;
	size_t lent_count;
	struct registry_logins logins; /* none unless they are lent */
};

#define AUTO_POLICY AUTO(policy_release)

/* Also calls project_settle(). On any fault it returns NULL, never a partly read policy. */
struct policy *policy_load(struct project *project, struct error *err);

/*
 * The same for a running sandbox. A file that has gone bad keeps the lines that it had in
 * `previous`, so that an agent cannot hold off the user's other edits by breaking one. err then
 * says what is wrong with it, and is otherwise emptied.
 */
struct policy *policy_reload(const struct project *project, const struct policy *previous,
			     struct error *err);

/* Builds the rule indexes from policy->settings. policy_load() calls it. */
int policy_index(struct policy *policy, struct error *err);
void policy_release(struct policy **policy);

/* The lent repository of that name, or NULL. If it is lent twice, the remote is preferred. */
const struct lent *policy_find_lent(const struct policy *policy, const char *name);

bool policy_is_waiting(const struct policy *policy);

/* Whether a server on this port inside appears on the host's loopback. */
bool policy_publishes(const struct policy *policy, int port);

/* The most ports of the host's loopback that one run may be given. */
#define POLICY_MAX_LOCAL_PORTS 128

/* Stores the ports of the host's loopback that allow rules name, and returns how many. */
size_t policy_local_ports(const struct ruleset *allow, int ports[POLICY_MAX_LOCAL_PORTS],
			  size_t count);

#define POLICY_RANGE_OPENS "opens each server of yours on those ports, debuggers and databases too"

/* A rule that names a range of those ports, or all of them; or NULL. */
const struct host_rule *policy_local_range(const struct ruleset *allow);

/* Only a launch checks this. If a reload failed on it, a deny in the same edit would be lost. */
int policy_check_local_ports(const struct policy *policy, struct error *err);
