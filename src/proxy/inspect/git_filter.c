/* The bodies of what goes out with the user's identity: pushes, LFS batches, and their answers. */

#include <string.h>

#include "base/text.h"
#include "proxy/inspect/inspection.h"
#include "proxy/inspect/push_gate.h"

#define LFS_ANSWER_MAX (8 * MIB)
#define LFS_BATCH_MAX MIB
#define MAX_TOKENS 20000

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

static bool only_downloads(const struct buf *body)
{
	AUTO_JSON json_t *batch =
		json_loadb(buf_str(body), body->len, JSON_REJECT_DUPLICATES, NULL);

	/* Go reads a member whatever the case of its name. */
	JSON_MEMBERS_EACH(name, value, batch)
		if (text_among(name, "operation") && strcmp(name, "operation") != 0)
			return false;
	return !strcmp(json_text(batch, "operation"), "download");
}

struct refusal *git_filter_upload(struct inspection *inspection, struct buf *piece, bool last)
{
	const struct push_verdict *writing = &inspection->loan.writing;

	if (inspection->gate)
		return check_push(inspection, piece, last);
	if (inspection->loan.kind != LOAN_LFS_BATCH)
		return NULL;
	buf_add(&inspection->held, piece->data, piece->len);
	buf_resize(piece, 0);
	if (inspection->held.len > LFS_BATCH_MAX)
		return refusal_failure(400, "an LFS batch request is longer than %zu KiB",
				       LFS_BATCH_MAX / KIB);
	if (!last)
		return NULL;
	if (!writing->allowed && !only_downloads(&inspection->held)) {
		AUTO_FREE char *problem =
			xasprintf("an LFS request other than a download is refused by '%s' (%s)",
				  writing->rule, writing->source);

		return inspection_refuse(inspection, writing->rule, writing->source, problem,
					 writing->remedy);
	}
	buf_move(piece, &inspection->held);
	return NULL;
}

static char *key_of(const struct inspection *inspection, const char *method, const char *path)
{
	return xasprintf("%s %d %s %d %s", method, inspection->secure, inspection->target.host,
			 inspection->target.port, path);
}

static void take_action(struct inspection *inspection, json_t *action, const char *method)
{
	AUTO_URL struct url url = { 0 };
	struct target target;

	/* A storage service's token opens one object, and we do not see the requests to that. */
	if (!url_parse(&url, json_text(action, "href")) ||
	    !target_read(&target, url.host, url.port) || !target_same(&target, &inspection->target))
		return;
	AUTO_FREE char *key = key_of(inspection, method, url.path);
	JSON_MEMBERS_EACH(name, value, json_object_get(action, "header")) {
		const char *token = json_string_value(value);
		AUTO_FREE char *printable = token ? text_escape(token) : NULL;

		if (!text_among(name, "Authorization") || !token || strcmp(token, printable) != 0)
			continue;
		json_object_set_nocheck(inspection->inspector->lfs_tokens, key, value);
		mask_add_authorization(&inspection->mask, token);
	}
}

/*
 * An LFS server may answer a batch request with a new token for each transfer. One for the server
 * itself is masked and kept, and added to the request that it was meant for.
 */
static void take_tokens(struct inspection *inspection, const struct buf *answer)
{
	static const char *const actions[][2] = { { "download", "GET" },
						  { "upload", "PUT" },
						  { "verify", "POST" } };
	AUTO_JSON json_t *batch = json_loadb(buf_str(answer), answer->len, 0, NULL);
	json_t *tokens = inspection->inspector->lfs_tokens;

	if (json_object_size(tokens) > MAX_TOKENS)
		json_object_clear(tokens);
	JSON_EACH(object, json_object_get(batch, "objects")) {
		json_t *offered = json_object_get(object, "actions");

		for (size_t j = 0; j < ARRAY_LEN(actions); j++)
			take_action(inspection, json_object_get(offered, actions[j][0]),
				    actions[j][1]);
	}
}

const char *lfs_tokens_find(const struct inspection *inspection)
{
	AUTO_FREE char *key =
		key_of(inspection, inspection->head->method, inspection->head->target);

	return json_string_value(json_object_get(inspection->inspector->lfs_tokens, key));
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
	take_tokens(inspection, held);
	buf_move(piece, held);
}
