#pragma once

/* What inspect.c and inspect_loan.c share. */

#include "proxy/inspect/git_auth.h"
#include "proxy/inspect/inspect.h"
#include "proxy/inspect/push_gate.h"
#include "proxy/inspect/websocket_scan.h"

struct inspection {
	char *path;	     /* normalised, or NULL if it cannot be */
	char *shown;	     /* the path for the log; NULL while it may hold a secret */
	char *rule, *source; /* that admitted the request; NULL when no log entry is owed */
	bool searched;	     /* for secrets */
	bool has_credential; /* of the user's, so the response must be readable */
	struct scan *scan;
	struct frames frames;
	struct mask mask;

	struct loan loan;
	bool identifying;
	struct pushgate *gate;
	struct buf held;      /* an LFS batch request, or the report on a refused push */
	bool reports_on_push; /* the response does */
};

/* inspect.c */

/* Logs the request as refused, and answers it. `problem` may be empty. */
enum step inspection_refuse(struct conn *conn, const char *rule, const char *source,
			    const char *problem, const char *remedy);

/* inspect_loan.c */

/* Puts the user's identity into the request's head. */
int inspection_apply_loan(struct conn *conn, struct error *err);

/* As inspect_upload(), for a push or an LFS batch. Any other body passes. */
enum step inspection_check_lent_body(struct conn *conn);
