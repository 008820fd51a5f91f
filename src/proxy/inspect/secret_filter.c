/* Refuses a request that carries a secret to a host under [inspect] hosts. */

#include <string.h>

#include "proxy/inspect/inspection.h"

static const struct ruleset *scanned(const struct inspection *inspection)
{
	return &inspection->inspector->rules.requests.hosts[RULE_SCAN];
}

static void fetch_secrets(struct inspector *inspector)
{
	struct scanner *scanner = &inspector->scanner;
	AUTO_MESSAGE struct message result = { 0 };

	link_call(inspector->monitor, MESSAGE(REQUEST_SECRETS), &result);
	inspector->has_secrets = result.numbers[1];

	const char *const *text = result.texts;
	for (size_t i = 0; i < result.numbers[0]; i++, text += 4)
		secret_index_add(&scanner->needles, text[0], text[1], text[2], *text[3]);
	for (; inspector->has_secrets && *text; text++)
		ruleset_add(&scanner->agent_hosts, *text, "", "", 0, IGNORE_ERROR);
	ruleset_index(&scanner->agent_hosts);
}

struct refusal *secret_filter_head(struct inspection *inspection)
{
	struct scanner *scanner = &inspection->inspector->scanner;
	struct http_head *head = inspection->head;
	struct error err = { 0 };

	inspection->searched = ruleset_match(scanned(inspection), &inspection->target);
	if (inspection->searched && !inspection->inspector->has_secrets)
		fetch_secrets(inspection->inspector);
	if (inspection->searched && (scan_url(scanner, head->method, &err) < 0 ||
				     scan_url(scanner, head->target, &err) < 0))
		return inspection_refuse_by(inspection, scanned(inspection), &err);
	inspection->shown = inspection->path ? xstrdup(inspection->path)
					     : xstrndup(head->target, strcspn(head->target, "?"));
	if (!inspection->searched)
		return NULL;
	for (size_t i = 0; i < head->field_count; i++)
		if (scan_header(scanner, &inspection->target, head->fields[i].name,
				head->fields[i].value, &err) < 0)
			return inspection_refuse_by(inspection, scanned(inspection), &err);
	/* An extension could compress WebSocket messages, which could then not be searched. */
	http_set(head, "Sec-WebSocket-Extensions", NULL);
	if (!inspection->has_body)
		return NULL;

	const char *encoding = http_count(head, "Content-Encoding") > 1
				       ? "more than one"
				       : http_get(head, "Content-Encoding");
	inspection->holds_head = true;
	inspection->scan = scan_new(scanner, encoding, &err);
	return inspection->scan ? NULL
				: inspection_refuse_by(inspection, scanned(inspection), &err);
}

struct refusal *secret_filter_upload(struct inspection *inspection, struct buf *piece, bool last)
{
	AUTO_BUF struct buf cleared = { 0 };
	struct error err = { 0 };

	if (!inspection->scan)
		return NULL;
	if (scan_feed(inspection->scan, buf_str(piece), piece->len, last, &cleared, &err) < 0)
		return inspection_refuse_by(inspection, scanned(inspection), &err);
	buf_move(piece, &cleared);
	return NULL;
}

struct refusal *inspection_frames(struct inspection *inspection, struct buf *piece)
{
	struct error err = { 0 };

	if (inspection->searched &&
	    frames_search(&inspection->frames, &inspection->inspector->scanner, piece, &err) < 0)
		return inspection_refuse_by(inspection, scanned(inspection), &err);
	return NULL;
}

bool inspection_is_outdated(const struct inspection *inspection)
{
	bool sends = (inspection->has_body && !inspection->body_ended) || inspection->upgrades;

	return sends && !inspection->searched &&
	       ruleset_match(scanned(inspection), &inspection->target);
}
