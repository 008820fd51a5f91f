#include "cli/args.h"

#include <string.h>

#include "base/text.h"
#include "sandbox/sandbox.h"

int args_set_switch(const char *word, const struct switch_option *switches, const char *command,
		    struct error *err)
{
	const char *meant = NULL;

	for (; switches && switches->name; switches++) {
		if (!strcmp(word, switches->name)) {
			*switches->set = true;
			return 0;
		}
		if (*switches->name && text_resembles(word, switches->name))
			meant = switches->name;
	}
	error_set(err, "'%s' has no option %s", command, word);
	return meant ? error_hint(err, "did you mean %s?", meant)
		     : error_hint(err, "see 'projbox --help'");
}

char **args_switches(char **args, const struct switch_option *switches, const char *command,
		     struct error *err)
{
	for (; *args && **args == '-'; args++) {
		if (!strcmp(*args, "--"))
			return args + 1;
		if (args_set_switch(*args, switches, command, err) < 0)
			return NULL;
	}
	return args;
}

char **args_switches_anywhere(char **args, const struct switch_option *switches, bool *all_literal,
			      const char *command, struct error *err)
{
	bool literal = false;
	size_t count = 0;

	for (char **word = args; *word; word++) {
		if (literal || **word != '-') {
			args[count++] = *word;
		} else if (!strcmp(*word, "--")) {
			literal = true;
			*all_literal = !count;
		} else if (args_set_switch(*word, switches, command, err) < 0) {
			return NULL;
		}
	}
	args[count] = NULL;
	return args;
}

int args_only_switches(char **args, const struct switch_option *switches, const char *command,
		       struct error *err)
{
	args = args_switches(args, switches, command, err);
	if (!args)
		return -1;
	if (!*args)
		return 0;
	error_set(err, "'%s' does not take '%s'", command, *args);
	return error_hint(err,
			  "see 'projbox --help'; to run a program of that name, put -- before it");
}

int args_require_outside(const char *command, struct error *err)
{
	if (!sandbox_is_inside())
		return 0;
	error_set(err, "'%s' does not work inside a sandbox", command);
	return error_hint(err, "ask the user to run it in a terminal outside");
}
