#pragma once

/* Host rules, indexed so that a look-up costs about the same for ten rules as for ten thousand. */

#include "base/strv.h"
#include "verdict/host.h"

/* What a pattern covers beyond what it spells out. */
enum reach {
	REACH_ALLOW,   /* without a port, 443 and 80; `*` is every name */
	REACH_DENY,    /* every port, subdomains too; `*` is addresses as well */
	REACH_INSPECT, /* every port; `*` is addresses as well */
};

struct host_rule {
	struct pattern pattern;
	char *text;   /* "allow = example.com" */
	char *source; /* "preset npm" */
	int layer;    /* an enum layer */
	size_t order;
};

/* Zero one and set its reach; add rules; call ruleset_index() before the first look-up. */
struct ruleset {
	enum reach reach;
	struct host_rule *rules;
	size_t len;
	bool has_prefix[129];
};

int ruleset_add(struct ruleset *set, const char *pattern, const char *text, const char *source,
		int layer, struct error *err);
void ruleset_index(struct ruleset *set);
void ruleset_release(struct ruleset *set);

/* Lists of hosts, each of which must have a target. */
struct ceilings {
	struct ceiling {
		struct ruleset hosts;
		char *source;
		int layer;
	} * items;
	size_t len;
};

/* The patterns must be valid. One without a port covers every port. */
void ceilings_add(struct ceilings *ceilings, const struct strv *patterns, const char *source,
		  int layer);

/* The first list that lacks the target, or NULL. */
const struct ceiling *ceilings_find_lacking(const struct ceilings *ceilings,
					    const struct target *target);
void ceilings_release(struct ceilings *ceilings);

/* Whether a set of this one pattern would match. An invalid pattern matches nothing. */
bool ruleset_pattern_matches(const char *pattern, enum reach reach, const struct target *target);

/* These return the most specific rule that matches, or NULL. */
const struct host_rule *ruleset_match(const struct ruleset *set, const struct target *target);
const struct host_rule *ruleset_match_address(const struct ruleset *set,
					      const struct address *address, int port);
