#include <string.h>

#include "cli/args.h"
#include "cli/ask.h"
#include "cli/commands.h"

#define SOURCE_COLUMN 47

static void print_rule(const char *lead, const char *key, const char *value, const char *source)
{
	AUTO_FREE char *text = xasprintf("%s%s = %s", lead, key, value);

	ask_print("%-*s # %s", SOURCE_COLUMN, text, source);
}

static void print_rules(const json_t *rules, const char *lead)
{
	const char *section = "";
	const json_t *rule;
	size_t i;

	json_array_foreach(rules, i, rule) {
		if (strcmp(section, json_text(rule, "section")) != 0) {
			section = json_text(rule, "section");
			ask_print("%s[%s]", lead, section);
		}
		print_rule(lead, json_text(rule, "key"), json_text(rule, "value"),
			   json_text(rule, "source"));
	}
}

static void print_flag(const json_t *answer)
{
	static const char *const lists[] = { "allow", "deny" };
	const json_t *flag = json_object_get(answer, "launchdarkly"), *host;
	size_t i;

	if (!flag)
		return;
	ask_print("%s", "");
	ask_print_flag_status(answer);
	if (json_is_true(json_object_get(flag, "kill")))
		print_rule("", "kill", "true", "launchdarkly");
	for (size_t list = 0; list < ARRAY_LEN(lists); list++)
		json_array_foreach(json_object_get(flag, lists[list]), i, host)
			print_rule("", lists[list], json_string_value(host), "launchdarkly");
}

static void print_dropped(const json_t *names)
{
	const json_t *name;
	size_t i;

	if (json_array_size(names))
		ask_print("# Variables of yours that are dropped; 'pass' under [env] keeps one:");
	json_array_foreach(names, i, name)
		ask_print("#   %s", json_string_value(name));
}

int command_policy(const struct options *options, char **args)
{
	bool json = false;
	const struct switch_option switches[] = { { "--json", &json }, { 0 } };
	struct options for_command = *options;
	struct error err;

	if (!(for_command.command = args = args_switches(args, switches, "policy", &err)))
		return error_print(&err);
	json |= *args && args[1] && !strcmp(args[1], "--json");
	AUTO_JSON json_t *answer = ask_policy(&for_command, "policy", &err);
	if (!answer)
		return error_print(&err);
	if (json) {
		ask_print_json(answer);
		return 0;
	}
	print_rules(json_object_get(answer, "rules"), "");
	print_dropped(json_object_get(answer, "dropped"));
	print_flag(answer);
	if (json_array_size(json_object_get(answer, "waiting"))) {
		ask_print("%s", "");
		ask_print("# Not in force, and waiting for 'projbox trust':");
		print_rules(json_object_get(answer, "waiting"), "# ");
	}
	return 0;
}
