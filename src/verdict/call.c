#include "verdict/call.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"

#define EVERY_LINE_HAS "-R|--repo=repository"
#define NAME_MAX_BYTES 1024

static const char *const type_names[CALL_TYPES] = {
	"",	 "text", "name", "number", "get",  "accept", "api",  "branch", "repository",
	"issue", "base", "here", "head",   "pull", "own",    "file", "fill",   "jq",
};

/*
 * After its subcommand, a line has parameters such as "-t|--title=text", "-d|--draft" and "=pull".
 * This gives CALL_TYPES for any other word.
 */
static enum call_type type_of(const char *word)
{
	const char *given = strchr(word, '=') ? strchr(word, '=') + 1 : "";
	AUTO_FREE char *name = xstrndup(given, strcspn(given, ":"));
	enum call_type type = CALL_FLAG;

	while (type < CALL_TYPES && strcmp(name, type_names[type]) != 0)
		type++;
	return *word == '-' || (*word == '=' && *name) ? type : CALL_TYPES;
}

/* A parameter's last spelling, which the caller frees; "" for the operand. */
static char *name_of(const char *parameter)
{
	AUTO_FREE char *names = xstrndup(parameter, strcspn(parameter, "="));

	return xstrdup(strrchr(names, '|') ? strrchr(names, '|') + 1 : names);
}

/* For a parameter, or a word of a subcommand. */
static bool has_spelling(const char *word, const char *given)
{
	AUTO_FREE char *names = xstrndup(word, strcspn(word, "="));
	AUTO_STRV struct strv spellings = { 0 };

	strv_split(&spellings, names, "|");
	return strv_has(&spellings, given);
}

/* GitLab runs a line such as /merge as a command, and so do bots on GitHub. */
static bool has_slash_command(const char *text)
{
	AUTO_FREE char *plain = text_replace(text, "\r", "");

	for (const char *line = plain; line; line = strchr(line, '\n')) {
		line += strspn(line, "\n \t\f\v");
		size_t len = *line == '/' ? strspn(line + 1, TEXT_LETTERS "_-") : 0;

		if (len && (unsigned char)line[1 + len] <= ' ')
			return true;
	}
	return false;
}

/* The tools put names into search queries, where punctuation could add other repositories. */
static bool widens_search(const char *text)
{
	static const char *const widening[] = { "repo:",       "org:", "user:", "owner:",
						"enterprise:", ")",    " or " };
	AUTO_FREE char *lower = text_lower(xasprintf(" %s ", text));

	for (size_t i = 0; i < ARRAY_LEN(widening); i++)
		if (strstr(lower, widening[i]))
			return true;
	return false;
}

static int check_value(const char *name, enum call_type type, const char *value, struct error *err)
{
	AUTO_FREE char *escaped = text_escape(value);
	const char *what = *name ? name : "the argument";

	if (type == CALL_TEXT && has_slash_command(value)) {
		error_set(err, "a line of %s reads as a command to the forge, such as /merge",
			  what);
		return error_hint(err, "put that word in backticks");
	}
	if (type == CALL_TEXT && !strcmp(value, "-")) {
		error_set(err, "%s would open an editor", what);
		return error_hint(err, "give the text itself");
	}
	if (type == CALL_TEXT || type >= CALL_FILE)
		return 0;
	if (!*value || *value == '-' || strlen(value) > NAME_MAX_BYTES ||
	    strcmp(escaped, value) != 0 ||
	    (type == CALL_NUMBER && text_number(value, INT64_MAX / 10) < 0)) {
		error_set(err, "%s cannot be '%.100s'", what, value);
		return error_hint(err, "it takes %s",
				  type == CALL_NUMBER ? "a number"
						      : "one line that does not start with a dash");
	}
	if (type == CALL_GET && strcmp(value, "GET") != 0) {
		error_set(err, "%s cannot be '%.20s'", what, value);
		return error_hint(err, "only reading is lent, with GET");
	}
	if (type == CALL_ACCEPT && strncasecmp(value, "Accept:", strlen("Accept:")) != 0 &&
	    strncasecmp(value, "X-GitHub-Api-Version:", strlen("X-GitHub-Api-Version:")) != 0)
		return error_set(err, "%s may only be Accept or X-GitHub-Api-Version", what);
	if (type == CALL_NAME && widens_search(value)) {
		error_set(err, "%s could reach other repositories", what);
		return error_hint(err, "leave out repo:, org:, user:, OR and parentheses");
	}
	return 0;
}

static void add_item(struct call *call, const char *parameter, const char *value)
{
	const char *type = parameter + strcspn(parameter, "=");

	*ARRAY_PUSH(call->items, call->len) =
		(struct call_item){ name_of(parameter), type_of(parameter), xstrdup(value),
				    xstrdup(type + strcspn(type, ":")) };
}

static bool has_item(const struct call *call, const char *name)
{
	CALL_EACH(item, call)
		if (!strcmp(item->name, name))
			return true;
	return false;
}

static int refuse_word(const struct strv *parameters, const char *word, struct error *err)
{
	AUTO_STRV struct strv allowed = { 0 };

	STRV_EACH(parameter, parameters)
		strv_take(&allowed,
			  *parameter == '=' ? xstrdup("one argument") : name_of(parameter));
	AUTO_FREE char *list = strv_join(&allowed, ", ");
	error_set(err, "'%.*s' is not lent",
		  (int)strnlen(word, *word == '-' ? strcspn(word, "=") : 100), word);
	return error_hint(err, "this subcommand takes: %s", list);
}

/* Takes one argument, and the next if that is its value. Returns how many, or -1. */
static int take_argument(struct call *call, const struct strv *parameters, const char *const *args,
			 bool is_operand, struct error *err)
{
	const char *word = *args, *attached = word;
	AUTO_FREE char *given = NULL;

	if (!is_operand) {
		size_t len = word[1] == '-' ? strcspn(word, "=") : 2;

		given = xstrndup(word, len);
		attached = word[len] ? word + len + (word[len] == '=') : NULL;
	}
	STRV_EACH(parameter, parameters) {
		if (is_operand ? *parameter != '=' || has_item(call, "")
			       : !has_spelling(parameter, given))
			continue;
		AUTO_FREE char *name = name_of(parameter);
		enum call_type type = type_of(parameter);
		const char *value = attached ? attached : args[1];

		if (type == CALL_FLAG || type == CALL_FILL) {
			if (attached)
				break;
			add_item(call, parameter, "");
			return 1;
		}
		if (!value)
			return error_set(err, "%s needs a value", given);
		if (check_value(name, type, value, err) < 0)
			return -1;
		add_item(call, parameter, value);
		return attached ? 1 : 2;
	}
	return refuse_word(parameters, word, err);
}

static int take_arguments(struct call *call, const struct strv *parameters, const char *const *args,
			  struct error *err)
{
	bool is_literal = false;

	for (int taken = 1; *args; args += taken) {
		if (!is_literal && !strcmp(*args, "--")) {
			is_literal = true;
			taken = 1;
			continue;
		}
		taken = take_argument(call, parameters, args,
				      is_literal || **args != '-' || !(*args)[1], err);
		if (taken < 0)
			return -1;
	}
	STRV_EACH(parameter, parameters) {
		AUTO_FREE char *name = name_of(parameter);
		enum call_type type = type_of(parameter);

		if (type >= CALL_BASE && type < CALL_FILE && !has_item(call, name))
			add_item(call, parameter, NULL);
	}
	return 0;
}

/* Moves a line's subcommand from `words` to `command`, and returns whether args start with it. */
static bool take_command(struct strv *command, struct strv *words, const char *const *args)
{
	bool matches = true;

	for (; words->len && strchr(TEXT_LETTERS, *words->items[0]); strv_remove(words, 0)) {
		const char *word = words->items[0];

		matches = matches && args[command->len] && has_spelling(word, args[command->len]);
		strv_take(command, xstrndup(word, strcspn(word, "|")));
	}
	return matches && command->len;
}

int call_parse(struct call *call, const struct strv *lines, const char *const *args,
	       struct error *err)
{
	AUTO_STRV struct strv allowed = { 0 }, parameters = { 0 };

	*call = (struct call){ 0 };
	/* A subcommand has the parameters of all of its lines. */
	STRV_EACH(line, lines) {
		AUTO_STRV struct strv words = { 0 }, command = { 0 };

		strv_split(&words, line, " \t");
		if (take_command(&command, &words, args) &&
		    (!call->command.len || call->command.len == command.len)) {
			strv_release(&call->command);
			strv_add_all(&call->command, strv_items(&command));
			STRV_EACH(word, &words)
				if (*word == '+')
					strv_add(&call->fixed, word + 1);
				else if (type_of(word) != CALL_TYPES)
					strv_add(&parameters, word);
		}
		AUTO_FREE char *name = strv_join(&command, " ");
		strv_add_new(&allowed, name);
	}
	strv_add(&parameters, EVERY_LINE_HAS);
	if (call->command.len)
		return take_arguments(call, &parameters, args + call->command.len, err);
	AUTO_FREE char *list = strv_join(&allowed, ", ");
	error_set(err, "that subcommand is not lent");
	return error_hint(
		err,
		"these are, with the user's login: %s; any other must be run outside the sandbox",
		list);
}

void call_release(struct call *call)
{
	CALL_EACH(item, call) {
		free(item->name);
		free(item->value);
		free(item->targets);
	}
	free(call->items);
	strv_release(&call->command);
	strv_release(&call->fixed);
	*call = (struct call){ 0 };
}

void call_format(struct strv *args, const struct call *call)
{
	const char *operand = NULL;

	strv_add_all(args, strv_items(&call->command));
	strv_add_all(args, strv_items(&call->fixed));
	CALL_EACH(item, call) {
		if (item->value && !*item->name)
			operand = item->value;
		else if (item->value && item->type == CALL_FLAG)
			strv_add(args, item->name);
		else if (item->value)
			strv_take(args, xasprintf("%s=%s", item->name, item->value));
	}
	if (operand)
		strv_add_all(args, (const char *[]){ "--", operand, NULL });
}
