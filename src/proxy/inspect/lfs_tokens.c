#include "proxy/inspect/lfs_tokens.h"

#include <string.h>

#include "base/text.h"
#include "base/url.h"

#define MAX_REMEMBERED 20000

static char *key_of(const struct target *server, bool secure, const char *method, const char *path)
{
	return xasprintf("%s %d %s %d %s", method, secure, server->host, server->port, path);
}

static void take_action(json_t *tokens, json_t *action, const char *method,
			const struct target *server, bool secure, struct mask *mask)
{
	AUTO_URL struct url url = { 0 };
	struct target target;
	struct error ignored;
	const char *name;
	json_t *value;

	/* A storage service's token opens one object, and we do not see the requests to that. */
	if (!url_parse(&url, json_text(action, "href")) ||
	    target_set(&target, url.host, strlen(url.host), url.port, &ignored) < 0 ||
	    !target_same(&target, server))
		return;
	AUTO_FREE char *key = key_of(server, secure, method, url.path);
	json_object_foreach(json_object_get(action, "header"), name, value) {
		const char *token = json_string_value(value);
		AUTO_FREE char *printable = token ? text_escape(token) : NULL;

		if (!text_among(name, "Authorization") || !token || strcmp(token, printable) != 0)
			continue;
		json_object_set_nocheck(tokens, key, value);
		mask_add_authorization(mask, token);
	}
}

void lfs_tokens_take(json_t *tokens, const struct buf *answer, const struct target *server,
		     bool secure, struct mask *mask)
{
	static const char *const actions[][2] = { { "download", "GET" },
						  { "upload", "PUT" },
						  { "verify", "POST" } };
	AUTO_JSON json_t *batch = json_loadb(buf_str(answer), answer->len, 0, NULL);
	json_t *object;
	size_t i;

	if (json_object_size(tokens) > MAX_REMEMBERED)
		json_object_clear(tokens);
	json_array_foreach(json_object_get(batch, "objects"), i, object)
		for (size_t j = 0; j < ARRAY_LEN(actions); j++)
			take_action(
				tokens,
				json_object_get(json_object_get(object, "actions"), actions[j][0]),
				actions[j][1], server, secure, mask);
}

const char *lfs_tokens_find(const json_t *tokens, const struct target *server, bool secure,
			    const char *method, const char *request_target)
{
	AUTO_FREE char *key = key_of(server, secure, method, request_target);

	return json_string_value(json_object_get(tokens, key));
}
