#include "cli/args.h"

#include <string.h>

#include "base/text.h"
#include "policy/push_rules.h"

int args_add_switch(struct invocation *call, const char *word, struct error *err)
{
	if (strv_has(&call->known, word)) {
		strv_add_new(&call->given, word);
		return 0;
	}
	AUTO_FREE char *option = xstrndup(word, strcspn(word, "="));

	error_set(err, "'%s' has no option %s", call->name, word);
	if (!strcmp(option, "--local") && text_among(call->name, "allow deny why"))
		return error_hint(err, "name the port as a host, as in: projbox %s localhost:5432",
				  call->name);
	if (call->leading && text_among(option, call->leading))
		return error_hint(err, "%s is projbox's own, and goes before '%s'", word,
				  call->name);
	error_hint(err, "see 'projbox --help'");
	STRV_EACH(name, &call->known)
		if (text_resembles(word, name))
			error_hint(err, "did you mean %s?", name);
	return -1;
}

int args_parse(struct invocation *call, int max_words, struct error *err)
{
	bool literal = max_words == ARGS_UNPARSED;
	int count = 0;

	for (char **word = call->words; *word; word++) {
		bool is_switch = !literal && **word == '-' &&
				 !(args_has(call, "--push") && !strcmp(*word, PUSH_OPTIONS));

		if (is_switch && !strcmp(*word, "--")) {
			literal = true;
			call->all_literal = !count;
		} else if (is_switch) {
			if (args_add_switch(call, *word, err) < 0)
				return -1;
		} else if (count == max_words) {
			error_set(err, "'%s' does not take '%s'", call->name, *word);
			return error_hint(err, "see 'projbox --help'; to run a program of that "
					       "name, put -- before it");
		} else {
			call->words[count++] = *word;
			literal |= max_words == ARGS_COMMAND;
		}
	}
	call->words[count] = NULL;
	return 0;
}

bool args_has(const struct invocation *call, const char *name)
{
	return strv_has(&call->given, name);
}
