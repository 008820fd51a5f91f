#include "policy/config/values.h"

#include <ctype.h>
#include <regex.h>
#include <string.h>

#include "base/text.h"
#include "policy/push_rules.h"
#include "policy/seed/logins.h"
#include "repo/remote.h"
#include "verdict/host.h"
#include "verdict/request_rules.h"

#define PATH_VALUE_MAX 1000

static char *refuse(struct error *err, const char *text, const char *problem, const char *hint)
{
	error_set(err, "'%.200s' %s", text, problem);
	error_hint(err, "%s", hint);
	return NULL;
}

char *value_unquote(const char *text)
{
	size_t len = strlen(text);

	if (len > 1 && strchr("\"'", *text) && strchr(text + 1, *text) == text + len - 1)
		return xstrndup(text + 1, len - 2);
	return xstrdup(text);
}

char *value_host(const char *text, struct error *err)
{
	AUTO_PATTERN struct pattern pattern = { 0 };

	return pattern_parse(&pattern, text, err) < 0 ? NULL : pattern_format(&pattern);
}

char *value_hosts(const char *text, struct error *err)
{
	AUTO_STRV struct strv words = { 0 }, hosts = { 0 };

	strv_split(&words, text, " ");
	STRV_EACH(word, &words) {
		char *host = value_host(word, err);

		if (!host)
			return NULL;
		strv_take(&hosts, host);
	}
	return strv_join(&hosts, " ");
}

/* Checks the canonical form, since an approval stores that and must load again. */
static char *value_download(const char *text, struct error *err)
{
	AUTO_FREE char *host = value_host(text, err);

	if (host && text_resembles(host, "registries") && !strchr(host, '.') &&
	    !text_among(host, "registries"))
		return refuse(err, text, "is not a host", "did you mean 'registries'?");
	return mem_take(&host);
}

static char *number(const char *text, long long min, long long max, const char *problem,
		    const char *hint, struct error *err)
{
	long long value = text_number(text, max);

	return value < min ? refuse(err, text, problem, hint) : xasprintf("%lld", value);
}

static char *value_port(const char *text, struct error *err)
{
	return number(text, 1, 65535, "is not a port",
		      "write numbers from 1 to 65535, as in: 5432, 6379", err);
}

static char *value_seconds(const char *text, struct error *err)
{
	return number(text_among(text, "no") ? "0" : text, 0, ASK_MAX_SECONDS,
		      "is not a number of seconds",
		      "write a number from 0 to 3600, as in: ask = 60", err);
}

static char *value_processes(const char *text, struct error *err)
{
	return number(text, 16, 4000000, "is not a number from 16 to 4000000",
		      "write digits alone, as in: processes = 2000", err);
}

static char *value_keep(const char *text, struct error *err)
{
	return number(text_among(text, "no off") ? "0" : text, 0, 1000,
		      "is not a number from 0 to 1000", "write digits alone, as in: keep = 50",
		      err);
}

static char *value_size(const char *text, struct error *err)
{
	AUTO_FREE char *digits = xstrndup(text, strspn(text, "0123456789"));
	const char *unit = text + strlen(digits) + strspn(text + strlen(digits), " ");
	long long count = text_number(digits, 1000000);

	if (count < 1 || !text_among(unit, "M MB MiB G GB GiB T TB TiB"))
		return refuse(err, text, "is not a size",
			      "write a whole number and M, G or T, as in 500M or 4G");
	return xasprintf("%lld%c", count, toupper(*unit));
}

static char *value_publish(const char *text, struct error *err)
{
	if (text_among(text, "auto none no"))
		return xstrdup(text_among(text, "auto") ? "auto" : "none");
	char *port = value_port(text, err);
	if (!port)
		error_hint(err, "write auto, none, or port numbers");
	return port;
}

static char *value_name(const char *text, struct error *err)
{
	if (!text_made_of(text, TEXT_WORD "-"))
		return refuse(err, text, "is not a preset's name",
			      "write auto, none, or names such as npm");
	return text_among(text, "no") ? xstrdup("none") : text_lower(xstrdup(text));
}

/* Refuses mistakes that would be read as a file's name, match nothing and protect nothing. */
static char *value_glob(const char *text, struct error *err)
{
	if (strlen(text) > PATH_VALUE_MAX)
		return refuse(err, text, "is too long for a path", "the limit is 1000 bytes");
	if (strchr(text, '\\'))
		return refuse(err, text, "has a backslash", "separate directories with /");
	if (strchr(text, ';') || strchr(text, '\t'))
		return refuse(err, text, "has a semicolon or a tab",
			      "separate paths with commas, and put a space before a comment");
	if (strstr(text, " //"))
		return refuse(err, text, "has a // comment", "start a comment with #");
	if (*text == '~' && text[1] && text[1] != '/')
		return refuse(err, text, "starts with another user's home",
			      "write the path in full");
	if (*text == '$' && !text_after(text, "${STATE}") && !text_after(text, "${CACHE}") &&
	    !text_after(text, "${DARWIN_TEMP}"))
		return refuse(err, text, "starts with a variable",
			      "write ~ for the home, or the path in full");
	AUTO_FREE char *rest = text_replace(text + (*text == '$' ? 2 : 0), "${UID}", "");
	if (*text == '!' || strchr(rest, '{'))
		return refuse(err, text, "uses ! or braces",
			      "list each path; patterns know *, ?, [...] and **");
	char *path = xstrdup(text);
	for (size_t len = strlen(path); len > 1 && path[len - 1] == '/';)
		path[--len] = '\0';
	return path;
}

char *value_path(const char *text, struct error *err)
{
	if (strpbrk(text, "*?"))
		return refuse(err, text, "is a pattern, but this key takes a path",
			      "name the directory; everything below it is included");
	return value_glob(text, err);
}

static char *value_variables(const char *text, struct error *err)
{
	if (!text_made_of(text, TEXT_WORD "*"))
		return refuse(err, text, "is not a variable's name",
			      "write names such as MY_TOKEN or MY_*");
	return xstrdup(text);
}

static char *value_assignment(const char *text, struct error *err)
{
	size_t name_len = strspn(text, TEXT_WORD);
	const char *equals = text + name_len + strspn(text + name_len, " \t");

	if (!name_len || *equals != '=')
		return refuse(err, text, "is not NAME=VALUE",
			      "write one a line, as in: set = CI=1");
	AUTO_FREE char *value = value_unquote(equals + 1 + strspn(equals + 1, " \t"));
	return xasprintf("%.*s=%s", (int)name_len, text, value);
}

static char *value_credential(const char *text, struct error *err)
{
	size_t name_len = strspn(text, TEXT_WORD);

	if (!name_len || text[name_len] != '=')
		return refuse(err, text, "does not name a variable",
			      "write: GH_TOKEN = api.github.com");
	AUTO_FREE char *host = value_host(text + name_len + 1, err);
	if (host && *host == '*' && host[1] != '.')
		return refuse(err, host, "would send the credential anywhere",
			      "name its service's host");
	return host ? xasprintf("%.*s=%s", (int)name_len, text, host) : NULL;
}

static char *value_repository(const char *text, struct error *err)
{
	AUTO_URL struct url url = { 0 };
	AUTO_FREE char *redacted = url_redact(text);
	struct target target;

	if (!remote_parse(&url, redacted))
		return refuse(err, redacted, "is not a repository's URL",
			      "write it as for git clone: git@example.com:team/library.git");
	if (target_from_url(&target, &url, err) < 0)
		return NULL;
	return mem_take(&redacted);
}

static char *value_client_id(const char *text, struct error *err)
{
	if (text_after(text, "sdk-") || text_after(text, "api-") || text_after(text, "mob-")) {
		error_set(err, "a key that starts with '%.4s' is not a client-side ID%s", text,
			  *text == 'm' ? "" : ": it is a secret that reads the whole environment");
		error_hint(err, "use the environment's client-side ID, and rotate this key if it "
				"was shared");
		return NULL;
	}
	if (!text_made_of(text, TEXT_WORD "-.") || *text == '.' || strlen(text) > 128)
		return refuse(err, text, "is not a client-side ID",
			      "copy it from the environment's settings");
	return xstrdup(text);
}

static char *value_flag_key(const char *text, struct error *err)
{
	if (!text_made_of(text, TEXT_WORD "-.") || strlen(text) > 256)
		return refuse(err, text, "is not a flag's key",
			      "use the key, not the name: projbox-policy");
	return xstrdup(text);
}

static char *value_service_url(const char *text, struct error *err)
{
	AUTO_URL struct url url = { 0 };
	AUTO_FREE char *shown = url_redact(text);
	struct target target;

	if (!url_parse(&url, text) || !text_among(url.scheme, "http https") || url.user ||
	    strpbrk(text, "?# ") || target_from_url(&target, &url, err) < 0)
		return refuse(err, shown, "is not a service's base URL",
			      "write: https://relay.example.com:8030");
	if (!strcmp(url.scheme, "http") && !target_is_localhost(&target))
		return refuse(err, shown,
			      "is not encrypted, so the network could rewrite the policy",
			      "use https; plain http is for localhost alone");
	return xstrndup(text, strlen(text) - text_ends(text, "/"));
}

/* A short prefix would open most of the system's services, or the names that mark a run. */
static char *value_service(const char *text, struct error *err)
{
	bool is_prefix = text_ends(text, "*");
	AUTO_FREE char *name = xstrndup(text, strlen(text) - is_prefix);
	size_t dots = 0;

	if (!text_made_of(name, TEXT_WORD "-.@") || strlen(name) > 127 ||
	    text_after(name, "projbox."))
		return refuse(err, text, "is not a Mach service's name",
			      "copy it from a mach-lookup line of 'projbox log --denied'");
	for (const char *at = name; *at; at++)
		dots += *at == '.';
	if (is_prefix && dots < 3)
		return refuse(err, text, "would open too many services",
			      "write at least three dots before the *");
	return xstrdup(text);
}

static char *value_pair(const char *text, struct error *err)
{
	if (!strpbrk(text, " \t"))
		return refuse(err, text, "needs at least two words",
			      "see the presets reference for this key");
	return xstrdup(text);
}

static char *value_quarantine(const char *text, struct error *err)
{
	const char *space = strchr(text, ' ');
	regex_t regex;

	if (strchr("/~$", *text) || regcomp(&regex, space ? space + 1 : ".", REG_EXTENDED) != 0)
		return refuse(err, text, "is not PATTERN or PATTERN REGEX",
			      "write a relative path, then any POSIX extended regular expression");
	regfree(&regex);
	return xstrdup(text);
}

static char *value_sandbox_rule(const char *text, struct error *err)
{
	const char *space = strrchr(text, ' ');

	if (!space || !text_among(space + 1, "allow deny write readonly hide"))
		return refuse(err, text, "is not MEMBER KEY",
			      "end it with allow, deny, write, readonly or hide");
	return xstrdup(text);
}

/* Copies the text at *at up to one of the stops, and moves *at on to that stop. */
static char *take_until(const char **at, const char *stops)
{
	const char *start = *at;

	*at += strcspn(start, stops);
	return xstrndup(start, (size_t)(*at - start));
}

static char *take_word(const char **at, const char *separators)
{
	*at += strspn(*at, separators);
	return take_until(at, separators);
}

/* A path that has spaces is written in double quotes. */
static char *take_path(const char **at)
{
	if (**at != '"')
		return take_word(at, " \t");
	++*at;
	char *path = take_until(at, "\"");
	*at += **at == '"';
	return path;
}

static void split_assignment(struct value_parts *parts, const char *value)
{
	parts->variable = take_until(&value, "=");
	parts->text = xstrdup(value + 1);
}

static void split_fallback(struct value_parts *parts, const char *value)
{
	parts->path = take_until(&value, " ");
	split_assignment(parts, value + 1);
}

static void split_credential(struct value_parts *parts, const char *value)
{
	parts->variable = take_until(&value, "=");
	parts->host = xstrdup(value + 1);
}

static void split_route(struct value_parts *parts, const char *value)
{
	parts->method = take_word(&value, " ");
	parts->host = take_word(&value, " /");
	parts->path = xstrdup(value);
}

static void split_provider(struct value_parts *parts, const char *value)
{
	parts->variable = take_word(&value, " \t,");
	strv_split(&parts->words, value, " \t,");
}

static void split_relocation(struct value_parts *parts, const char *value)
{
	parts->path = take_until(&value, " \t");
	value += strspn(value, " \t");
	parts->variable = take_until(&value, "/:");
	parts->is_list = *value == ':';
	parts->text = xstrdup(value + parts->is_list);
}

static void split_import(struct value_parts *parts, const char *value)
{
	parts->path = take_path(&value);
	parts->destination = take_word(&value, " \t");
	strv_split(&parts->words, value, " \t");
}

static void split_path_words(struct value_parts *parts, const char *value)
{
	parts->path = take_path(&value);
	strv_split(&parts->words, value, " \t");
}

static char *value_before_tool(const char *text, struct error *err)
{
	const char *rest = text;
	AUTO_FREE char *title = take_path(&rest);
	AUTO_STRV struct strv words = { 0 };

	strv_split(&words, rest, " \t");
	if (words.len != 4 || strpbrk(words.items[0], "\"\\"))
		return refuse(err, text, "is not a title and four words",
			      "write: \"TITLE\" EVENT FILE VARIABLE MOVED_FILE");
	return xstrdup(text);
}

static char *value_named(const char *text, struct error *err)
{
	const char *rest = text;
	AUTO_FREE char *file = take_path(&rest), *selector = take_word(&rest, " \t");
	AUTO_FREE char *key = text_lower(take_word(&rest, " \t"));

	if (!text_among(key, "keep hide overlay pin append fallback_append") || !strchr(rest, '@'))
		return refuse(err, text, "is not FILE SELECTOR KEY VALUE",
			      "write @ for the path, as in: ~/.toolrc cache overlay @");
	return xstrdup(text);
}

/* Checks the path that *at starts with, and returns it. *at moves on to the next word. */
static char *take_checked_path(const char **at, struct error *err)
{
	AUTO_FREE char *path = take_until(at, " \t");

	*at += strspn(*at, " \t");
	return value_path(path, err);
}

static char *value_overlay(const char *text, struct error *err)
{
	const char *rest = text;
	AUTO_FREE char *path = take_checked_path(&rest, err);
	AUTO_FREE char *mode = text_lower(xstrdup(rest));

	if (!path || !*mode)
		return mem_take(&path);
	if (strchr(mode, ' ') ? strcmp(mode, "make private") != 0
			      : !text_among(mode, "make private run no"))
		return refuse(err, text, "is not PATH or PATH MODE",
			      "the modes are make, private, make private, run and no; separate "
			      "paths with commas");
	return xasprintf("%s %s", path, mode);
}

static char *value_fallback(const char *text, struct error *err)
{
	const char *rest = text;
	AUTO_FREE char *path = take_checked_path(&rest, err);

	if (!path)
		return NULL;
	AUTO_FREE char *assignment = value_assignment(rest, err);
	if (!assignment)
		return refuse(err, text, "is not PATH NAME=VALUE",
			      "write one a line, as in: ~/.tool TOOL_HOME=${CACHE}/tool");
	return xasprintf("%s %s", path, assignment);
}

static char *value_pin_setting(const char *text, struct error *err)
{
	const char *rest = text;
	AUTO_FREE char *file = take_checked_path(&rest, err);
	const char *equals = rest + strcspn(rest, "= \t");

	if (!file)
		return NULL;
	if (equals == rest || !text_after(equals, "=~/"))
		return refuse(err, text, "is not FILE NAME=~/PATH",
			      "write one a line, as in: ~/.config/tool/rc store=~/.tool");
	return xasprintf("%s %s", file, rest);
}

#define LIST(section_, name_, shape_, scope_, trust_, check_)                                      \
	.section = (section_), .name = (name_), .shape = SHAPE_##shape_, .scope = SCOPE_##scope_,  \
	.trust = TRUST_##trust_, .check = (check_)
#define CHOICE(section_, name_, scope_, trust_, choices_)                                          \
	LIST(section_, name_, ONE, scope_, trust_, NULL), .choices = (choices_)
#define LAUNCHDARKLY(name_, check_)                                                                \
	LIST("launchdarkly", name_, ONE, REPO, AS_APPROVED, check_), .group = GROUP_LAUNCHDARKLY
#define IMPORT(name_) PRESET(name_, LINES, value_pair), .split = split_import, .group = GROUP_IMPORT
#define ASSIGNMENT(name_, shape_) PRESET(name_, shape_, value_assignment), .split = split_assignment
#define FALLBACK(name_, check_) PRESET(name_, LINES, check_), .split = split_fallback
#define PATH_WORDS(name_, shape_, check_) PRESET(name_, shape_, check_), .split = split_path_words
#define PRESET(name_, shape_, check_) LIST("preset", name_, shape_, PRESET, GRANT, check_)

const struct key keys[KEY_COUNT] = {
#define KEY(id, ...) [id] = { __VA_ARGS__ },
#include "policy/config/key_table.h"
};
