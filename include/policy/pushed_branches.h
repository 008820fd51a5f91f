#pragma once

/* The branches that sandboxes of this repository have created, by remote. Runs share the list. */

#include "policy/config/state.h"

#define BRANCHES_FORMAT "projbox branches 1"
/* Beyond this many, the oldest are forgotten. */
#define BRANCHES_MAX 10000

/* Appends the full names of one remote's. */
int branches_read(struct strv *refs, const struct state *state, const char *remote,
		  struct error *err);

int branches_change(const struct state *state, const char *remote, const struct strv *created,
		    const struct strv *deleted, struct error *err);
