#include "ipc/refusal.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"

struct refusal *refusal_new(enum outcome outcome, int status, const char *rule, const char *source,
			    const char *problem, const char *remedy)
{
	struct refusal *refusal = xcalloc(1, sizeof(*refusal));

	*refusal = (struct refusal){ .outcome = outcome,
				     .status = status,
				     .rule = xstrdup(rule),
				     .source = xstrdup(source),
				     .problem = xstrdup(problem),
				     .remedy = xstrdup(remedy) };
	return refusal;
}

struct refusal *refusal_failure(int status, const char *format, ...)
{
	/* Escaped, it must fit in a REQUEST_LOG_NOTE, or the monitor ends the run. */
	char message[1024];
	va_list args;

	va_start(args, format);
	vsnprintf(message, sizeof(message), format, args);
	va_end(args);
	AUTO_FREE char *escaped = text_escape(message);
	return refusal_new(OUTCOME_FAILED, status, NULL, NULL, escaped, NULL);
}

struct refusal *refusal_by_verdict(const struct verdict *verdict, const struct target *target,
				   const struct address *address)
{
	if (!verdict_refuses(verdict))
		return NULL;
	struct refusal *refusal =
		refusal_new(OUTCOME_DENIED, 403, verdict->rule, verdict->source, NULL, NULL);
	AUTO_FREE char *authority = url_authority(target->host, target->port);

	refusal->problem =
		xasprintf("%s is refused by '%s' (%s)", authority, verdict->rule, verdict->source);
	refusal->remedy = verdict_remedy(verdict, target, address);
	refusal->target = *target;
	refusal->is_unlisted = verdict->reason == REASON_UNLISTED;
	if (address)
		address_format(address, refusal->address);
	return refusal;
}

struct refusal *refusal_answer(int status, const char *rule, const char *type, const char *content,
			       size_t len)
{
	struct refusal *refusal = refusal_new(OUTCOME_DONE, status, rule, NULL, NULL, NULL);

	refusal->type = type;
	buf_add(&refusal->content, content, len);
	return refusal;
}

void refusal_free(struct refusal *refusal)
{
	if (!refusal)
		return;
	free(refusal->rule);
	free(refusal->source);
	free(refusal->problem);
	free(refusal->remedy);
	buf_release(&refusal->content);
	free(refusal);
}
