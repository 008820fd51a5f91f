#pragma once

/* Tracks one flag's result through put, patch and delete messages. This does no I/O. */

#include "base/json.h"

/* Set the key, and zero the rest. */
struct results {
	const char *key;
	json_t *result; /* {value, version, reason, ...}, or NULL if the flag is absent */
	double version; /* the environment's, which orders patches; kept after a delete */
	bool versioned;
};

enum results_outcome {
	RESULTS_TAKEN,
	RESULTS_IGNORED,   /* another flag, an older version, or an unknown kind of message */
	RESULTS_MALFORMED, /* nothing was changed */
};

/* Applies a "put", "patch" or "delete". The body of a poll is a "put". */
enum results_outcome results_apply(struct results *results, const char *message, const char *data,
				   size_t len);
void results_release(struct results *results);

/* These accept NULL. */
long long result_version(const json_t *result);	 /* the flag's own, for people; -1 if unknown */
const char *result_reason(const json_t *result); /* such as "RULE_MATCH"; "" if unknown */
