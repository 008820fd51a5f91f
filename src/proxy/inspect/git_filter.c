/* A request that goes out with the user's identity, and the limits on what its body may ask. */

#include <stdlib.h>

#include "proxy/inspect/inspection.h"

int inspection_apply_loan(struct conn *conn, struct error *err)
{
	struct inspection *inspection = conn->exchange->inspection;
	struct http_head *request = &conn->exchange->request;
	const struct loan *loan = &inspection->loan;

	if ((loan->kind == LOAN_PUSH || loan->kind == LOAN_LFS_BATCH) &&
	    http_get(request, "Content-Encoding"))
		return error_set(err, "a compressed push or LFS batch cannot be checked");
	mem_replace(&request->target, xstrdup(loan->request_target));
	http_set(request, "Accept-Encoding", NULL);
	if (loan->authorization) {
		http_set(request, "Authorization", loan->authorization);
		mask_add(&inspection->mask, loan->secret, loan->mask);
		inspection->has_credential = true;
	}
	if (loan->kind == LOAN_PUSH)
		inspection->gate = pushgate_new(&conn->proxy->config, loan->remote, &conn->target);
	return 0;
}

static enum step check_push(struct conn *conn)
{
	struct exchange *exchange = conn->exchange;
	struct inspection *inspection = exchange->inspection;
	AUTO_BUF struct buf out = { 0 };
	struct error err;
	enum pushgate_state state = pushgate_feed(inspection->gate, buf_str(&exchange->content),
						  exchange->content.len, &out, &err);

	if (state == PUSHGATE_READING && exchange->upload.done)
		state = pushgate_finish(inspection->gate, &err);
	if (state == PUSHGATE_MALFORMED)
		return conn_fail(conn, 400, "%s", err.text);
	if (state != PUSHGATE_REFUSED) {
		exchange_replace_content(exchange, &out);
		return STEP_AGAIN;
	}
	buf_add(&inspection->held, out.data, out.len);
	buf_resize(&exchange->content, 0);
	if (!exchange->upload.done)
		return STEP_AGAIN;
	buf_resize(&out, 0);
	http_format_content(&out, 200, NULL, "application/x-git-receive-pack-result",
			    &inspection->held);
	return conn_close_with(conn, &out);
}

static enum step check_batch(struct conn *conn)
{
	struct exchange *exchange = conn->exchange;
	struct inspection *inspection = exchange->inspection;
	const struct loan *loan = &inspection->loan;
	struct error err = { 0 };

	buf_add(&inspection->held, exchange->content.data, exchange->content.len);
	buf_resize(&exchange->content, 0);
	if (inspection->held.len > LENDER_MAX_BATCH_BYTES)
		return conn_fail(conn, 400, "an LFS batch request is longer than %zu KiB",
				 LENDER_MAX_BATCH_BYTES / KIB);
	if (!exchange->upload.done)
		return STEP_AGAIN;
	if (lender_check_batch(loan, &inspection->held, &err) < 0)
		return loan->rule ? inspection_refuse(conn, loan->rule, loan->source, err.text,
						      loan->remedy)
				  : conn_fail(conn, 400, "%s", err.text);
	exchange_replace_content(exchange, &inspection->held);
	return STEP_AGAIN;
}

enum step inspection_check_lent_body(struct conn *conn)
{
	const struct inspection *inspection = conn->exchange->inspection;

	if (inspection->gate)
		return check_push(conn);
	return inspection->loan.kind == LOAN_LFS_BATCH ? check_batch(conn) : STEP_AGAIN;
}
