#include "launchdarkly/effective_rules.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "launchdarkly/results.h"

#define NOTE_MAX 300
/* Invalid values accumulate denies, so these may exceed the limit for one value. */
#define MAX_DENIES (2 * FLAG_MAX_PATTERNS)

/* A `reading` has what could be read of a value, and the first thing that was wrong with it. */
PRINTF(2) static void add_fault(struct effective_rules *reading, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	if (!reading->fault)
		reading->fault = xvasprintf(format, args);
	va_end(args);
}

static void read_patterns(struct effective_rules *reading, struct strv *list, const char *name,
			  const json_t *array, size_t max)
{
	if (!json_is_array(array))
		add_fault(reading, "\"%s\" is not a list of hosts", name);
	if (json_array_size(array) > max)
		add_fault(reading, "\"%s\" has more than %zu hosts", name, max);
	for (size_t i = 0; i < json_array_size(array) && i < max; i++) {
		const json_t *item = json_array_get(array, i);
		const char *text = json_string_value(item);
		AUTO_PATTERN struct pattern pattern = { 0 };
		struct error err;

		if (!text || strlen(text) != json_string_length(item))
			add_fault(reading, "item %zu of \"%s\" is not a host", i + 1, name);
		else if (pattern_parse(&pattern, text, &err) < 0)
			add_fault(reading, "in \"%s\", %s", name, err.text);
		else
			strv_take(list, pattern_format(&pattern));
	}
}

static void read_only(struct effective_rules *reading, const json_t *array)
{
	AUTO_STRV struct strv hosts = { 0 };

	read_patterns(reading, &hosts, "only", array, FLAG_MAX_PATTERNS);
	if (json_is_array(array))
		strv_take(&reading->only, strv_join(&hosts, " "));
}

/* It reaches terminals, and the bodies of refusals. */
static void read_note(struct effective_rules *reading, const json_t *note)
{
	AUTO_FREE char *start =
		json_string_length(note) ? xstrndup(json_string_value(note), NOTE_MAX) : NULL;

	reading->note = start ? text_escape(start) : NULL;
}

/* An unknown member is a fault, or a misspelt "deny" would pass unnoticed. */
static void read_member(struct effective_rules *reading, const char *name, const json_t *member)
{
	if (!strcmp(name, "allow")) {
		read_patterns(reading, &reading->allow, name, member, FLAG_MAX_PATTERNS);
	} else if (!strcmp(name, "deny")) {
		read_patterns(reading, &reading->deny, name, member, FLAG_MAX_PATTERNS);
	} else if (!strcmp(name, "only")) {
		read_only(reading, member);
	} else if (!strcmp(name, "note")) {
		read_note(reading, member);
	} else if (!strcmp(name, "kill")) {
		reading->kill = json_is_true(member);
		if (!json_is_boolean(member))
			add_fault(reading, "\"kill\" is neither true nor false");
	} else if (!strcmp(name, "v")) {
		if (json_number_value(member) != 1)
			add_fault(reading, "\"v\" is not 1, the format that this projbox reads");
	} else {
		add_fault(reading, "\"%.40s\" is none of v, kill, allow, deny, only and note",
			  name);
	}
}

/* Adds the patterns of `more`, leaving the list sorted and without repeats. */
static void merge(struct strv *list, const struct strv *more)
{
	AUTO_STRV struct strv all = *list;

	*list = (struct strv){ 0 };
	strv_add_all(&all, strv_items(more));
	strv_sort(&all);
	STRV_EACH(pattern, &all)
		if (!list->len || strcmp(list->items[list->len - 1], pattern) != 0)
			strv_add(list, pattern);
}

/* An invalid value may add restrictions but never remove any, since its intent is unknown. */
static void apply(struct effective_rules *rules, const struct effective_rules *reading)
{
	strv_release(&rules->allow);
	if (!reading->fault) {
		rules->kill = false;
		strv_release(&rules->deny);
		strv_release(&rules->only);
		merge(&rules->allow, &reading->allow);
	}
	if (!reading->fault || reading->note)
		mem_replace(&rules->note, xstrdup(reading->note));
	STRV_EACH(hosts, &reading->only)
		if (strv_add_new(&rules->only, hosts) && rules->only.len > 2)
			strv_remove(&rules->only, 1);
	rules->kill |= reading->kill;
	if (rules->deny.len + reading->deny.len <= MAX_DENIES)
		merge(&rules->deny, &reading->deny);
}

void effective_rules_take(struct effective_rules *rules, const json_t *result)
{
	AUTO(effective_rules_release) struct effective_rules reading = { 0 };
	json_t *value = json_object_get(result, "value");
	bool has_value = value && !json_is_null(value);

	if (!strcmp(result_reason(result), "ERROR"))
		add_fault(&reading, "LaunchDarkly could not evaluate it (%.40s)",
			  json_text(json_object_get(result, "reason"), "errorKind"));
	if (has_value && !json_is_object(value))
		add_fault(&reading, "its value is not a JSON object");
	JSON_MEMBERS_EACH(name, member, value)
		read_member(&reading, name, member);
	apply(rules, &reading);
	rules->value = has_value ? VALUE_VALID : VALUE_MISSING;
	if (reading.fault)
		rules->value = VALUE_INVALID;
	rules->contact = CONTACT_GOOD;
	rules->version = result_version(result);
	mem_replace(&rules->reason, xstrndup(result_reason(result), 40));
	mem_replace(&rules->fault, mem_take(&reading.fault));
}

int effective_rules_restore(struct effective_rules *rules, const json_t *saved, struct error *err)
{
	AUTO(effective_rules_release) struct effective_rules reading = { 0 };
	const json_t *deny = json_object_get(saved, "deny"), *kill = json_object_get(saved, "kill");

	if (!json_is_array(deny) || !json_is_boolean(kill))
		return error_set(err, "it lacks \"deny\" or \"kill\"");
	read_patterns(&reading, &reading.deny, "deny", deny, MAX_DENIES);
	JSON_EACH(hosts, json_object_get(saved, "only"))
		read_only(&reading, hosts);
	read_note(&reading, json_object_get(saved, "note"));
	if (reading.fault)
		return error_set(err, "%s", reading.fault);
	reading.kill = json_is_true(kill);
	apply(rules, &reading);
	rules->version = json_int(saved, "version");
	return 0;
}

static bool is_in_force(const struct effective_rules *rules)
{
	return rules->contact != CONTACT_EXPIRED &&
	       (rules->value == VALUE_VALID || (rules->value == VALUE_MISSING && rules->optional));
}

/* With `required`, a state that would refuse a launch also stops a running sandbox's traffic. */
static bool is_halted(const struct effective_rules *rules)
{
	return rules->required && !is_in_force(rules);
}

static const struct strv *allows(const struct effective_rules *rules)
{
	static const struct strv none;

	return is_in_force(rules) ? &rules->allow : &none;
}

const char *effective_rules_status(const struct effective_rules *rules)
{
	if (rules->value == VALUE_UNKNOWN)
		return rules->contact == CONTACT_GOOD ? "waiting" : "unreachable";
	if (rules->contact == CONTACT_EXPIRED)
		return "expired";
	if (!is_in_force(rules))
		return rules->value == VALUE_INVALID ? "invalid" : "missing";
	if (rules->contact == CONTACT_LOST)
		return "offline";
	return rules->value == VALUE_VALID ? "ok" : "unused";
}

static char *cause(const struct effective_rules *rules)
{
	if (rules->value == VALUE_UNKNOWN && rules->contact == CONTACT_GOOD)
		return xstrdup("LaunchDarkly has not answered yet");
	if (rules->value == VALUE_UNKNOWN)
		return xasprintf("LaunchDarkly cannot be reached (%s)", rules->outage);
	if (rules->contact == CONTACT_EXPIRED)
		return xstrdup("LaunchDarkly has been out of reach for 10 minutes");
	if (rules->value == VALUE_INVALID)
		return xasprintf("LaunchDarkly's flag %s is invalid: %s", rules->flag,
				 rules->fault);
	return xasprintf(
		"LaunchDarkly serves no value for the flag %s (it must exist, be available "
		"to client-side SDKs and have an off variation)",
		rules->flag);
}

/* A sentence, which the caller frees, if the flag is not in force; else NULL. */
static char *describe_problem(const struct effective_rules *rules)
{
	if (is_in_force(rules))
		return NULL;
	AUTO_FREE char *why = cause(rules);
	if (is_halted(rules))
		return xasprintf("%s; it is required, so nothing is reachable", why);
	if (rules->kill)
		return xasprintf("%s; the flag's kill switch still holds", why);
	if (rules->deny.len || rules->only.len)
		return xasprintf("%s; the local policy and the flag's last %s hold", why,
				 rules->only.len ? "restrictions" : "denies");
	return xasprintf("%s; the local policy holds", why);
}

static char *rule_source(const struct effective_rules *rules)
{
	struct buf source = { 0 };

	buf_addf(&source, "launchdarkly %s", rules->flag);
	if (rules->version >= 0)
		buf_addf(&source, " v%lld", rules->version);
	if (is_halted(rules) && !rules->kill)
		buf_addf(&source, " (required, but %s)", effective_rules_status(rules));
	else if (rules->value == VALUE_UNKNOWN && rules->version >= 0)
		buf_adds(&source, " (saved)");
	else if (rules->value == VALUE_INVALID)
		buf_adds(&source, " (invalid, so kept)");
	return buf_detach(&source);
}

void effective_rules_add_only(json_t *object, const struct effective_rules *rules)
{
	AUTO_JSON json_t *lists = json_array();

	STRV_EACH(list, &rules->only) {
		AUTO_STRV struct strv hosts = { 0 };

		strv_split(&hosts, list, " ");
		json_array_append_new(lists, json_from_strv(&hosts));
	}
	if (rules->only.len)
		json_object_set(object, "only", lists);
	json_set_text(object, "note", rules->note);
}

json_t *effective_rules_describe(const struct effective_rules *rules)
{
	AUTO_FREE char *source = rule_source(rules);
	AUTO_FREE char *problem = describe_problem(rules);
	json_t *description = json_pack(
		"{ss so sn ss sb so so}", "flag", rules->flag, "version",
		rules->version < 0 ? json_null() : json_integer(rules->version), "reason", "status",
		effective_rules_status(rules), "kill", rules->kill || is_halted(rules), "allow",
		json_from_strv(allows(rules)), "deny", json_from_strv(&rules->deny));

	if (rules->reason && *rules->reason)
		json_set_text(description, "reason", rules->reason);
	effective_rules_add_only(description, rules);
	json_set_text(description, "source", source);
	json_set_text(description, "problem", problem);
	return description;
}

/* Each pattern has been parsed before, so none can fail. */
static void add_rules(struct ruleset *set, const char *verb, const struct strv *patterns,
		      const char *source)
{
	STRV_EACH(pattern, patterns) {
		AUTO_FREE char *text = xasprintf("%s = %s", verb, pattern);

		ruleset_add(set, pattern, text, source, LAYER_FLAG, IGNORE_ERROR);
	}
	ruleset_index(set);
}

struct flag_rules *flag_rules_new(const struct effective_rules *rules)
{
	struct flag_rules *flag_rules = xcalloc(1, sizeof(*flag_rules));

	flag_rules->kill = rules->kill || is_halted(rules);
	flag_rules->source = rule_source(rules);
	flag_rules->allow.reach = REACH_ALLOW;
	flag_rules->deny.reach = REACH_DENY;
	add_rules(&flag_rules->allow, "allow", allows(rules), flag_rules->source);
	add_rules(&flag_rules->deny, "deny", &rules->deny, flag_rules->source);
	flag_rules->has_local_range = policy_local_range(&flag_rules->allow);
	flag_rules->note = xstrdup(rules->note);
	STRV_EACH(list, &rules->only) {
		AUTO_STRV struct strv hosts = { 0 };

		strv_split(&hosts, list, " ");
		ceilings_add(&flag_rules->only, &hosts, flag_rules->source, LAYER_FLAG);
	}
	return flag_rules;
}

void flag_rules_free(struct flag_rules *flag_rules)
{
	if (!flag_rules)
		return;
	ruleset_release(&flag_rules->allow);
	ruleset_release(&flag_rules->deny);
	ceilings_release(&flag_rules->only);
	free(flag_rules->source);
	free(flag_rules->note);
	free(flag_rules);
}

void effective_rules_release(struct effective_rules *rules)
{
	free(rules->fault);
	free(rules->outage);
	free(rules->reason);
	free(rules->note);
	strv_release(&rules->only);
	strv_release(&rules->allow);
	strv_release(&rules->deny);
}
