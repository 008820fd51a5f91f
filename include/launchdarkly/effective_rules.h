#pragma once

/* What the policy flag has in force, through bad values and outages. It does no input or output. */

#include "base/json.h"
#include "policy/judge.h"

/* The most patterns in each of the flag's lists. */
#define STANDING_MAX_PATTERNS 10000

/* What the service last said of the flag. */
enum standing_value { VALUE_UNKNOWN, VALUE_VALID, VALUE_MISSING, VALUE_INVALID };

enum standing_contact {
	CONTACT_GOOD,
	CONTACT_LOST,	 /* everything still holds */
	CONTACT_EXPIRED, /* lost for so long that the allows do not */
};

/* Set the first three members, and a version of -1; zero the rest. */
struct effective_rules {
	const char *flag;
	bool required, optional;
	enum standing_value value;
	enum standing_contact contact;
	char *fault;  /* why the value is invalid */
	char *outage; /* why contact was lost */
	long long version;
	char *reason;
	bool kill;
	struct strv allow, deny; /* sorted patterns */
};

/* Takes the flag's result, or NULL if the service has no such flag. */
void effective_rules_take(struct effective_rules *standing, const json_t *result);

/* Takes {kill, deny} from an earlier run. Fails on anything else. */
int effective_rules_restore(struct effective_rules *standing, const json_t *value,
			    long long version, struct error *err);

/* A new {kill, deny}: what must outlast a restart. */
json_t *effective_rules_restrictions(const struct effective_rules *standing);

/* One of waiting, unreachable, ok, offline, expired, missing, unused and invalid. */
const char *effective_rules_status(const struct effective_rules *standing);

/* As flags_describe() gives it. */
json_t *effective_rules_describe(const struct effective_rules *standing);

struct overlay *effective_rules_overlay(const struct effective_rules *standing);
void effective_rules_overlay_free(struct overlay *overlay);
void effective_rules_release(struct effective_rules *standing);
