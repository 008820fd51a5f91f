#include "inside/shims.h"

#include <string.h>
#include <unistd.h>
#include <uv.h>

#include "base/file.h"
#include "base/path.h"
#include "inside/control_client.h"

#define EVENT_MAX (64 * MIB)
/* A long wait leaves the proxy time for others. */
#define QUICK_TRIES 40
#define RETRY_MS 20

/* The tool's name, and the argument that says most about the call. The caller frees it. */
static char *describe_call(const json_t *event)
{
	static const char *const names[] = { "command",	      "cmd",  "file_path",
					     "notebook_path", "path", "description" };
	const json_t *input = json_object_get(event, "tool_input");
	const char *detail = "";

	for (size_t i = 0; !*detail && i < ARRAY_LEN(names); i++)
		detail = json_text(input, names[i]);
	const char *below = *detail == '/' && *json_text(event, "cwd")
				    ? path_below(detail, json_text(event, "cwd"))
				    : NULL;
	return xasprintf("%.40s%s%.*s", json_text(event, "tool_name"), *detail ? ": " : "",
			 CONTROL_CALL_MAX, below ? below : detail);
}

int checkpoint_shim_main(char *const *args)
{
	AUTO_BUF struct buf text = { 0 };

	if (!args[0])
		return 0;
	fd_read_all(&text, STDIN_FILENO, EVENT_MAX);
	AUTO_JSON json_t *event = json_loadb(buf_str(&text), text.len, JSON_ALLOW_NUL, NULL);
	AUTO_FREE char *call = describe_call(event);
	for (long long ticket = 0, tries = 0;; tries++) {
		AUTO_FREE char *question =
			xasprintf(CONTROL_CHECKPOINT "%lld %s %s", ticket, args[0], call);
		AUTO_JSON json_t *answer = control_ask(question, IGNORE_ERROR);

		if (!json_object_get(answer, "ticket"))
			return 0;
		ticket = json_int(answer, "ticket");
		if (tries >= QUICK_TRIES || !ticket)
			uv_sleep(RETRY_MS);
	}
}
