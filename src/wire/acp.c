#include "wire/acp.h"

#include <fnmatch.h>
#include <string.h>

#include "base/json.h"
#include "base/text.h"
#include "verdict/secret.h"

#define MAX_NOTES 16
#define MAX_HUGE_NUMBERS 32
#define ARGUMENTS_PASS "MCP_ARGUMENTS"
#define METHOD_NOT_FOUND (-32601)
#define ESCAPE_LEN 6

/* Left out are files, terminals, the editor's MCP servers, and every vendor's extensions. */
#define SHOWN_METHODS                                                                              \
	"session/update session/request_permission elicitation/create elicitation/complete "       \
	"auth/status_update quota/status_update $/cancel_request"

/* The extensions that only show a command's output, for which the editor runs nothing. */
#define SHOWN_META "terminal_info terminal_output terminal_output_delta terminal_exit"

static void note(struct acp_filter *filter, const char *format, const char *subject)
{
	AUTO_FREE char *text = text_replace(format, "@", subject);

	if (filter->notes.len < MAX_NOTES)
		strv_add_new(&filter->notes, text);
}

/* 8 for the first half of a surrogate pair, 0xc for the second, and 0 for anything else. */
static int surrogate_at(const char *text, size_t left)
{
	if (left < ESCAPE_LEN || text[0] != '\\' || text[1] != 'u' ||
	    text_hex_digit(text[2]) != 0xd || text_hex_digit(text[3]) < 8)
		return 0;
	return text_hex_digit(text[3]) & 0xc;
}

/* JavaScript writes half a pair when it cuts a text short, and Jansson would refuse the message. */
static json_t *parse(const char *line, size_t len)
{
	AUTO_BUF struct buf text = { 0 };

	buf_add(&text, line, len);
	for (size_t at = 0; at < len; at += text.data[at] == '\\' ? 2 : 1) {
		int half = surrogate_at(text.data + at, len - at);

		if (half == 8 &&
		    surrogate_at(text.data + at + ESCAPE_LEN, len - at - ESCAPE_LEN) == 0xc)
			at += ESCAPE_LEN;
		else if (half)
			memcpy(text.data + at, "\\ufffd", ESCAPE_LEN);
	}
	for (int round = 0; round < MAX_HUGE_NUMBERS; round++) {
		json_error_t problem;
		json_t *parsed = json_loadb(buf_str(&text), text.len,
					    JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, &problem);

		if (parsed || json_error_code(&problem) != json_error_numeric_overflow)
			return parsed;
		/*
		 * It has 64 bits for an integer, so a longer one becomes a real, as in
		 * JavaScript.
		 */
		buf_adds(&text, ".0");
		char *end = text.data + problem.position;
		memmove(end + 2, end, text.len - 2 - (size_t)problem.position);
		end[0] = '.';
		end[1] = '0';
	}
	return NULL;
}

/* Unlike a test of the text alone, this is not misled by a NUL or by the case of a letter. */
static bool is_one_of(const json_t *value, const char *words)
{
	AUTO_STRV struct strv list = { 0 };

	strv_split(&list, words, " ");
	return json_is_string(value) &&
	       strlen(json_string_value(value)) == json_string_length(value) &&
	       strv_has(&list, json_string_value(value));
}

static void keep_members(json_t *object, const char *names)
{
	AUTO_JSON json_t *all = json_copy(object);

	JSON_MEMBERS_EACH(name, value, all) {
		AUTO_JSON json_t *text = json_string(name);

		if (!is_one_of(text, names))
			json_object_del(object, name);
	}
}

/* Go's parser ignores the case of a name, and takes the long s for an s. */
static bool may_be_read_as(const char *name, const char *wanted)
{
	AUTO_FREE char *plain = text_replace(name, "\xc5\xbf", "s");

	return text_among(plain, wanted);
}

/* To log in by a `terminal` method, the editor runs a command with the agent's variables. */
static void filter_logins(json_t *methods)
{
	for (size_t i = json_array_size(methods); i-- > 0;) {
		json_t *method = json_array_get(methods, i),
		       *type = json_object_get(method, "type");

		if (!json_is_object(method) || (type && !is_one_of(type, "agent")))
			json_array_remove(methods, i);
		else
			keep_members(method, "id methodId type name description");
	}
}

/* `_meta` holds vendors' extensions, among them a command for the editor to run. */
static void strip(json_t *value)
{
	AUTO_JSON json_t *members = json_is_object(value) ? json_copy(value) : NULL;

	JSON_EACH(item, value)
		strip(item);
	JSON_MEMBERS_EACH(name, member, members) {
		bool has_logins = may_be_read_as(name, "authMethods");
		bool is_meta = may_be_read_as(name, "_meta");

		if (is_meta)
			keep_members(member, SHOWN_META);
		if ((is_meta && !json_object_size(member)) ||
		    (has_logins && !json_is_array(member))) {
			json_object_del(value, name);
			continue;
		}
		if (has_logins)
			filter_logins(member);
		strip(member);
	}
}

/* In any other mode than a form, the editor opens a page. */
static bool is_shown(json_t *message)
{
	const json_t *method = json_object_get(message, "method");
	json_t *params = json_object_get(message, "params");

	if (!is_one_of(method, "elicitation/create"))
		return !method || is_one_of(method, SHOWN_METHODS);
	keep_members(params, "mode message requestedSchema sessionId toolCallId requestId");
	return is_one_of(json_object_get(params, "mode"), "form");
}

static bool admit_agents(struct acp_filter *filter, json_t *message)
{
	json_t *id = json_object_get(message, "id");

	keep_members(message, "jsonrpc id method params result error");
	if (is_shown(message)) {
		strip(message);
		return true;
	}
	if (!id)
		return false;
	AUTO_FREE char *method = xstrndup(json_text(message, "method"), 60);
	AUTO_JSON json_t *answer = json_pack("{ss sO s{si ss}}", "jsonrpc", "2.0", "id", id,
					     "error", "code", METHOD_NOT_FOUND, "message",
					     "projbox refused this, since the editor would do it "
					     "outside the sandbox; use your own tools");
	json_add_line(&filter->to_agent, answer, JSON_COMPACT);
	note(filter,
	     "refused the agent's request for '@', which the editor would do outside the sandbox",
	     method);
	return false;
}

static bool is_passed(const struct acp_filter *filter, const char *name)
{
	STRV_EACH(pattern, filter->passed)
		if (fnmatch(pattern, name, 0) == 0)
			return true;
	return false;
}

/* The editor hands over its MCP servers' settings, and the agent starts them inside. */
static void withhold_secrets(struct acp_filter *filter, json_t *pairs)
{
	for (size_t i = json_array_size(pairs); i-- > 0;) {
		const json_t *pair = json_array_get(pairs, i);
		AUTO_FREE char *name = text_replace(json_text(pair, "name"), "-", "_");
		const char *value = json_text(pair, "value");

		if (is_passed(filter, name) || secret_is_switch(value) ||
		    !(secret_name(name) || secret_value(value) ||
		      text_among(name, "authorization cookie")))
			continue;
		note(filter,
		     "withheld @ from the editor's MCP servers; to let it in: projbox allow --pass "
		     "@",
		     name);
		json_array_remove(pairs, i);
	}
}

/* In a server's address, or in an argument, which may be the value of `option`. */
static void withhold_part(struct acp_filter *filter, json_t *word, const char *option)
{
	AUTO_FREE char *name = text_replace(option && *option == '-' ? option : "", "-", "_");

	if (!json_is_string(word) || is_passed(filter, ARGUMENTS_PASS))
		return;
	for (int round = 0; round < MAX_NOTES; round++) {
		AUTO_FREE char *secret = secret_in_variable(name, json_string_value(word));

		if (!secret || !strstr(json_string_value(word), secret))
			return;
		AUTO_FREE char *rest = text_replace(json_string_value(word), secret, "");
		json_string_set(word, rest);
		note(filter,
		     "withheld a secret in the arguments or address of an editor's MCP server; to "
		     "let those in: projbox allow --pass @",
		     ARGUMENTS_PASS);
	}
}

/*
 * Version 2 of the protocol calls the member `capabilities`, and has neither files nor
 * terminals.
 */
static bool admit_editors(struct acp_filter *filter, json_t *message)
{
	json_t *params = json_object_get(message, "params");
	json_t *first = json_object_get(params, "clientCapabilities");
	json_t *offers[] = { first, json_object_get(params, "capabilities") };

	JSON_EACH(server, json_object_get(params, "mcpServers")) {
		const char *option = NULL;

		JSON_EACH(word, json_object_get(server, "args")) {
			withhold_part(filter, word, option);
			option = json_string_value(word);
		}
		withhold_part(filter, json_object_get(server, "url"), NULL);
		withhold_secrets(filter, json_object_get(server, "env"));
		withhold_secrets(filter, json_object_get(server, "headers"));
	}
	if (!is_one_of(json_object_get(message, "method"), "initialize"))
		return true;
	for (size_t i = 0; i < ARRAY_LEN(offers); i++) {
		keep_members(offers[i], "session subagents plan elicitation _meta");
		keep_members(json_object_get(offers[i], "_meta"), SHOWN_META);
		keep_members(json_object_get(offers[i], "elicitation"), "form");
	}
	json_object_set_new(first, "fs",
			    json_pack("{sb sb}", "readTextFile", 0, "writeTextFile", 0));
	json_object_set_new(first, "terminal", json_false());
	return true;
}

static void filter_line(struct acp_filter *filter, const char *line, size_t len, bool is_agents)
{
	bool (*admit)(struct acp_filter *, json_t *) = is_agents ? admit_agents : admit_editors;
	AUTO_JSON json_t *parsed = len <= ACP_LINE_MAX ? parse(line, len) : NULL;
	AUTO_JSON json_t *batch =
		json_is_array(parsed) ? json_incref(parsed) : json_pack("[O?]", parsed);

	for (size_t i = json_array_size(batch); i-- > 0;) {
		json_t *message = json_array_get(batch, i);

		if (!json_is_object(message) && len > 1)
			note(filter, "dropped a line from the @ that is no message of the protocol",
			     is_agents ? "agent" : "editor");
		if (!json_is_object(message) || !admit(filter, message))
			json_array_remove(batch, i);
	}
	/* Some readers end a line at U+2028 too. */
	if (json_array_size(batch))
		json_add_line(is_agents ? &filter->to_editor : &filter->to_agent, parsed,
			      JSON_COMPACT | JSON_ENSURE_ASCII);
}

void acp_from_agent(struct acp_filter *filter, const char *line, size_t len)
{
	filter_line(filter, line, len, true);
}

void acp_from_editor(struct acp_filter *filter, const char *line, size_t len)
{
	filter_line(filter, line, len, false);
}

void acp_filter_release(struct acp_filter *filter)
{
	buf_release(&filter->to_agent);
	buf_release(&filter->to_editor);
	strv_release(&filter->notes);
}
