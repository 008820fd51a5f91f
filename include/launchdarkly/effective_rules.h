#pragma once

/* The policy flag's effective rules, given invalid values and outages. This does no I/O. */

#include "base/json.h"
#include "policy/judge.h"

/* The most patterns in each of the flag's lists. */
#define FLAG_MAX_PATTERNS 10000

/* What the service last said of the flag. */
enum flag_value { VALUE_UNKNOWN, VALUE_VALID, VALUE_MISSING, VALUE_INVALID };

enum flag_contact {
	CONTACT_GOOD,
	CONTACT_LOST,	 /* all rules still apply */
	CONTACT_EXPIRED, /* lost for so long that the allow rules are dropped */
};

/* Set the first three members, and a version of -1; zero the rest. */
struct effective_rules {
	const char *flag;
	bool required, optional;
	enum flag_value value;
	enum flag_contact contact;
	char *fault;  /* why the value is invalid */
	char *outage; /* why contact was lost */
	long long version;
	char *reason;
	bool kill;
	struct strv allow, deny; /* sorted patterns */
	struct strv only; /* lists, each of patterns between spaces; two only while it is invalid */
	char *note;
};

/* Takes the flag's result, or NULL if the service has no such flag. */
void effective_rules_take(struct effective_rules *rules, const json_t *result);

/* Takes {version, kill, deny, only, note} from an earlier run. Fails on anything else. */
int effective_rules_restore(struct effective_rules *rules, const json_t *saved, struct error *err);

/* One of waiting, unreachable, ok, offline, expired, missing, unused and invalid. */
const char *effective_rules_status(const struct effective_rules *rules);

/* Sets `only`, a list of lists, and `note`, where the rules have those. */
void effective_rules_add_only(json_t *object, const struct effective_rules *rules);

/* Returns the object that flags_describe() documents. */
json_t *effective_rules_describe(const struct effective_rules *rules);

struct flag_rules *flag_rules_new(const struct effective_rules *rules);
void flag_rules_free(struct flag_rules *flag_rules);
void effective_rules_release(struct effective_rules *rules);
