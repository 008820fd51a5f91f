#include "checkout/git/ignore.h"

#include <fnmatch.h>
#include <string.h>

#include "base/glob.h"
#include "base/path.h"
#include "base/text.h"

/* A stored pattern starts with three marks, each of which may be a space instead. */
enum { NEGATED, DIRS_ONLY, ANCHORED, MARKS };

static void add_line(struct ignore *ignore, const char *line, size_t len)
{
	len -= len && line[len - 1] == '\r';
	while (len && line[len - 1] == ' ' && (len == 1 || line[len - 2] != '\\'))
		len--;
	if (!len || *line == '#')
		return;

	bool negated = *line == '!', dirs_only = line[len - 1] == '/';
	if (len <= (size_t)negated + dirs_only)
		return;
	AUTO_FREE char *glob = xstrndup(line + negated, len - negated - dirs_only);
	/* A final `**` matches what a directory holds, and not the directory. */
	strv_take(&ignore->patterns,
		  xasprintf("%c%c%c%s%s", negated ? '!' : ' ', dirs_only ? '/' : ' ',
			    strchr(glob, '/') ? '^' : ' ', glob + (*glob == '/'),
			    text_ends(glob, "/**") ? "/*" : ""));
}

void ignore_add(struct ignore *ignore, const char *text)
{
	const char *line = text_after(text, "\xef\xbb\xbf");

	for (line = line ? line : text; *line && ignore->patterns.len < IGNORE_MAX_PATTERNS;) {
		size_t len = strcspn(line, "\n");

		add_line(ignore, line, len);
		line += len + (line[len] == '\n');
	}
}

bool ignore_matches(const struct ignore *ignore, const char *path, bool is_dir)
{
	const char *name = path_base(path);

	for (; ignore; ignore = ignore->outer)
		for (size_t i = ignore->patterns.len; i-- > 0;) {
			const char *marks = ignore->patterns.items[i], *glob = marks + MARKS;

			if (marks[DIRS_ONLY] != ' ' && !is_dir)
				continue;
			if (marks[ANCHORED] != ' ' ? glob_match(glob, path + ignore->dir_len, false)
						   : fnmatch(glob, name, 0) == 0)
				return marks[NEGATED] == ' ';
		}
	return false;
}
