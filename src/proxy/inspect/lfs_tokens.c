/*
 * An LFS server may answer a batch request with a new token for each transfer. One for the server
 * itself is kept here, and added to the request that it was meant for.
 */

#include <string.h>

#include "base/text.h"
#include "base/url.h"
#include "proxy/inspect/inspection.h"

#define MAX_REMEMBERED 20000

static char *key_of(const struct inspection *inspection, const char *method, const char *path)
{
	return xasprintf("%s %d %s %d %s", method, inspection->secure, inspection->target.host,
			 inspection->target.port, path);
}

static void take_action(struct inspection *inspection, json_t *action, const char *method)
{
	AUTO_URL struct url url = { 0 };
	struct target target;

	/* A storage service's token opens one object, and we do not see the requests to that. */
	if (!url_parse(&url, json_text(action, "href")) ||
	    !target_read(&target, url.host, url.port) || !target_same(&target, &inspection->target))
		return;
	AUTO_FREE char *key = key_of(inspection, method, url.path);
	JSON_MEMBERS_EACH(name, value, json_object_get(action, "header")) {
		const char *token = json_string_value(value);
		AUTO_FREE char *printable = token ? text_escape(token) : NULL;

		if (!text_among(name, "Authorization") || !token || strcmp(token, printable) != 0)
			continue;
		json_object_set_nocheck(inspection->inspector->lfs_tokens, key, value);
		mask_add_authorization(&inspection->mask, token);
	}
}

void lfs_tokens_take(struct inspection *inspection, const struct buf *answer)
{
	static const char *const actions[][2] = { { "download", "GET" },
						  { "upload", "PUT" },
						  { "verify", "POST" } };
	AUTO_JSON json_t *batch = json_loadb(buf_str(answer), answer->len, 0, NULL);
	json_t *tokens = inspection->inspector->lfs_tokens;

	if (json_object_size(tokens) > MAX_REMEMBERED)
		json_object_clear(tokens);
	JSON_EACH(object, json_object_get(batch, "objects")) {
		json_t *offered = json_object_get(object, "actions");

		for (size_t j = 0; j < ARRAY_LEN(actions); j++)
			take_action(inspection, json_object_get(offered, actions[j][0]),
				    actions[j][1]);
	}
}

const char *lfs_tokens_find(const struct inspection *inspection)
{
	AUTO_FREE char *key =
		key_of(inspection, inspection->head->method, inspection->head->target);

	return json_string_value(json_object_get(inspection->inspector->lfs_tokens, key));
}
