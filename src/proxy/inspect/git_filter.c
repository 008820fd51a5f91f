/* A request that goes out with the user's identity, and the limits on what its body may ask. */

#include <string.h>

#include "base/text.h"
#include "proxy/inspect/inspection.h"
#include "proxy/inspect/push_gate.h"

#define LFS_ANSWER_MAX (8 * MIB)
#define GIT_FIELDS "Host User-Agent Accept Accept-Language Pragma Git-Protocol Authorization"

struct refusal *git_filter_match(struct inspection *inspection)
{
	if (inspection->from_git && !inspection->upgrades)
		lender_match(&inspection->inspector->lender, &inspection->loan, &inspection->target,
			     inspection->secure, inspection->head->method,
			     inspection->head->target);
	if (inspection->granted && inspection->loan.kind == LOAN_NONE)
		return refusal_by_verdict(&verdict_unlisted, &inspection->target, NULL);
	return NULL;
}

/* LFS servers repeat the value in their answers, so it is masked there. */
static void authorize(struct inspection *inspection, const char *authorization)
{
	if (!authorization)
		return;
	http_set(inspection->head, "Authorization", authorization);
	http_set(inspection->head, "Accept-Encoding", NULL);
	mask_add_authorization(&inspection->mask, authorization);
	inspection->has_credential = inspection->has_login = true;
}

struct refusal *git_filter_head(struct inspection *inspection)
{
	struct http_head *head = inspection->head;
	struct loan *loan = &inspection->loan;
	bool checks_body = loan->kind == LOAN_PUSH || loan->kind == LOAN_LFS_BATCH;
	const char *token =
		inspection->from_git && !inspection->upgrades ? lfs_tokens_find(inspection) : NULL;

	if (loan->kind == LOAN_NONE) {
		authorize(inspection, token);
		return NULL;
	}
	if (loan->kind == LOAN_REFUSED)
		return inspection_refuse(inspection, loan->rule, loan->source, "", loan->remedy);
	if (checks_body && http_get(head, "Content-Encoding"))
		return refusal_failure(400, "a compressed push or LFS batch cannot be checked");
	inspection->waits = !lender_identify(loan);
	if (inspection->waits)
		return NULL;

	mem_replace(&head->target, xstrdup(loan->request_target));
	http_set(head, "Accept-Encoding", NULL);
	authorize(inspection, token ? token : loan->authorization);
	if (loan->kind == LOAN_PUSH)
		inspection->gate = pushgate_new(inspection->inspector->monitor, inspection->flow,
						loan->identity->remote, &inspection->target);
	inspection->holds_head |= checks_body;
	return NULL;
}

static struct refusal *check_push(struct inspection *inspection, struct buf *piece, bool last)
{
	struct buf *report = &inspection->held;
	AUTO_BUF struct buf out = { 0 };
	struct error err;
	enum pushgate_state state =
		pushgate_feed(inspection->gate, buf_str(piece), piece->len, last, &out, &err);

	if (state == PUSHGATE_MALFORMED)
		return refusal_failure(400, "%s", err.text);
	/* A server closes an idle connection sooner than a large pack is judged. */
	inspection->holds_head &= state != PUSHGATE_HOLDING;
	if (state != PUSHGATE_REFUSED) {
		buf_move(piece, &out);
		return NULL;
	}
	/* git reads the report only once it has sent its whole pack. */
	buf_add(report, out.data, out.len);
	buf_resize(piece, 0);
	return last ? refusal_answer(200, NULL, "application/x-git-receive-pack-result",
				     report->data, report->len)
		    : NULL;
}

struct refusal *git_filter_upload(struct inspection *inspection, struct buf *piece, bool last)
{
	const struct loan *loan = &inspection->loan;
	struct error err = { 0 };

	if (inspection->gate)
		return check_push(inspection, piece, last);
	if (loan->kind != LOAN_LFS_BATCH)
		return NULL;
	buf_add(&inspection->held, piece->data, piece->len);
	buf_resize(piece, 0);
	if (inspection->held.len > LENDER_MAX_BATCH_BYTES)
		return refusal_failure(400, "an LFS batch request is longer than %zu KiB",
				       LENDER_MAX_BATCH_BYTES / KIB);
	if (!last)
		return NULL;
	if (lender_check_batch(loan, &inspection->held, &err) < 0)
		return inspection_refuse(inspection, loan->rule, loan->source, err.text,
					 loan->remedy);
	buf_move(piece, &inspection->held);
	return NULL;
}

/* The agent could provoke a 401 with a field of its own, and so have a good credential erased. */
static bool is_as_git_sends_it(const struct http_head *head)
{
	for (size_t i = 0; i < head->field_count; i++)
		if (!text_among(head->fields[i].name, GIT_FIELDS))
			return false;
	return strstr(head->target, "/info/refs?");
}

struct refusal *git_filter_response(struct inspection *inspection, struct http_head *response)
{
	struct loan *loan = &inspection->loan;
	const char *target = inspection->head->target, *location = http_get(response, "Location");

	if (loan->kind == LOAN_NONE) {
		AUTO_FREE char *advice =
			inspection->from_git && response->status == 401
				? lender_explain_moved(&inspection->inspector->lender,
						       &inspection->target, target)
				: NULL;

		return advice ? inspection_answer(inspection, NULL, advice) : NULL;
	}
	if (response->status == 200 ||
	    (response->status == 401 && is_as_git_sends_it(inspection->head)))
		lender_report(loan, response->status == 200);
	/* git follows only its first request's redirect. Sent again, it gets a new credential. */
	if ((loan->kind == LOAN_LFS_BATCH || strstr(target, "/info/refs?")) &&
	    lender_may_retry(loan, response->status))
		return refusal_answer(307, NULL, NULL, target, strlen(target));
	if (response->status == 401) {
		AUTO_FREE char *advice = lender_rejected(loan);

		return inspection_answer(inspection, NULL, advice);
	}
	if (response->status / 100 == 3 && location)
		lender_moved(loan, location);
	inspection->reports_on_push = inspection->gate && response->status == 200;
	return NULL;
}

void git_filter_download(struct inspection *inspection, struct buf *piece, bool last)
{
	struct buf *held = &inspection->held;

	if (inspection->reports_on_push)
		pushgate_observe(inspection->gate, buf_str(piece), piece->len);
	if (inspection->loan.kind != LOAN_LFS_BATCH)
		return;
	/* The tokens must be known before any of the answer passes, so one too long never does. */
	if (held->len <= LFS_ANSWER_MAX)
		buf_add(held, piece->data, piece->len);
	buf_resize(piece, 0);
	if (!last || held->len > LFS_ANSWER_MAX)
		return;
	lfs_tokens_take(inspection, held);
	buf_move(piece, held);
}
