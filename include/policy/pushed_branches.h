#pragma once

/* The branches that sandboxes of this repository have created, by remote. Runs share the list. */

#include "policy/push_rules.h"

#define BRANCHES_FORMAT "projbox branches 1"
/* Beyond this many, the oldest are forgotten. */
#define BRANCHES_MAX 10000

/* The lists of a remote. Each is stored under this and the remote's name. */
#define BRANCHES_CREATED ""	       /* the full names of those branches */
#define BRANCHES_DEFAULT "default of " /* its default branch, at the latest push */
#define BRANCHES_SENT "commits"	   /* the ids of those that sandboxes sent; one for all remotes */
#define BRANCHES_TRIED "tried on " /* the refs that they were allowed to push */
/* "REF TIP BASE": a sandbox set REF to TIP, and anyone else last set it to BASE, zeros if never. */
#define BRANCHES_BASES "bases of "
#define BRANCHES_PULLS "pull requests of " /* "NUMBER BRANCH" of those that they opened */

int branches_read(struct strv *refs, const struct state *state, const char *list,
		  const char *remote, struct error *err);

/* `gone` may be NULL. */
int branches_change(const struct state *state, const char *list, const char *remote,
		    const struct strv *added, const struct strv *gone, struct error *err);

/* `created` is from branches_read(), and `head` is the remote's default branch, or NULL. */
enum branch_kind branches_kind(const struct repo *repo, const struct strv *created,
			       const char *head, const char *ref);
