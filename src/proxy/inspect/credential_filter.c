/* The filters that put the user's credentials into a request, and mask them in its response. */

#include <string.h>

#include "base/text.h"
#include "proxy/inspect/inspection.h"

void inspector_add_placeholder(struct inspector *inspector, const struct message *order)
{
	const char *const *texts = order->texts;
	struct swap *item = ARRAY_PUSH(inspector->swaps, inspector->swap_count);

	*item = (struct swap){ xstrdup(texts[0]),
			       xstrdup(texts[1]),
			       xstrdup(texts[3]),
			       xstrdup(texts[4]),
			       { .reach = REACH_INSPECT } };
	ruleset_add(&item->host, texts[1], "", texts[2], 0, IGNORE_ERROR);
	ruleset_index(&item->host);
}

static bool swap_in_field(const struct swap *item, char **value, struct mask *mask)
{
	if (strstr(*value, item->text)) {
		mem_replace(value, text_replace(*value, item->text, item->real));
		return true;
	}
	AUTO_BUF struct buf decoded = { 0 };
	const char *login = http_basic_login(&decoded, *value) ? decoded.data : "";
	if (!strstr(login, item->text))
		return false;
	AUTO_FREE char *real_login = text_replace(login, item->text, item->real);
	AUTO_FREE char *real = text_base64(real_login, strlen(real_login));
	AUTO_FREE char *stand_in = text_base64(login, strlen(login));

	mask_add(mask, real, stand_in);
	mem_replace(value, xasprintf("Basic %s", real));
	return true;
}

/* The agent chooses the scheme, so plain HTTP needs the user's word: a port of its own. */
static bool may_go_plain(const struct host_rule *rule, const struct target *target)
{
	return target_is_localhost(target) || (rule->pattern.port > 0 && target->port != 443);
}

/* [credentials]: placeholders become the real values. */
struct refusal *credential_filter_head(struct inspection *inspection)
{
	const struct inspector *inspector = inspection->inspector;
	const struct request_rules *rules = &inspector->rules.requests;
	struct http_head *head = inspection->head;

	for (size_t i = 0; i < inspector->swap_count; i++) {
		const struct swap *item = &inspector->swaps[i];
		const struct host_rule *rule = ruleset_match(&item->host, &inspection->target);
		bool swapped = false;
		struct error err;

		if (!rule)
			continue;
		mask_add(&inspection->mask, item->real, item->text);
		http_set(head, "Accept-Encoding", "identity");
		/* The line may have been removed since the launch. */
		if (!request_rules_has(rules, RULE_CREDENTIAL, item->pattern, item->variable))
			continue;
		for (size_t at = 0; at < head->field_count; at++)
			swapped |= swap_in_field(item, &head->fields[at].value, &inspection->mask);
		inspection->has_credential |= swapped;
		if (!swapped || inspection->secure || may_go_plain(rule, &inspection->target))
			continue;
		error_set(&err, "$%s would be sent unencrypted", item->variable);
		error_hint(&err, "use https, or accept that by adding the port to the host at %s",
			   rule->source);
		return inspection_refuse_by(inspection, &rules->hosts[RULE_CREDENTIAL], &err);
	}
	return NULL;
}

void inspection_authorize(struct inspection *inspection, const char *authorization)
{
	http_set(inspection->head, "Authorization", authorization);
	mask_add_authorization(&inspection->mask, authorization);
	inspection->has_credential = inspection->has_login = true;
}

/* [lend] registries: a download gets the user's login. */
struct refusal *registry_filter_head(struct inspection *inspection)
{
	struct http_head *head = inspection->head;
	const struct request_line *login =
		downloads_find_login(&inspection->inspector->rules.requests, &inspection->target,
				     inspection->secure, head->method, inspection->path);
	AUTO_BUF struct buf decoded = { 0 };

	if (!login || inspection->upgrades || inspection->loan.kind != LOAN_NONE ||
	    (inspection->has_body && strcmp(head->method, "POST") != 0))
		return NULL;
	inspection_pin_request(inspection);
	inspection_authorize(inspection, login->name);
	http_set(head, "Accept-Encoding", "identity");
	/* A range could cut an echo of the login in two. */
	http_set(head, "Range", NULL);
	if (http_basic_login(&decoded, login->name) && strchr(decoded.data, ':') &&
	    strlen(strchr(decoded.data, ':')) > MASK_MIN_PART)
		mask_add_authorization(&inspection->mask, strchr(decoded.data, ':') + 1);
	return NULL;
}

/* Some proxies quote the request's login in their error pages, also inside a link. */
struct refusal *upstream_filter_head(struct inspection *inspection)
{
	if (!inspection->upstream_login)
		return NULL;
	const char *encoded = strchr(inspection->upstream_login, ' ') + 1;
	AUTO_FREE char *bare = xstrndup(encoded, strcspn(encoded, "="));
	AUTO_FREE char *linked = text_percent_encode(bare);
	AUTO_FREE char *stars = xstrdup(linked);

	memset(stars, '*', strlen(stars));
	mask_add(&inspection->mask, bare, stars);
	mask_add(&inspection->mask, linked, stars);
	return NULL;
}
