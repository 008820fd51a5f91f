#include "verdict/ruleset.h"

#include <stdlib.h>
#include <string.h>

int ruleset_add(struct ruleset *set, const char *pattern, const char *text, const char *source,
		int layer, struct error *err)
{
	struct host_rule rule = { .layer = layer, .order = set->len };

	if (pattern_parse(&rule.pattern, pattern, err) < 0)
		return -1;
	if (rule.pattern.kind == PATTERN_ADDRESSES)
		set->has_prefix[rule.pattern.bits] = true;
	rule.text = xstrdup(text);
	rule.source = xstrdup(source);
	*ARRAY_PUSH(set->rules, set->len) = rule;
	return 0;
}

static int compare_patterns(const struct pattern *a, const struct pattern *b)
{
	if (a->kind != b->kind)
		return (int)a->kind - (int)b->kind;
	if (a->port != b->port)
		return a->port - b->port;
	if (a->name && b->name)
		return strcmp(a->name, b->name);
	return a->bits != b->bits ? a->bits - b->bits
				  : memcmp(&a->start, &b->start, sizeof(a->start));
}

static int compare_rules(const void *left, const void *right)
{
	const struct host_rule *a = left, *b = right;
	int order = compare_patterns(&a->pattern, &b->pattern);

	return order ? order : (a->order > b->order) - (a->order < b->order);
}

void ruleset_index(struct ruleset *set)
{
	if (set->len)
		qsort(set->rules, set->len, sizeof(*set->rules), compare_rules);
}

void ruleset_release(struct ruleset *set)
{
	for (size_t i = 0; i < set->len; i++) {
		pattern_release(&set->rules[i].pattern);
		free(set->rules[i].text);
		free(set->rules[i].source);
	}
	free(set->rules);
	*set = (struct ruleset){ .reach = set->reach };
}

/* The earliest rule with exactly this pattern. A host's ranges sort as one, so each is tried. */
static const struct host_rule *find_exactly(const struct ruleset *set, const struct pattern *wanted,
					    int port)
{
	size_t low = 0, high = set->len;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (compare_patterns(&set->rules[middle].pattern, wanted) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	for (; low < set->len && !compare_patterns(&set->rules[low].pattern, wanted); low++) {
		const struct pattern *found = &set->rules[low].pattern;

		if (found->port != PORT_RANGE ||
		    (port >= found->first_port && port <= found->last_port))
			return &set->rules[low];
	}
	return NULL;
}

/* The earliest rule for the host that covers the port. */
static const struct host_rule *find(const struct ruleset *set, const struct pattern *wanted)
{
	const int ports[] = { wanted->port, PORT_ANY, PORT_RANGE, PORT_UNSTATED };
	bool is_implied = set->reach != REACH_ALLOW || wanted->port == 443 || wanted->port == 80;
	const struct host_rule *earliest = NULL;
	struct pattern pattern = *wanted;

	for (size_t i = 0; i < ARRAY_LEN(ports); i++) {
		pattern.port = ports[i];
		const struct host_rule *rule = find_exactly(set, &pattern, wanted->port);

		if (rule && (is_implied || ports[i] != PORT_UNSTATED) &&
		    (!earliest || rule->order < earliest->order))
			earliest = rule;
	}
	return earliest;
}

static const struct host_rule *find_name(const struct ruleset *set, enum pattern_kind kind,
					 const char *name, int port)
{
	return find(set, &(struct pattern){ .kind = kind, .name = (char *)name, .port = port });
}

const struct host_rule *ruleset_match_address(const struct ruleset *set,
					      const struct address *address, int port)
{
	const struct host_rule *rule = NULL;

	for (int bits = 128; !rule && bits >= 0; bits--)
		if (set->has_prefix[bits])
			rule = find(set, &(struct pattern){ .kind = PATTERN_ADDRESSES,
							    .start = address_masked(address, bits),
							    .bits = bits,
							    .port = port });
	return rule;
}

static const struct host_rule *match_as_spelled(const struct ruleset *set,
						const struct target *target)
{
	const struct host_rule *rule;
	int port = target->port;

	if (target->is_address) {
		rule = ruleset_match_address(set, &target->address, port);
		return rule || set->reach == REACH_ALLOW ? rule
							 : find_name(set, PATTERN_ANY, NULL, port);
	}
	rule = find_name(set, PATTERN_NAME, target->host, port);
	for (const char *dot = target->host; !rule && (dot = strchr(dot, '.'));) {
		rule = find_name(set, PATTERN_SUBDOMAINS, ++dot, port);
		if (!rule && set->reach == REACH_DENY)
			rule = find_name(set, PATTERN_NAME, dot, port);
	}
	return rule ? rule : find_name(set, PATTERN_ANY, NULL, port);
}

const struct host_rule *ruleset_match(const struct ruleset *set, const struct target *target)
{
	const struct host_rule *rule = match_as_spelled(set, target);

	if (rule || set->reach != REACH_INSPECT || !set->len || !target_is_localhost(target))
		return rule;
	/* Another spelling of this machine must be no way round inspection. */
	for (size_t i = 0; !rule && i < LOCALHOST_SPELLINGS; i++) {
		struct target other = target_localhost(i, target->port);
		rule = match_as_spelled(set, &other);
	}
	return rule;
}

bool ruleset_pattern_matches(const char *pattern, enum reach reach, const struct target *target)
{
	AUTO(ruleset_release) struct ruleset one = { .reach = reach };

	return ruleset_add(&one, pattern, "", "", 0, IGNORE_ERROR) == 0 &&
	       ruleset_match(&one, target);
}

void ceilings_add(struct ceilings *ceilings, const struct strv *patterns, const char *source,
		  int layer)
{
	struct ceiling *ceiling = ARRAY_PUSH(ceilings->items, ceilings->len);

	*ceiling = (struct ceiling){ { .reach = REACH_INSPECT }, xstrdup(source), layer };
	STRV_EACH(pattern, patterns)
		ruleset_add(&ceiling->hosts, pattern, "", "", layer, IGNORE_ERROR);
	ruleset_index(&ceiling->hosts);
}

const struct ceiling *ceilings_find_lacking(const struct ceilings *ceilings,
					    const struct target *target)
{
	for (size_t i = 0; i < ceilings->len; i++)
		if (!ruleset_match(&ceilings->items[i].hosts, target))
			return &ceilings->items[i];
	return NULL;
}

void ceilings_release(struct ceilings *ceilings)
{
	for (size_t i = 0; i < ceilings->len; i++) {
		ruleset_release(&ceilings->items[i].hosts);
		free(ceilings->items[i].source);
	}
	free(ceilings->items);
}
