#pragma once

/* [credentials]: the sandbox holds a placeholder, which becomes the real value on its way out. */

#include "policy/policy.h"
#include "proxy/inspect/mask.h"
#include "wire/http.h"

/* A shorter value could not be told from ordinary text. */
#define PLACEHOLDER_MIN_LEN 8

struct placeholders {
	struct placeholder *items; /* one for each setting whose variable was set at launch */
	size_t len;
};

/* Takes the real values from this process's environment. Release the list whatever the result. */
int placeholders_make(struct placeholders *list, const struct policy *policy, struct error *err);
void placeholders_release(struct placeholders *list);

/* Sets the variables, and replaces the real values in every other. */
void placeholders_export(const struct placeholders *list, struct strv *env);

/*
 * Puts the real values that belong to the target into the request's fields, and adds all of them to
 * the mask. Returns how many fields changed, or -1 if a value would cross the network in the clear.
 */
int placeholders_swap(const struct placeholders *list, const struct policy *policy,
		      const struct target *target, bool secure, struct http_head *request,
		      struct mask *mask, struct error *err);
