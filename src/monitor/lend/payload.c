#include "monitor/lend/signing.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"

#define DIGITS "0123456789"

/* If the next line is that header, steps over it and returns its value, which the caller frees. */
static char *take(const char **at, const char *name)
{
	const char *value = text_after(*at, name);
	const char *end = value && *value == ' ' ? strchr(value, '\n') : NULL;

	if (!end)
		return NULL;
	*at = end + 1;
	return xstrndup(value + 1, (size_t)(end - value - 1));
}

static bool is_id(const char *text)
{
	size_t len = text ? strspn(text, DIGITS "abcdef") : 0;

	return (len == 40 || len == 64) && !text[len];
}

/* From "NAME <EMAIL> SECONDS +ZONE", the first two. */
static char *take_person(const char **at, const char *name)
{
	AUTO_FREE char *line = take(at, name);
	const char *open = line ? strpbrk(line, "<>") : NULL;
	const char *close = open && *open == '<' ? strpbrk(open + 1, "<>") : NULL;
	const char *seconds = close ? text_after(close, "> ") : NULL;
	const char *zone = seconds ? seconds + strspn(seconds, DIGITS) : NULL;

	if (!zone || zone == seconds || (!text_after(zone, " +") && !text_after(zone, " -")) ||
	    strspn(zone + 2, DIGITS) != 4 || zone[6])
		return NULL;
	return xstrndup(line, (size_t)(close + 1 - line));
}

/*
 * `commit --amend` keeps other tools' headers, such as Jujutsu's change-id. A value can go on over
 * lines that start with a space, as the tag in a merge does.
 */
static bool skip_optional_headers(const char **at)
{
	while (**at != '\n') {
		AUTO_FREE char *name = xstrndup(*at, strcspn(*at, " \n"));
		AUTO_FREE char *value = take(at, name);

		if (!*name || !value || text_among(name, "tree parent author committer") ||
		    text_after(name, "gpgsig"))
			return false;
		while (**at == ' ' && strchr(*at, '\n'))
			*at = strchr(*at, '\n') + 1;
	}
	return true;
}

static bool parse_commit(struct payload *payload, const char *at)
{
	while (text_after(at, "parent ")) {
		AUTO_FREE char *parent = take(&at, "parent");

		if (!is_id(parent))
			return false;
	}
	AUTO_FREE char *author = take(&at, "author");
	if (!author || !(payload->signer = take_person(&at, "committer")) ||
	    !skip_optional_headers(&at))
		return false;
	payload->summary = xstrndup(at + 1, strcspn(at + 1, "\n"));
	return true;
}

static bool parse_tag(struct payload *payload, const char *at)
{
	AUTO_FREE char *type = take(&at, "type");

	return type && text_among(type, "commit tag tree blob") &&
	       (payload->summary = take(&at, "tag")) &&
	       (payload->signer = take_person(&at, "tagger")) && *at == '\n';
}

int payload_parse(struct payload *payload, const char *text, struct error *err)
{
	*payload = (struct payload){ .is_tag = text_after(text, "object ") };
	payload->target = take(&text, payload->is_tag ? "object" : "tree");
	if (is_id(payload->target) && (payload->is_tag ? parse_tag : parse_commit)(payload, text))
		return 0;
	error_set(err, "it is neither a git commit nor a tag");
	return error_hint(err, "sign anything else outside the sandbox");
}

void payload_release(struct payload *payload)
{
	free(payload->signer);
	free(payload->summary);
	free(payload->target);
}
