#pragma once

/* Which of git's HTTP requests get the user's identity, and the identities themselves. */

#include "verdict/verdict.h"

/* How the user is known to one repository, or to the LFS server that an ssh remote named. */
struct identity {
	struct identity *next;
	char *remote;
	bool is_grant;
	struct url href;      /* of a grant */
	struct target target; /* of a grant */

	bool known, asked, retried;
	uint64_t expiry;     /* in Unix seconds, or 0 */
	char *moved_to;	     /* the path of the repository, by the latest redirect */
	char *authorization; /* NULL if the user has none */
	char *problem;	     /* why not */
	char *rejected;	     /* what the latest 401 answered */
};

enum loan_kind {
	LOAN_NONE,
	LOAN_REFUSED, /* a write to a repository that is lent for reading */
	LOAN_FETCH,
	LOAN_PUSH_REFS, /* the advertisement that comes before a push */
	LOAN_PUSH,
	LOAN_LFS_BATCH,
	LOAN_LFS_READ,	/* objects and locks */
	LOAN_LFS_WRITE, /* objects and locks */
};

/* One request's use of the identity. It owns its strings, and holds nothing of the policy. */
struct loan {
	enum loan_kind kind;
	char *request_target; /* origin-form, rebuilt so that the server reads it as we did */
	struct push_verdict writing; /* whether the repository can be written */
	char *authorization;	     /* NULL if the user has none */
	struct identity *identity;
};

/*
 * If the request is an operation on the repository at `base`, a URL's path, sets the loan's kind
 * and request target, and returns true. The second is for an LFS server at `base`.
 */
bool git_routes_match(struct loan *loan, const char *base, const char *method,
		      const char *request_target);
bool git_routes_match_lfs(struct loan *loan, const char *base, const char *method,
			  const char *request_target);
