#pragma once

/* What holds of the ACP filter for any line. The unit test and the fuzz target share it. */

#include "base/json.h"
#include "base/text.h"
#include "wire/acp.h"

static inline bool acp_is_harmless(json_t *value)
{
	JSON_EACH(item, value)
		if (!acp_is_harmless(item))
			return false;
	JSON_MEMBERS_EACH(name, member, value) {
		if (!acp_is_harmless(member))
			return false;
		JSON_MEMBERS_EACH(extension, text, text_among(name, "_meta") ? member : NULL)
			if (!text_after(extension, "terminal_"))
				return false;
		JSON_EACH(login, text_among(name, "authMethods") ? member : NULL)
			if (json_object_get(login, "env") || json_object_get(login, "args"))
				return false;
	}
	return true;
}

static inline bool acp_only_shows(json_t *message)
{
	const char *method = json_text(message, "method");

	JSON_MEMBERS_EACH(name, member, message)
		if (text_among(name, "method") && strcmp(name, "method") != 0)
			return false;
	if (!strcmp(method, "elicitation/create"))
		return !json_object_get(json_object_get(message, "params"), "url");
	return !json_object_get(message, "method") ||
	       text_among(method, "session/update session/request_permission elicitation/complete "
				  "auth/status_update quota/status_update $/cancel_request");
}

/*
 * The editor gets at most one line of ASCII, which asks it for nothing and passes again
 * unchanged.
 */
static inline bool acp_is_filtered(const char *line, size_t len)
{
	const struct strv none = { 0 };
	AUTO_ACP_FILTER struct acp_filter first = { .passed = &none }, again = { .passed = &none };

	acp_from_editor(&again, line, len);
	acp_from_agent(&first, line, len);
	const struct buf *out = &first.to_editor;
	if (!out->len)
		return !again.to_editor.len;
	AUTO_JSON json_t *sent = json_loadb(out->data, out->len, JSON_ALLOW_NUL, NULL);
	bool is_good = sent && acp_only_shows(sent) && acp_is_harmless(sent);
	JSON_EACH(message, sent)
		is_good &= acp_only_shows(message);
	for (size_t i = 0; i + 1 < out->len; i++)
		is_good &= (signed char)out->data[i] >= ' ';
	acp_from_agent(&again, out->data, out->len - 1);
	return is_good && buf_equal(&again.to_editor, out);
}
