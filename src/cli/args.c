#include "cli/args.h"

#include <string.h>

#include "base/text.h"

int args_add_switch(struct invocation *call, const char *word, struct error *err)
{
	if (strv_has(&call->known, word)) {
		strv_add_new(&call->given, word);
		return 0;
	}
	error_set(err, "'%s' has no option %s", call->name, word);
	error_hint(err, "see 'projbox --help'");
	STRV_EACH(name, &call->known)
		if (text_resembles(word, name))
			error_hint(err, "did you mean %s?", name);
	return -1;
}

int args_parse(struct invocation *call, enum args_form form, struct error *err)
{
	bool literal = form == ARGS_UNPARSED;
	size_t count = 0;

	for (char **word = call->words; *word; word++) {
		if (literal || **word != '-') {
			call->words[count++] = *word;
			literal |= form != ARGS_MIXED;
		} else if (!strcmp(*word, "--")) {
			literal = true;
			call->all_literal = !count;
		} else if (args_add_switch(call, *word, err) < 0) {
			return -1;
		}
	}
	call->words[count] = NULL;
	if (form != ARGS_SWITCHES_ONLY || !count)
		return 0;
	error_set(err, "'%s' does not take '%s'", call->name, *call->words);
	return error_hint(err,
			  "see 'projbox --help'; to run a program of that name, put -- before it");
}

bool args_has(const struct invocation *call, const char *name)
{
	return strv_has(&call->given, name);
}
