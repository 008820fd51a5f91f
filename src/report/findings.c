#include "report/findings.h"

#include <string.h>

#define MAX_REMEMBERED 1000
/* The agent can make any number of findings, and those about lost work come last. */
#define FIRST_SHOWN 40
#define LAST_SHOWN 10

static json_t *new_event(const struct journal *journal, const char *path, const char *message)
{
	json_t *event = journal_event(journal, "guard");

	json_set_text(event, "path", path);
	json_set_text(event, "message", message);
	return event;
}

void findings_log(struct journal *journal, const char *path, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	AUTO_FREE char *message = xvasprintf(format, args);
	va_end(args);
	journal_add(journal, new_event(journal, path, message));
}

json_t *findings_event(const struct journal *journal, const struct message *finding)
{
	json_t *event = new_event(journal, finding->texts[0], finding->texts[1]);

	json_set_text(event, "replaces", message_optional(finding, 2));
	if (finding->numbers[0] & FINDING_UNREPORTED)
		json_object_set_new(event, "reported", json_false());
	return event;
}

bool findings_serve(void *journal, struct link *link, const struct message *finding)
{
	(void)link;
	if (finding->type == JOB_FINDING && !(finding->numbers[0] & FINDING_LOGGED))
		journal_add(journal, findings_event(journal, finding));
	return finding->type == JOB_FINDING;
}

void findings_observe(struct strv *lines, const json_t *event)
{
	const char *kind = json_text(event, "event"), *replaced = json_text(event, "replaces");

	if ((strcmp(kind, "guard") != 0 && strcmp(kind, "error") != 0) ||
	    json_is_false(json_object_get(event, "reported")))
		return;
	for (size_t i = lines->len; *replaced && i-- > 0;)
		if (!strcmp(lines->items[i], replaced))
			strv_remove(lines, i);
	if (lines->len == MAX_REMEMBERED)
		strv_remove(lines, FIRST_SHOWN);
	strv_add_new(lines, json_text(event, "message"));
}

void findings_print(const struct strv *lines)
{
	for (size_t i = 0; i < lines->len; i++)
		if (i < FIRST_SHOWN || i + LAST_SHOWN >= lines->len)
			notice("%s", lines->items[i]);
	if (lines->len > FIRST_SHOWN + LAST_SHOWN)
		notice("there is more of this; see: projbox log");
}
