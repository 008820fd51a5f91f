#include "report/refusals.h"

#include <string.h>

#include "base/text.h"
#include "base/url.h"
#include "monitor/held.h"
#include "policy/push_rules.h"

#define MAX_REMEMBERED 1000

static bool has(const json_t *event, const char *name, const char *value)
{
	return !strcmp(json_text(event, name), value);
}

char *refusal_subject(const json_t *event)
{
	const char *host = json_text(event, "host");
	AUTO_FREE char *where = event_authority(event);

	if (has(event, "event", "push"))
		return xasprintf("the push of %s to %s", json_text(event, "ref"), host);
	if (has(event, "event", "lend"))
		return xstrdup(json_text(event, "operation"));
	if (has(event, "event", "file"))
		return xasprintf("to %s %s", json_text(event, "operation"),
				 json_text(event, "path"));
	if (has(event, "event", "browse"))
		return xasprintf("to open %s in the browser", json_text(event, "path"));
	if (has(event, "event", "request"))
		return xasprintf("%s %s%.100s", json_text(event, "method"), where,
				 json_text(event, "path"));
	return *host ? mem_take(&where) : NULL;
}

bool refusal_is_background(const struct preset *agent, const json_t *event)
{
	struct target target;

	return has(event, "rule", verdict_unlisted.rule) && event_target(&target, event) &&
	       held_is_background(agent, &target);
}

/* The verdict of today's rules on an event's host, and on the address that it led to. */
struct connection {
	struct target target;
	struct address address;
	bool by_address;
	struct verdict verdict;
};

/* The per-host flag is left out: asking it would send the host to LaunchDarkly, and be logged. */
static bool judge_connection(struct connection *it, const struct judge *judge, const json_t *event)
{
	struct judge rules = { .policy = judge->policy, .flag_rules = judge->flag_rules };

	if (!event_target(&it->target, event))
		return false;
	it->verdict = decide_host(&rules, &it->target);
	it->by_address = !verdict_refuses(&it->verdict) &&
			 address_parse(&it->address, json_text(event, "address"));
	if (it->by_address)
		it->verdict = decide_address(&rules, &it->verdict, &it->address, it->target.port);
	return true;
}

char *refusal_pattern(const struct judge *judge, const json_t *event)
{
	struct connection it;

	if ((!has(event, "event", "connect") && !has(event, "event", "hold")) ||
	    !judge_connection(&it, judge, event) || !has(event, "rule", it.verdict.rule))
		return NULL;
	if (it.verdict.reason == REASON_UNLISTED)
		return target_as_pattern(&it.target);

	bool is_private = has(event, "rule", address_class_name(ADDRESS_PRIVATE));
	if (!is_private && !has(event, "rule", address_class_name(ADDRESS_LOOPBACK)))
		return NULL;
	if (it.by_address && !is_private)
		address_format(&it.address, it.target.host);
	return target_as_pattern(&it.target);
}

/* Whatever the event's kind, the answer has the shape of a push's verdict, which owns its text. */
static struct push_verdict judge_again(const struct judge *judge, const json_t *event)
{
	struct connection it;

	if (has(event, "rule", PUSH_FORCE_RULE))
		return push_decide_force(judge->policy, json_text(event, "ref"));
	for (size_t i = 0; i <= PUSH_OPTION; i++)
		if (has(event, "action", push_actions[i]))
			return push_decide(judge->policy, (enum push_action)i,
					   json_text(event, "ref"), BRANCH_OTHERS);
	/* That line refuses a push before it names a ref. */
	if (has(event, "rule", "push = none"))
		return settings_find(&judge->policy->settings, KEY_PUSH, "none")
			       ? push_decide(judge->policy, PUSH_OPTION, NULL, BRANCH_OTHERS)
			       : (struct push_verdict){ .allowed = true };
	if (!judge_connection(&it, judge, event))
		return (struct push_verdict){ .allowed = true };
	if (has(event, "event", "request")) {
		AUTO_FREE char *path = request_normal_path(json_text(event, "path"));

		it.verdict = request_decide(&judge->policy->requests, &it.target,
					    json_text(event, "method"), path, false);
	}
	if (!verdict_refuses(&it.verdict))
		return (struct push_verdict){ .allowed = true };
	return (struct push_verdict){ .rule = xstrdup(it.verdict.rule),
				      .remedy =
					      verdict_remedy(&it.verdict, &it.target,
							     it.by_address ? &it.address : NULL) };
}

/* A secret in a request, say, is no matter of the rules, and no change to them takes it back. */
static bool follows_from_rules(const struct judge *judge, const json_t *event)
{
	AUTO(push_verdict_release) struct push_verdict verdict = judge_again(judge, event);

	return !verdict.allowed && has(event, "rule", verdict.rule);
}

static void count_refusal(struct refusals *refusals, const char *subject, const json_t *event)
{
	json_t *entry = json_object_get(refusals->entries, subject);

	if (!entry && json_object_size(refusals->entries) >= MAX_REMEMBERED) {
		refusals->uncounted++;
		return;
	}
	if (!refusals->entries)
		refusals->entries = json_object();
	json_t *latest = json_deep_copy(event);
	json_object_set_new(latest, "count", json_integer(json_int(entry, "count") + 1));
	json_object_set_new(latest, "by_rules",
			    json_boolean(follows_from_rules(refusals->judge, event)));
	json_object_set_new_nocheck(refusals->entries, subject, latest);
}

/* Success shows what judge_again() cannot: the per-host flag's verdict, the agent's branches. */
static bool is_lifted_by(const json_t *refused, const json_t *allowed)
{
	if (!refused || has(allowed, "event", "request"))
		return false;
	if (has(allowed, "event", "lend"))
		return text_after(json_text(refused, "rule"), "[lend]");
	if (has(allowed, "event", "push"))
		return has(refused, "action", json_text(allowed, "action"));
	return json_is_true(json_object_get(refused, "by_rules")) ||
	       has(refused, "rule", keys[KEY_LD_HOST_FLAG].name);
}

void refusals_observe(struct refusals *refusals, const json_t *event)
{
	bool is_refusal = has(event, "verdict", "deny");

	/* A client was waiting for the agent's own server, and not for the user's. */
	if (has(event, "event", "publish")) {
		AUTO_FREE char *own = url_authority("localhost", (int)json_int(event, "port"));

		json_object_del(refusals->entries, own);
	}
	if (!is_refusal && !(json_object_size(refusals->entries) && has(event, "verdict", "allow")))
		return;
	AUTO_FREE char *subject = refusal_subject(event);
	if (!subject)
		return;
	refusals->total += is_refusal;
	if (is_refusal)
		count_refusal(refusals, subject, event);
	else if (is_lifted_by(json_object_get(refusals->entries, subject), event))
		json_object_del(refusals->entries, subject);
}

void refusals_review(struct refusals *refusals)
{
	AUTO_JSON json_t *all = json_copy(refusals->entries);

	JSON_MEMBERS_EACH(subject, event, all) {
		if (!json_is_true(json_object_get(event, "by_rules")))
			continue;
		AUTO(push_verdict_release)
		struct push_verdict now = judge_again(refusals->judge, event);

		if (now.allowed) {
			json_object_del(refusals->entries, subject);
		} else if (!has(event, "rule", now.rule)) {
			json_set_text(event, "rule", now.rule);
			json_set_text(event, "remedy", now.remedy);
		}
	}
}
