#include "cli/options.h"

#include <stddef.h>
#include <string.h>
#include <unistd.h>

#include "base/path.h"
#include "base/text.h"

#define SWITCH(member) .key = KEY_COUNT, .offset = offsetof(struct options, member)

static const struct option_row {
	const char *name, *value, *summary;
	enum key_id key; /* the policy key that it stands for, or KEY_COUNT */
	size_t offset;	 /* otherwise, the member that it sets */
} rows[] = {
	{ "--allow", "HOST", "allow a host for this run", .key = KEY_ALLOW },
	{ "--deny", "HOST", "deny a host and its subdomains", .key = KEY_DENY },
	{ "--write", "PATH", "make another path writable", .key = KEY_WRITE },
	{ "--local", "PORT", "reach a port of this machine's loopback", .key = KEY_LOCAL },
	{ "--agent", "PRESET", "treat COMMAND as this agent", SWITCH(agent) },
	{ "--trust", NULL, "honour " POLICY_FILE " as it stands, for this run only",
	  SWITCH(trust) },
	{ "--auto", NULL, "add the agent's flag for working without prompts", SWITCH(automatic) },
	{ "--quiet", NULL, "leave out the start line, advice and refused hosts", SWITCH(quiet) },
};

void options_print(FILE *out)
{
	for (size_t i = 0; i < ARRAY_LEN(rows); i++)
		fprintf(out, "  %-7s %-7s %s\n", rows[i].name, rows[i].value ? rows[i].value : "",
			rows[i].summary);
	fprintf(out, "  %-15s %s\n", "--version", "print the version");
}

static const struct option_row *find_row(const char *word, struct error *err)
{
	AUTO_FREE char *name = xstrndup(word, strcspn(word, "="));

	for (size_t i = 0; i < ARRAY_LEN(rows); i++)
		if (!strcmp(name, rows[i].name))
			return &rows[i];
	error_set(err, "unknown option %s", name);
	error_hint(err, "see 'projbox --help'; the command's own options go after its name");
	for (size_t i = 0; i < ARRAY_LEN(rows); i++)
		if (text_resembles(name, rows[i].name))
			error_hint(err, "did you mean %s?", rows[i].name);
	return NULL;
}

/* Unlike a path in a policy file, one on the command line starts at the working directory. */
static int add_setting(struct options *options, const struct option_row *row, const char *value,
		       struct error *err)
{
	AUTO_STRV struct strv items = { 0 };
	AUTO_FREE char *cwd = getcwd(NULL, 0);

	if (row->key == KEY_WRITE)
		strv_take(&items, *value == '~' || !cwd ? xstrdup(value) : path_join(cwd, value));
	else
		strv_split(&items, value, ", ");
	if (!items.len)
		strv_add(&items, value);
	STRV_EACH(item, &items)
		if (settings_add(&options->settings, row->key, item, row->name, LAYER_OPTIONS,
				 err) < 0)
			return error_at(err, row->name);
	return 0;
}

static int apply(struct options *options, const struct option_row *row, const char *value,
		 struct error *err)
{
	void *member = (char *)options + row->offset;

	if (!row->value && value)
		return error_set(err, "%s takes no value", row->name);
	if (row->value && (!value || !*value || *value == '-')) {
		error_set(err, "%s needs a value", row->name);
		return error_hint(err, "write: %s %s", row->name, row->value);
	}
	if (value && row->key != KEY_COUNT)
		return add_setting(options, row, value, err);
	if (row->value)
		*(const char **)member = value;
	else
		*(bool *)member = true;
	return 0;
}

bool options_is_help(const char *word)
{
	return !strcmp(word, "--help") || !strcmp(word, "-h");
}

int options_parse(struct command_line *line, char **args, struct error *err)
{
	while (*args && **args == '-' && !options_is_help(*args) &&
	       strcmp(*args, "--version") != 0) {
		const char *word = *args++, *value = strchr(word, '=');

		line->literal = !strcmp(word, "--");
		if (line->literal)
			break;
		const struct option_row *row = find_row(word, err);
		if (value)
			value++;
		else if (row && row->value && *args)
			value = *args++;
		if (!row || apply(&line->options, row, value, err) < 0)
			return -1;
		strv_add_new(&line->given, row->name);
	}
	line->options.command = args;
	if (*args)
		return 0;
	error_set(err, "there is no command to run");
	return error_hint(err, "name one after the options, as in: projbox claude");
}
