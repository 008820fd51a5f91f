#include "verdict/request_rules.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/path.h"
#include "base/text.h"

#define METHODS "GET HEAD POST PUT PATCH DELETE OPTIONS"

/* Reads that their protocols make with POST. */
#define NPM_AUDITS                                                                                 \
	"*/-/npm/v1/security/advisories/bulk */-/npm/v1/security/audits "                          \
	"*/-/npm/v1/security/audits/quick"
#define READING_POSTS "*/git-upload-pack */info/lfs/objects/batch " NPM_AUDITS

/* Some registries keep these apart from their index, on the same host. */
#define ARCHIVES "*.tgz *.whl *.whl.metadata *.crate */crates/*/download"

/* A forge's source code and CI artifacts, whose names can pass for a package's. */
#define SOURCES                                                                                    \
	"*/-/archive/* */-/raw/* */-/blob/* */-/jobs/* */api/v4/*/repository/files/* "             \
	"*/api/v4/*/repository/archive* */api/v4/*/jobs/*artifacts/* */api/v1/repos/*"

/* What [lend] registries lends for. The first match decides; any other path is a download. */
static const struct {
	bool is_download;
	const char *patterns;
} registry_paths[] = {
	/* A package may be called auth. */
	{ true, "*/@*/auth/-/*.tgz" },
	/* These answer with a token, or say whose it is. Artifactory has one in each repository. */
	{ false, "*/-/npm/v1/token* */-/npm/v1/user* */-/user/* */-/whoami*" },
	{ false, "*/api/npm/auth* */api/npm/*/auth/*" },
	{ true, "*/-/*.tgz */api/packages/* */api/*/packages/* /download/@*" },
	{ true, "*/api/npm/* */api/pypi/* */api/cargo/* */api/v1/crates/*" },
	/* A Maven group or artifact is often called api. */
	{ true, "*.jar *.pom *.module *.aar *.war *.md5 *.sha1 *.sha256 *.sha512" },
	{ true, "*/maven-metadata.xml" },
	/* A forge's or an artifact server's token also opens its pages and the rest of its API. */
	{ false, "*/-/* */api/* */info/refs */raw/* */archive/* /service/rest/*" },
};

char *request_check_route(const char *text, struct error *err)
{
	AUTO_STRV struct strv words = { 0 };
	AUTO_PATTERN struct pattern pattern = { 0 };

	strv_split(&words, text, " \t");
	char *path = words.len == 2 && !strstr(text, "://") ? strchr(words.items[1], '/') : NULL;
	if (!path || !text_among(words.items[0], "* " METHODS) || strchr(path, '?')) {
		error_set(err, "'%s' is not a route", text);
		error_hint(err,
			   "write a method, a host and a path without a query, one route a line: "
			   "route = POST api.example.com/v1/search*");
		return NULL;
	}
	AUTO_FREE char *host = xstrndup(words.items[1], (size_t)(path - words.items[1]));
	if (pattern_parse(&pattern, host, err) < 0)
		return NULL;
	for (char *c = words.items[0]; *c; c++)
		*c = (char)toupper((unsigned char)*c);
	mem_replace(&host, pattern_format(&pattern));
	return xasprintf("%s %s%s", words.items[0], host, path);
}

int request_rules_add(struct request_rules *rules, const struct request_line *line,
		      struct error *err)
{
	*ARRAY_PUSH(rules->lines, rules->line_count) =
		(struct request_line){ line->kind,	    xstrdup(line->host),
				       xstrdup(line->name), xstrdup(line->path),
				       xstrdup(line->text), xstrdup(line->source),
				       line->layer };
	if (line->kind == RULE_REGISTRY)
		return 0;
	return ruleset_add(&rules->hosts[line->kind], line->host, line->text, line->source,
			   line->layer, err);
}

void request_rules_index(struct request_rules *rules)
{
	for (size_t i = 0; i < ARRAY_LEN(rules->hosts); i++) {
		rules->hosts[i].reach = REACH_INSPECT;
		ruleset_index(&rules->hosts[i]);
	}
}

void request_rules_release(struct request_rules *rules)
{
	for (size_t i = 0; i < ARRAY_LEN(rules->hosts); i++)
		ruleset_release(&rules->hosts[i]);
	for (size_t i = 0; i < rules->line_count; i++) {
		free(rules->lines[i].host);
		free(rules->lines[i].name);
		free(rules->lines[i].path);
		free(rules->lines[i].text);
		free(rules->lines[i].source);
	}
	free(rules->lines);
	*rules = (struct request_rules){ 0 };
}

bool request_rules_has(const struct request_rules *rules, enum request_rule kind, const char *host,
		       const char *name)
{
	for (size_t i = 0; i < rules->line_count; i++) {
		const struct request_line *line = &rules->lines[i];

		if (line->kind == kind && !strcmp(line->host, host) &&
		    (!name || !strcmp(line->name, name)))
			return true;
	}
	return false;
}

bool request_rules_inspect_any(const struct request_rules *rules)
{
	for (size_t i = 0; i < ARRAY_LEN(rules->hosts); i++)
		if (rules->hosts[i].len)
			return true;
	return false;
}

const struct host_rule *request_inspecting_rule(const struct request_rules *rules,
						const struct target *target)
{
	const struct host_rule *rule = NULL;

	for (size_t i = 0; !rule && i < ARRAY_LEN(rules->hosts); i++)
		rule = ruleset_match(&rules->hosts[i], target);
	return rule;
}

static bool has_dot_dot(const char *path)
{
	return strstr(path, "/../") || text_ends(path, "/..");
}

char *request_normal_path(const char *request_target)
{
	AUTO_FREE char *raw = xstrndup(request_target, strcspn(request_target, "?"));
	AUTO_FREE char *path = text_percent_decode(raw);
	AUTO_FREE char *twice = text_percent_decode(path);
	AUTO_FREE char *escaped = text_escape(twice);

	text_lower(raw);
	if (*raw != '/' || strchr(raw, '#') || strstr(twice, "%00") || strchr(escaped, '\\') ||
	    strstr(twice, "..;"))
		return NULL;
	/* Servers differ on what ".." removes next to an empty, escaped or twice-escaped part. */
	if (has_dot_dot(twice) &&
	    (strstr(raw, "%2f") || strstr(raw, "//") || strcmp(path, twice) != 0))
		return NULL;
	AUTO_FREE char *clean = path_clean(path);
	bool slash = text_ends(path, "/") || text_ends(path, "/.") || text_ends(path, "/..");
	return xasprintf("%s%s", clean, slash && clean[1] ? "/" : "");
}

char *request_plain_target(const char *request_target, const char *path)
{
	AUTO_FREE char *raw = xstrndup(request_target, strcspn(request_target, "?"));
	AUTO_FREE char *decoded = text_percent_decode(raw);
	struct buf target = { 0 };

	if (!has_dot_dot(decoded) && !strstr(decoded, "/./") && !text_ends(decoded, "/."))
		return xstrdup(request_target);
	for (; *path; path++)
		buf_addf(&target,
			 *path <= ' ' || *path >= 0x7f || strchr("%?#", *path) ? "%%%02X" : "%c",
			 (unsigned char)*path);
	buf_adds(&target, request_target + strlen(raw));
	return buf_detach(&target);
}

/* `patterns` are separated by spaces. */
static bool matches(const char *path, const char *patterns)
{
	AUTO_STRV struct strv list = { 0 };

	strv_split(&list, patterns, " ");
	STRV_EACH(pattern, &list)
		if (fnmatch(pattern, path, 0) == 0)
			return true;
	return false;
}

static bool only_reads(const char *method, const char *path)
{
	if (!strcmp(method, "GET") || !strcmp(method, "HEAD") || !strcmp(method, "OPTIONS"))
		return true;
	/* Some servers drop what follows a semicolon, and would see another path. */
	return !strcmp(method, "POST") && !strchr(path, ';') && matches(path, READING_POSTS);
}

static const struct request_line *listing_route(const struct request_rules *rules,
						const struct target *target, const char *method,
						const char *path)
{
	for (size_t i = 0; i < rules->line_count; i++) {
		const struct request_line *line = &rules->lines[i];

		if (line->kind != RULE_ROUTE ||
		    (strcmp(line->name, "*") != 0 && strcmp(line->name, method) != 0))
			continue;
		AUTO_FREE char *paths = text_percent_decode(line->path);
		if (fnmatch(paths, path, 0) == 0 &&
		    ruleset_pattern_matches(line->host, REACH_INSPECT, target))
			return line;
	}
	return NULL;
}

struct verdict request_decide(const struct request_rules *rules, const struct target *target,
			      const char *method, const char *path, bool upgrades)
{
	const struct host_rule *download = ruleset_match(&rules->hosts[RULE_DOWNLOAD], target);
	const struct host_rule *routed = ruleset_match(&rules->hosts[RULE_ROUTE], target);
	const struct request_line *listed =
		routed && path ? listing_route(rules, target, method, path) : NULL;

	if (listed)
		return (struct verdict){ REASON_ALLOWED, listed->text, listed->source,
					 .layer = listed->layer };
	if (download)
		return verdict_by_rule(path && !upgrades && only_reads(method, path)
					       ? REASON_ALLOWED
					       : REASON_REQUEST,
				       download);
	if (routed)
		return verdict_by_rule(REASON_REQUEST, routed);
	return (struct verdict){ .reason = REASON_ALLOWED, .rule = "", .source = "" };
}

bool request_is_limited(const struct request_rules *rules, const struct target *target)
{
	return ruleset_match(&rules->hosts[RULE_DOWNLOAD], target) ||
	       ruleset_match(&rules->hosts[RULE_ROUTE], target);
}

char *request_remedy(const struct verdict *verdict, const struct target *target, const char *method,
		     const char *path)
{
	/* In a route, these would allow more than this request. */
	if (!path || strpbrk(path, "*?[") || !text_among(method, METHODS))
		return verdict_remedy(verdict, target, NULL);
	AUTO_FREE char *host = target_as_pattern(target);
	AUTO_FREE char *encoded = text_percent_encode(path);
	AUTO_FREE char *readable = text_replace(encoded, "%2F", "/");
	AUTO_FREE char *route = xasprintf("%s %s%s", method, host, readable);
	return verdict_grant("--route", route, true);
}

static bool is_download(const char *method, const char *spelt)
{
	AUTO_FREE char *path = text_lower(xstrdup(spelt));

	/* Some servers drop what follows a semicolon, and would see another path. */
	if (strchr(path, ';') || matches(path, SOURCES))
		return false;
	if (!strcmp(method, "POST"))
		return matches(path, NPM_AUDITS);
	if (strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0)
		return false;
	for (size_t i = 0; i < ARRAY_LEN(registry_paths); i++)
		if (matches(path, registry_paths[i].patterns))
			return registry_paths[i].is_download;
	return true;
}

const struct request_line *downloads_find_login(const struct request_rules *rules,
						const struct target *target, bool secure,
						const char *method, const char *path)
{
	const struct request_line *found = NULL;
	size_t best = 0;

	for (size_t i = 0; path && i < rules->line_count; i++) {
		const struct request_line *line = &rules->lines[i];
		AUTO_URL struct url url = { 0 };

		if (line->kind != RULE_LOGIN || !url_parse(&url, line->path) ||
		    strcasecmp(url.host, target->host) != 0 || url.port != target->port ||
		    secure != !strcmp(url.scheme, "https"))
			continue;
		AUTO_FREE char *prefix = text_percent_decode(url.path);
		size_t score =
			text_after(path, prefix) ? 1 + strlen(prefix) : matches(path, ARCHIVES);
		if (score > best) {
			best = score;
			found = line;
		}
	}
	return found && is_download(method, path) ? found : NULL;
}
