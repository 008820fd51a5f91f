#include "proxy/inspect/inspection.h"

#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/text.h"
#include "proxy/inspect/push_gate.h"

#define WITHHELD "(withheld)"
#define LFS_TYPE "application/vnd.git-lfs+json"

/* The search sees what the client sent, before any of the user's credentials is put in. */
static const struct filter *const filters[] = {
	&git_match_filter,  /* is it an operation on a lent repository? */
	&secret_filter,	    /* does it carry a secret? */
	&route_filter,	    /* do `download` and `route` admit it? */
	&credential_filter, /* placeholders become the real values */
	&registry_filter,   /* a download gets the login to its registry */
	&git_filter,	    /* git gets the user's identity, within the limits on writing */
	&mask_filter,	    /* no real credential comes back */
};

void inspector_init(struct inspector *inspector, struct link *monitor)
{
	*inspector =
		(struct inspector){ .monitor = monitor,
				    .lender = { .rules = &inspector->rules, .monitor = monitor },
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
		  &(struct message){
			  .type = REQUEST_LOG_REQUEST,
			  .numbers = { (uint64_t)inspection->target.port },
			  TEXTS(inspection->target.host, method, path, rule, source, remedy) });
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
		const struct filter *filter = filters[inspection->heads_done];
		struct refusal *refusal = filter->head ? filter->head(inspection) : NULL;

		if (refusal || inspection->waits)
			return refusal;
	}
	if (!inspection->has_body)
		log_if_owed(inspection);
	return NULL;
}

struct refusal *inspection_upload(struct inspection *inspection, struct buf *piece, bool last)
{
	struct refusal *refusal = NULL;

	/* A push is judged, and then goes out, after its end. */
	if (inspection->body_ended)
		return git_filter.upload(inspection, piece, last);
	inspection->body_ended = last;
	for (size_t i = 0; !refusal && i < ARRAY_LEN(filters); i++)
		refusal = filters[i]->upload ? filters[i]->upload(inspection, piece, last) : NULL;
	if (!refusal && last)
		log_if_owed(inspection);
	return refusal;
}

struct refusal *inspection_response(struct inspection *inspection, struct http_head *response)
{
	struct refusal *refusal = NULL;

	/* A session cookie would carry the lent identity to every other path of the host. */
	if (inspection->has_login)
		http_set(response, "Set-Cookie", NULL);
	for (size_t i = 0; !refusal && i < ARRAY_LEN(filters); i++)
		refusal = filters[i]->response ? filters[i]->response(inspection, response) : NULL;
	return refusal;
}

void inspection_download(struct inspection *inspection, struct buf *piece, bool last)
{
	for (size_t i = 0; i < ARRAY_LEN(filters); i++)
		if (filters[i]->download)
			filters[i]->download(inspection, piece, last);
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
	loan_release(&inspection->loan);
	buf_release(&inspection->held);
	free(inspection->path);
	free(inspection->shown);
	free(inspection);
}
