#include "policy/judge.h"

#include <string.h>

static struct verdict by_host_flag(enum reason reason)
{
	return (struct verdict){
		reason, "host_flag", "launchdarkly", LAYER_FLAG, false, NULL, NULL
	};
}

static struct verdict guarded(enum address_class class)
{
	const char *name = address_class_name(class);

	return (struct verdict){
		REASON_GUARDED, name, "built-in", LAYER_PRESET, false, NULL, NULL
	};
}

/*
 * A rule names a guarded address only if it stays within the guarded range, so that 0.0.0.0/0
 * does not open loopback. A flag never opens link-local or metadata addresses.
 */
static const struct host_rule *naming_rule(const struct judge *judge, const struct address *address,
					   int port)
{
	int range_bits = 0;
	enum address_class class = address_classify(address, &range_bits);
	const struct host_rule *rule = ruleset_match_address(&judge->policy->allow, address, port);

	if ((!rule || rule->pattern.bits < range_bits) && judge->flag_rules &&
	    class <= ADDRESS_LOOPBACK)
		rule = ruleset_match_address(&judge->flag_rules->allow, address, port);
	return rule && rule->pattern.bits >= range_bits && class != ADDRESS_UNROUTABLE ? rule
										       : NULL;
}

static const struct host_rule *denying_rule(const struct judge *judge, const struct target *target)
{
	const struct host_rule *rule = ruleset_match(&judge->policy->deny, target);

	return rule || !judge->flag_rules ? rule : ruleset_match(&judge->flag_rules->deny, target);
}

static const struct host_rule *allowing_rule(const struct judge *judge, const struct target *target)
{
	if (target->is_address)
		return naming_rule(judge, &target->address, target->port);
	const struct host_rule *local = ruleset_match(&judge->policy->allow, target);
	const struct host_rule *flag =
		judge->flag_rules ? ruleset_match(&judge->flag_rules->allow, target) : NULL;
	return flag && !(local && local->pattern.kind == PATTERN_NAME) ? flag : local;
}

/* The three spellings of this machine are one host: a rule for one of them holds for all. */
static struct verdict decide_localhost(const struct judge *judge, int port)
{
	struct verdict verdict = guarded(ADDRESS_LOOPBACK);

	for (size_t i = 0; i < LOCALHOST_SPELLINGS; i++) {
		struct target target = target_localhost(i, port);
		const struct host_rule *rule = denying_rule(judge, &target);
		if (rule)
			return verdict_by_rule(REASON_DENIED, rule);
		rule = verdict.reason == REASON_ALLOWED ? NULL : allowing_rule(judge, &target);
		if (rule && rule->pattern.kind != PATTERN_ANY)
			verdict = verdict_by_rule(REASON_ALLOWED, rule);
	}
	return verdict;
}

static bool is_outside_only(struct verdict *verdict, const struct judge *judge,
			    const struct target *target)
{
	const struct ceiling *lacking = ceilings_find_lacking(&judge->policy->only, target);

	if (!lacking && judge->flag_rules)
		lacking = ceilings_find_lacking(&judge->flag_rules->only, target);
	if (lacking)
		*verdict = (struct verdict){ .reason = REASON_DENIED,
					     .rule = "only",
					     .source = lacking->source,
					     .layer = (enum layer)lacking->layer };
	return lacking;
}

static struct verdict decide_by_rules(const struct judge *judge, const struct target *target)
{
	struct verdict verdict;

	if (judge->flag_rules && judge->flag_rules->kill)
		return (struct verdict){ REASON_KILLED, "kill", judge->flag_rules->source,
					 LAYER_FLAG,	false,	NULL,
					 NULL };
	if (is_outside_only(&verdict, judge, target))
		return verdict;
	if (target_is_localhost(target))
		return decide_localhost(judge, target->port);
	const struct host_rule *rule = denying_rule(judge, target);
	if (rule)
		return verdict_by_rule(REASON_DENIED, rule);
	rule = allowing_rule(judge, target);
	if (!rule && target->is_address &&
	    address_classify(&target->address, NULL) != ADDRESS_PUBLIC)
		return guarded(address_classify(&target->address, NULL));

	enum opinion opinion = judge->ask ? judge->ask(judge->ask_context, target) : OPINION_NONE;
	if (opinion == OPINION_PENDING)
		return by_host_flag(REASON_PENDING);
	if (opinion == OPINION_DENY)
		return by_host_flag(REASON_DENIED);
	if (rule)
		return verdict_by_rule(REASON_ALLOWED, rule);
	return opinion == OPINION_ALLOW ? by_host_flag(REASON_ALLOWED) : verdict_unlisted;
}

struct verdict decide_host(const struct judge *judge, const struct target *target)
{
	struct verdict verdict = decide_by_rules(judge, target);
	const struct host_rule *waiting =
		verdict.reason == REASON_UNLISTED
			? ruleset_match(&judge->policy->unapproved, target)
			: NULL;

	if (waiting)
		verdict.note = waiting->source;
	if (verdict.layer == LAYER_FLAG && judge->flag_rules)
		verdict.note = judge->flag_rules->note;
	return verdict;
}

struct verdict decide_address(const struct judge *judge, const struct verdict *by_name,
			      const struct address *address, int port)
{
	struct target target = { .port = port, .is_address = true, .address = *address };
	enum address_class class = address_classify(address, NULL);
	const struct host_rule *rule = denying_rule(judge, &target);

	if (rule)
		return verdict_by_rule(REASON_DENIED, rule);
	if (class == ADDRESS_PUBLIC || (class == ADDRESS_PRIVATE && by_name->exact))
		return *by_name;
	address_format(address, target.host);
	if (target_is_localhost(&target)) {
		struct verdict verdict = decide_localhost(judge, port);

		return verdict.reason == REASON_ALLOWED ? *by_name : verdict;
	}
	return naming_rule(judge, address, port) ? *by_name : guarded(class);
}

static bool has_addresses(const struct ruleset *set)
{
	return memchr(set->has_prefix, true, sizeof(set->has_prefix)) != NULL;
}

bool decide_denies_addresses(const struct judge *judge, int port)
{
	return has_addresses(&judge->policy->deny) ||
	       (judge->flag_rules && has_addresses(&judge->flag_rules->deny)) ||
	       decide_localhost(judge, port).reason == REASON_DENIED;
}
