#include <string.h>

#include "base/output.h"
#include "base/text.h"
#include "cli/args.h"
#include "cli/ask.h"
#include "cli/commands.h"

#define SOURCE_COLUMN 47

static void print_rule(const char *lead, const char *key, const char *value, const char *source)
{
	AUTO_FREE char *text = xasprintf("%s%s = %s", lead, key, value);

	output_line("%-*s # %s", SOURCE_COLUMN, text, source);
}

static void print_rules(const json_t *rules, const char *lead)
{
	const char *section = "";

	JSON_EACH(rule, rules) {
		if (strcmp(section, json_text(rule, "section")) != 0) {
			section = json_text(rule, "section");
			output_line("%s[%s]", lead, section);
		}
		print_rule(lead, json_text(rule, "key"), json_text(rule, "value"),
			   json_text(rule, "source"));
	}
}

static bool is_built_in(const json_t *rule)
{
	const char *source = json_text(rule, "source");

	return text_after(source, "preset ") || !strcmp(source, "built-in");
}

/* The presets' hosts stay in view, since they are ways out. */
static void print_folded(const json_t *rules, const char *command)
{
	AUTO_JSON json_t *own = json_array(), *hosts = json_array();
	AUTO_FREE char *word = command ? text_shell_word(command) : xstrdup("");
	size_t hidden = 0, others = 0;

	JSON_EACH(rule, rules) {
		if (!is_built_in(rule))
			json_array_append(own, rule);
		else if (!strcmp(json_text(rule, "key"), keys[KEY_ALLOW].name))
			json_array_append(hosts, rule);
		else if (!strcmp(json_text(rule, "key"), keys[KEY_HIDE].name))
			hidden++;
		else
			others++;
	}
	output_line(json_array_size(own)
			    ? "# The project's rules and yours:"
			    : "# The project has no rules of its own, and you have none.");
	print_rules(own, "");
	if (json_array_size(hosts)) {
		output_line("%s", "");
		output_line("# Hosts from presets:");
		print_rules(hosts, "");
	}
	output_line("%s", "");
	output_line("# Built in: %zu hidden paths and %zu other rules; to list them: "
		    "projbox policy --all%s%s",
		    hidden, others, command ? " " : "", word);
}

static void print_flag(const json_t *answer)
{
	static const char *const lists[] = { "allow", "deny" };
	const json_t *flag = json_object_get(answer, "launchdarkly");

	if (!flag)
		return;
	output_line("%s", "");
	ask_print_flag_status(answer);
	if (json_is_true(json_object_get(flag, "kill")))
		print_rule("", "kill", "true", "launchdarkly");
	for (size_t list = 0; list < ARRAY_LEN(lists); list++)
		JSON_EACH(host, json_object_get(flag, lists[list]))
			print_rule("", lists[list], json_string_value(host), "launchdarkly");
	JSON_EACH(only, json_object_get(flag, "only")) {
		AUTO_BUF struct buf hosts = { 0 };

		JSON_EACH(host, only)
			buf_addf(&hosts, "%s%s", hosts.len ? " " : "", json_string_value(host));
		print_rule("", "only", buf_str(&hosts), "launchdarkly");
	}
}

static void print_dropped(const json_t *names)
{
	if (json_array_size(names))
		output_line(
			"# Variables of yours that are withheld; 'projbox why NAME' explains one:");
	JSON_EACH(name, names)
		output_line("#   %s", json_string_value(name));
}

int command_policy(struct invocation *call, struct error *err)
{
	char **command = call->words;

	call->options->command = command;
	for (char **word = command + (*command != NULL); *word && strv_has(&call->known, *word);
	     word++)
		strv_add(&call->given, *word);
	AUTO_JSON json_t *answer = ask_policy(call->options, "policy", err);
	if (!answer)
		return -1;
	if (args_has(call, "--json")) {
		output_json(answer);
		return 0;
	}
	if (args_has(call, "--all"))
		print_rules(json_object_get(answer, "rules"), "");
	else
		print_folded(json_object_get(answer, "rules"), *command);
	print_dropped(json_object_get(answer, "dropped"));
	print_flag(answer);
	if (json_array_size(json_object_get(answer, "waiting"))) {
		output_line("%s", "");
		output_line("# Not in force, and waiting for 'projbox trust':");
		print_rules(json_object_get(answer, "waiting"), "# ");
	}
	JSON_EACH(warning, json_object_get(answer, "warnings"))
		output_line("# Warning: %s", json_string_value(warning));
	return 0;
}
