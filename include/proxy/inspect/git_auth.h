#pragma once

/*
 * Lending the user's identity to git over HTTP and HTTPS. For each request from git:
 *
 *   1. lender_match(). With LOAN_NONE, forward it as any other; with LOAN_REFUSED, answer 403.
 *   2. lender_identify(), and wait for its callback.
 *   3. Send loan.request_target in place of the client's, with loan.authorization (if any) in place
 *      of its Authorization, and without Accept-Encoding, so that the answer can be read.
 *      The body of a LOAN_PUSH goes through a pushgate, and that of a LOAN_LFS_BATCH through
 *      lender_check_batch(). Refuse either if it has a Content-Encoding.
 *   4. Replace loan.secret by loan.mask in the answer's head and body: LFS servers repeat it.
 *      In place of a 401, answer 403 with the text of lender_rejected(), which git shows if it is
 *      text/plain, and git-lfs if it is the "message" of application/vnd.git-lfs+json.
 */

#include "policy/push_rules.h"
#include "proxy/proxy.h"

#define LENDER_MAX_BATCH_BYTES MIB

struct lender;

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
	char *remote;	      /* lent->name, for pushgate_new() */
	char *request_target; /* origin-form, rebuilt so that the server reads it as we did */
	/* Why the repository cannot be written, for a 403 and the log; NULL if it can. */
	char *rule, *source, *remedy;
	/* Set by lender_identify(); NULL if the user has none. secret and mask are equally long. */
	char *authorization, *secret, *mask;

	/* The lender's own. */
	struct identity *identity;
	struct loan *next;
	void (*ready)(void *context);
	void *context;
};

/* Costs nothing, and does not touch the loop. */
struct lender *lender_new(const struct proxy_config *config);

/* After every loan is released. The loop must run once more afterwards. */
void lender_free(struct lender *lender);

/* Whether git's requests to the target must be read: it has a lent repository, or a grant. */
bool lender_serves(const struct lender *lender, const struct target *target);

/*
 * Whether an ssh remote has named the target as its LFS server. git's connections to it then pass
 * in spite of REASON_UNLISTED, for those requests alone that lender_match() finds a loan for.
 */
bool lender_has_grant(const struct lender *lender, const struct target *target);

/*
 * Fills loan, which is to be released whatever its kind, and returns the kind. request_target is
 * origin-form as the client sent it, query included. `tls` says how the request will travel.
 */
enum loan_kind lender_match(struct lender *lender, struct loan *loan, const struct target *target,
			    bool tls, const char *method, const char *request_target);

/* Whether anything at all may be written to a lent repository. Release the verdict. */
struct push_verdict lender_may_write(const struct policy *policy, const struct lent *lent);

/* Whether the whole body of a LOAN_LFS_BATCH asks only for what the loan covers. */
int lender_check_batch(const struct loan *loan, const struct buf *body, struct error *err);

/*
 * Fills in the loan's authorization. Returns true if that is done. Otherwise the user's credential
 * helper is running, and `ready` is called from the loop unless the loan is released first; the
 * loan must not move meanwhile. Without an identity the request still goes out: it may be public.
 */
bool lender_identify(struct loan *loan, void (*ready)(void *context), void *context);

/* The server answered 401. Forgets the identity, and returns what to do, which the caller frees. */
char *lender_rejected(struct loan *loan);

/* Accepts a zeroed loan, and leaves one. */
void loan_release(struct loan *loan);

/*
 * Keeps what git-lfs-authenticate returned for an ssh remote: requests for the LFS paths below href
 * get that authorization, which may be NULL.
 */
int lender_grant(struct lender *lender, const char *remote, const char *href,
		 const char *authorization, struct error *err);
