#pragma once

/*
 * What the proxy does to an HTTP request beyond carrying it: an ordered table of filters over a
 * request that knows no socket. A request that needs none of them has no inspection.
 */

#include "base/json.h"
#include "ipc/link.h"
#include "ipc/refusal.h"
#include "proxy/inspect/mask.h"
#include "proxy/inspect/scan.h"
#include "wire/http.h"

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

struct swap {
	char *variable, *pattern;
	char *real, *text;   /* equally long, so that masking changes no Content-Length */
	struct ruleset host; /* of one rule */
};

/* What the inspections of a run share. */
struct inspector {
	struct link *monitor;
	struct rules rules;
	struct identity *identities;
	json_t *lfs_tokens;
	struct scanner scanner;
	bool has_secrets; /* the monitor has given them to the scanner */
	struct swap *swaps;
	size_t swap_count;
};

/* The inspector must not move afterwards. */
void inspector_init(struct inspector *inspector, struct link *monitor);

/* Takes an ORDER_PLACEHOLDER. */
void inspector_add_placeholder(struct inspector *inspector, const struct message *order);

/* Takes an ANSWER_CREDENTIAL. */
void inspector_add_credential(struct inspector *inspector, const struct message *answer);

/* Takes an ORDER_GRANT: requests for the LFS paths below its URL get its authorization. */
void inspector_add_grant(struct inspector *inspector, const struct message *order);

/* Whether git's requests to the target must be read: it has a lent repository, or a grant. */
bool inspector_lends_to(const struct inspector *inspector, const struct target *target);

struct inspection {
	/* The caller sets these, and zeroes the rest. */
	struct inspector *inspector;
	uint64_t flow;
	struct target target;
	struct http_head *head;	    /* filters edit it */
	const char *upstream_login; /* that the request will carry to the user's own proxy */
	bool secure, from_git, has_body, client_stays;
	bool granted;  /* the host is allowed only as an LFS server */
	bool upgrades; /* a filter may turn it off */

	bool waits;	 /* for the monitor */
	bool holds_head; /* nothing may go out until a filter has passed some of the body */
	bool body_ended;
	bool searched;	      /* for secrets */
	bool has_credential;  /* of the user's, so the response must be readable */
	bool has_login;	      /* that is lent for this request alone */
	bool reports_on_push; /* the response does */
	size_t heads_done;    /* how many filters have seen the head */

	char *path;	     /* normalised, or NULL if it cannot be */
	char *shown;	     /* the path for the log; NULL while it may hold a secret */
	char *rule, *source; /* that admitted the request; NULL when no log entry is owed */

	struct scan *scan;
	struct frames frames;
	struct mask mask;
	struct loan loan;
	struct pushgate *gate;
	struct buf held; /* an LFS batch request or its answer, or the report on a refused push */
};

/* The filters of a request's head. One that sets `waits` is called again. */
struct refusal *git_filter_match(struct inspection *inspection);
struct refusal *secret_filter_head(struct inspection *inspection);
struct refusal *route_filter_head(struct inspection *inspection);
struct refusal *credential_filter_head(struct inspection *inspection);
struct refusal *registry_filter_head(struct inspection *inspection);
struct refusal *git_filter_head(struct inspection *inspection);
struct refusal *upstream_filter_head(struct inspection *inspection);

/* Those of what follows it. They replace a piece by what may go on, which may be less. */
struct refusal *secret_filter_upload(struct inspection *inspection, struct buf *piece, bool last);
struct refusal *git_filter_upload(struct inspection *inspection, struct buf *piece, bool last);
struct refusal *git_filter_response(struct inspection *inspection, struct http_head *response);
void git_filter_download(struct inspection *inspection, struct buf *piece, bool last);

/* These run the filters in order. inspection_head() is called until `waits` is false. */
struct refusal *inspection_head(struct inspection *inspection);
struct refusal *inspection_upload(struct inspection *inspection, struct buf *piece, bool last);
struct refusal *inspection_response(struct inspection *inspection, struct http_head *response);
void inspection_download(struct inspection *inspection, struct buf *piece, bool last);

/* Searches what a client sends after an upgrade to WebSocket, as an upload's pieces are. */
struct refusal *inspection_frames(struct inspection *inspection, struct buf *piece);

/* Judges the request by `download` and `route` as they are now. */
struct refusal *inspection_check_routes(struct inspection *inspection);

/* Has the server act on the method and the path that were judged. */
void inspection_pin_request(struct inspection *inspection);

/* Whether its host has come to be searched for secrets, too late for what it is still sending. */
bool inspection_is_outdated(const struct inspection *inspection);

/* Logs the request, if that is still owed, and frees the inspection. Accepts NULL. */
void inspection_free(struct inspection *inspection);

/* For filters: these log the request as refused. `problem` may be empty. */
struct refusal *inspection_refuse(struct inspection *inspection, const char *rule,
				  const char *source, const char *problem, const char *remedy);
/* ...by the rule in `set` that covers the target. */
struct refusal *inspection_refuse_by(struct inspection *inspection, const struct ruleset *set,
				     const struct error *err);

/* Sets the Authorization field to a login of the user's, and masks it in the response. */
void inspection_authorize(struct inspection *inspection, const char *authorization);

/* A 403 with that text, in a form that the client shows. */
struct refusal *inspection_answer(const struct inspection *inspection, const char *rule,
				  const char *text);

/* The Authorization value that an LFS batch answer gave for the request, or NULL. */
const char *lfs_tokens_find(const struct inspection *inspection);
