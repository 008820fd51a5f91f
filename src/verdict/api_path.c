#include "verdict/api_path.h"

#include <errno.h>
#include <fnmatch.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"

/* Neither the tool nor a server gives these a second meaning. A colon could name another fork. */
#define SEGMENT_CHARS TEXT_ALPHANUMERIC "._-"
#define VALUE_CHARS SEGMENT_CHARS ",+%/:"

/* Other names can change the method, the user or the credential. */
#define PARAMETERS                                                                                 \
	"page per_page state sort direction order_by since until after before created_after "      \
	"created_before updated_after updated_before head base sha ref ref_name path branch "      \
	"head_sha event status filter check_name labels milestone assignee creator author actor "  \
	"created name scope search source_branch target_branch author_username protected"

static int check_query(const char *query, struct error *err)
{
	AUTO_STRV struct strv pairs = { 0 };

	strv_split(&pairs, query, "&");
	for (size_t i = 0; i < pairs.len; i++) {
		char *value = pairs.items[i];
		const char *name = strsep(&value, "=");

		/*
		 * The tools fill in :repo, :branch and the like. A time has only digits after a
		 * colon.
		 */
		for (const char *colon = value; colon && (colon = strchr(colon, ':')); colon++)
			if (colon[1] >= 'a' && colon[1] <= 'z')
				return error_set(err, "write the ':' in '%.40s' as %%3A", name);
		if (!text_made_of(name, TEXT_WORD) || !text_among(name, PARAMETERS) || !value ||
		    value[strspn(value, VALUE_CHARS)])
			return error_set(err, "the parameter '%.40s' is not lent", name);
	}
	return query[strspn(query, VALUE_CHARS "&=")] ? error_set(err, "its query has a space") : 0;
}

static bool is_listed(const char *below, const struct strv *patterns)
{
	if (!text_made_of(below, SEGMENT_CHARS "/") || strstr(below, "//") || strstr(below, "/.") ||
	    text_ends(below, "/"))
		return false;
	STRV_EACH(pattern, patterns)
		if (fnmatch(pattern, below, FNM_PATHNAME | FNM_PERIOD) == 0)
			return true;
	return false;
}

char *api_path_check(const char *path, const char *root, const struct strv *patterns,
		     struct error *err)
{
	size_t len = strlen(root);

	path += *path == '/';
	if (strncasecmp(path, root, len) != 0 || !strchr("/?", path[len])) {
		error_set(err, "'%.200s' is not of this repository's remotes", path);
		error_hint(err, "only paths below %s/ are lent, for reading", root);
		err->code = ENOENT;
		return NULL;
	}
	const char *rest = path + len, *query = strchr(rest, '?');
	AUTO_FREE char *below =
		xstrndup(rest + (*rest == '/'), strcspn(rest + (*rest == '/'), "?"));
	if (!is_listed(below, patterns)) {
		AUTO_FREE char *list = strv_join(patterns, " ");

		error_set(err, "'%.200s' is not among the paths that are lent", path);
		error_hint(err, "below %s/ these are: %s", root, list);
		return NULL;
	}
	return query && check_query(query + 1, err) < 0 ? NULL : xasprintf("%s%s", root, rest);
}
