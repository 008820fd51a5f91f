#include "policy/config/overlay_values.h"

#include <string.h>

#include "base/text.h"

/* Checks the path that text starts with, and returns it. *rest is set to the next word. */
static char *take_path(const char *text, const char **rest, struct error *err)
{
	AUTO_FREE char *path = xstrndup(text, strcspn(text, " \t"));

	*rest = text + strlen(path) + strspn(text + strlen(path), " \t");
	return value_path(path, err);
}

char *value_overlay(const char *text, struct error *err)
{
	const char *rest;
	AUTO_FREE char *path = take_path(text, &rest, err);
	AUTO_FREE char *mode = text_lower(xstrdup(rest));

	if (!path || !*mode)
		return mem_take(&path);
	if (!strchr(mode, ' ') && text_among(mode, "make run no"))
		return xasprintf("%s %s", path, mode);
	error_set(err, "'%.200s' is not PATH or PATH MODE", text);
	error_hint(err, "the modes are make, run and no; separate paths with commas");
	return NULL;
}

char *value_fallback(const char *text, struct error *err)
{
	const char *rest;
	AUTO_FREE char *path = take_path(text, &rest, err);
	AUTO_FREE char *assignment = path ? value_assignment(rest, err) : NULL;

	if (assignment)
		return xasprintf("%s %s", path, assignment);
	if (path) {
		error_set(err, "'%.200s' is not PATH NAME=VALUE", text);
		error_hint(err, "write one a line, as in: ~/.tool TOOL_HOME=${CACHE}/tool");
	}
	return NULL;
}

char *value_pin_setting(const char *text, struct error *err)
{
	const char *rest;
	AUTO_FREE char *file = take_path(text, &rest, err);
	const char *equals = rest + strcspn(rest, "= \t");

	if (file && equals > rest && text_after(equals, "=~/"))
		return xasprintf("%s %s", file, rest);
	if (file) {
		error_set(err, "'%.200s' is not FILE NAME=~/PATH", text);
		error_hint(err, "write one a line, as in: ~/.config/tool/rc store=~/.tool");
	}
	return NULL;
}

void split_fallback(struct value_parts *parts, const char *value)
{
	parts->path = xstrndup(value, strcspn(value, " "));
	split_assignment(parts, value + strlen(parts->path) + 1);
}
