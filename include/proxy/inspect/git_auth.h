#pragma once

/* Which of git's HTTP requests get the user's identity, and the identities themselves. */

#include "base/file.h"
#include "ipc/link.h"
#include "proxy/inspect/rules.h"

#define LENDER_MAX_BATCH_BYTES MIB

/* How the user is known to one repository, or to the LFS server that an ssh remote named. */
struct identity {
	struct identity *next;
	struct lender *lender;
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

/* Set the first two members, and zero the last. */
struct lender {
	const struct rules *rules; /* they may change under it */
	struct link *monitor;
	struct identity *identities;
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
	/* Why the repository cannot be written, for a 403 and the log; NULL if it can. */
	char *rule, *source, *remedy;
	char *authorization; /* set by lender_identify(); NULL if the user has none */

	struct identity *identity;
};

/* Whether git's requests to the target must be read: it has a lent repository, or a grant. */
bool lender_serves(const struct lender *lender, const struct target *target);

/*
 * Fills loan, which is to be released whatever its kind, and returns the kind. request_target is
 * origin-form as the client sent it, query included. `tls` says how the request will travel.
 */
enum loan_kind lender_match(struct lender *lender, struct loan *loan, const struct target *target,
			    bool tls, const char *method, const char *request_target);

/* Whether the whole body of a LOAN_LFS_BATCH asks only for what the loan covers. */
int lender_check_batch(const struct loan *loan, const struct buf *body, struct error *err);

/*
 * Fills in the loan's authorization, and returns true. Otherwise the monitor is being asked: try
 * again after lender_learn(). Without an identity the request still goes out: it may be public.
 */
bool lender_identify(struct loan *loan);

/* Takes the monitor's answer. Without an authorization, `problem` says why there is none. */
void lender_learn(struct lender *lender, const char *remote, const char *authorization,
		  const char *problem, uint64_t expiry);

/* Tells the monitor what the server made of the loan's credential, if that is still the latest. */
void lender_report(const struct loan *loan, bool accepted);

/* Takes the status of a response. After a 401, true means: forgotten, and worth one more try. */
bool lender_may_retry(struct loan *loan, int status);

/* Notes where the server redirects the loan's request to. */
void lender_moved(struct loan *loan, const char *location);

/* What to do about a 401 at the new place of a lent repository, which the caller frees, or NULL. */
char *lender_explain_moved(const struct lender *lender, const struct target *target,
			   const char *request_target);

/* The server answered 401. Forgets the identity, and returns what to do, which the caller frees. */
char *lender_rejected(struct loan *loan);

/* Accepts a zeroed loan, and leaves one. */
void loan_release(struct loan *loan);

/*
 * Keeps what git-lfs-authenticate returned for an ssh remote: requests for the LFS paths below href
 * get that authorization, which may be NULL.
 */
void lender_grant(struct lender *lender, const char *remote, const char *href,
		  const char *authorization);

/*
 * For the repository at `base`, a URL's path: the kind of request, with the request target to send
 * in *rebuilt, which the caller frees. It is LOAN_NONE, and *rebuilt is left alone, for all else.
 */
enum loan_kind git_routes_match(const char *base, const char *method, const char *request_target,
				char **rebuilt);

/* The same for an LFS server at `base`. */
enum loan_kind git_routes_match_lfs(const char *base, const char *method,
				    const char *request_target, char **rebuilt);
