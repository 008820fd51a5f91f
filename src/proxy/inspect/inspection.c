#include "proxy/inspect/inspection.h"

#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/text.h"
#include "proxy/inspect/push_gate.h"

#define WITHHELD "(withheld)"
#define LFS_TYPE "application/vnd.git-lfs+json"

/* The search sees what the client sent, before any of the user's credentials is put in. */
static struct refusal *(*const filters[])(struct inspection *) = {
	git_filter_match,	/* is it an operation on a lent repository? */
	secret_filter_head,	/* does it carry a secret? */
	route_filter_head,	/* do `download` and `route` admit it? */
	credential_filter_head, /* placeholders become the real values */
	registry_filter_head,	/* a download gets the login to its registry */
	git_filter_head,	/* git gets the user's identity, within the limits on writing */
	upstream_filter_head,	/* the login to the user's own proxy is masked */
};

void inspector_init(struct inspector *inspector, struct link *monitor)
{
	*inspector = (struct inspector){ .monitor = monitor,
					 .lfs_tokens = json_object(),
					 .scanner.rules = &inspector->rules };
	secret_index_init(&inspector->scanner.needles);
}

/* After this no other entry is owed. A remedy makes it a refusal. */
static void log_request(struct inspection *inspection, const char *rule, const char *source,
			const char *remedy)
{
	const char *method = inspection->shown ? inspection->head->method : WITHHELD;
	const char *path = inspection->shown ? inspection->shown : WITHHELD;

	link_send(inspection->inspector->monitor,
		  MESSAGE(REQUEST_LOG_REQUEST, .numbers = { (uint64_t)inspection->target.port },
			  TEXTS(inspection->target.host, method, path, rule, source, remedy)));
	mem_replace(&inspection->rule, NULL);
	mem_replace(&inspection->source, NULL);
}

static void log_if_owed(struct inspection *inspection)
{
	if (inspection->rule)
		log_request(inspection, inspection->rule, inspection->source, NULL);
}

/* git shows a refusal that is plain text, and git-lfs one that is its own JSON. */
struct refusal *inspection_answer(const struct inspection *inspection, const char *rule,
				  const char *text)
{
	const char *accept = http_get(inspection->head, "Accept");

	if (!accept || !text_after(accept, LFS_TYPE))
		return refusal_answer(403, rule, NULL, text, strlen(text));

	AUTO_JSON json_t *object = json_object();
	json_set_text(object, "message", text);
	AUTO_FREE char *json = json_dumps(object, JSON_COMPACT);
	return refusal_answer(403, rule, LFS_TYPE, json, strlen(json));
}

struct refusal *inspection_refuse(struct inspection *inspection, const char *rule,
				  const char *source, const char *problem, const char *remedy)
{
	AUTO_FREE char *text = xasprintf("projbox: this request to %s is refused by '%s' (%s)%s%s\n"
					 "projbox: %s\n",
					 inspection->target.host, rule, source,
					 *problem ? ": " : "", problem, remedy);
	AUTO_FREE char *logged = xasprintf("%s%s%s", problem, *problem ? "; " : "", remedy);

	log_request(inspection, rule, source, logged);
	return inspection_answer(inspection, rule, text);
}

struct refusal *inspection_refuse_by(struct inspection *inspection, const struct ruleset *set,
				     const struct error *err)
{
	const struct host_rule *rule = ruleset_match(set, &inspection->target);

	return inspection_refuse(inspection, rule ? rule->text : "[inspect]",
				 rule ? rule->source : "built-in", err->text, err->hint);
}

struct refusal *inspection_head(struct inspection *inspection)
{
	if (!inspection->heads_done)
		inspection->path = request_normal_path(inspection->head->target);
	for (; inspection->heads_done < ARRAY_LEN(filters); inspection->heads_done++) {
		struct refusal *refusal = filters[inspection->heads_done](inspection);

		if (refusal || inspection->waits)
			return refusal;
	}
	if (!inspection->has_body)
		log_if_owed(inspection);
	return NULL;
}

struct refusal *inspection_upload(struct inspection *inspection, struct buf *piece, bool last)
{
	/* A push is judged, and then goes out, after its end. */
	if (inspection->body_ended)
		return git_filter_upload(inspection, piece, last);
	inspection->body_ended = last;

	struct refusal *refusal = secret_filter_upload(inspection, piece, last);
	if (!refusal)
		refusal = git_filter_upload(inspection, piece, last);
	if (!refusal && last)
		log_if_owed(inspection);
	return refusal;
}

/* No real credential comes back. */
struct refusal *inspection_response(struct inspection *inspection, struct http_head *response)
{
	struct refusal *refusal = git_filter_response(inspection, response);
	const char *encoding = http_get(response, "Content-Encoding");

	if (refusal)
		return refusal;
	if (inspection->has_credential && encoding && strcasecmp(encoding, "identity") != 0)
		return refusal_failure(502, "the response is compressed, though that was not asked "
					    "for, so it cannot be checked for your credential");
	/* A session cookie would carry the lent identity to every other path of the host. */
	if (inspection->has_login)
		http_set(response, "Set-Cookie", NULL);
	mask_text(&inspection->mask, response->reason);
	for (size_t i = 0; i < response->field_count; i++) {
		mask_text(&inspection->mask, response->fields[i].name);
		mask_text(&inspection->mask, response->fields[i].value);
	}
	return NULL;
}

void inspection_download(struct inspection *inspection, struct buf *piece, bool last)
{
	git_filter_download(inspection, piece, last);
	mask_stream(&inspection->mask, piece, last);
}

void inspection_free(struct inspection *inspection)
{
	if (!inspection)
		return;
	log_if_owed(inspection);
	scan_free(inspection->scan);
	pushgate_free(inspection->gate);
	frames_release(&inspection->frames);
	mask_release(&inspection->mask);
	push_verdict_release(&inspection->loan.writing);
	free(inspection->loan.request_target);
	free(inspection->loan.authorization);
	buf_release(&inspection->held);
	free(inspection->path);
	free(inspection->shown);
	free(inspection);
}
