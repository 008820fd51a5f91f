/* [lend] registries: which requests are downloads, and so get the user's login. */

#include <fnmatch.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "base/url.h"
#include "verdict/request_rules.h"

/* Some registries keep these apart from their index, on the same host. */
static const char *const archives[] = {
	"*.tgz", "*.whl", "*.whl.metadata", "*.crate", "*/crates/*/download", NULL
};

/* A token for a forge or an artifact server also opens its pages and the rest of its API. */
static const char *const not_packages[] = { "*/-/*",   "*/api/*",     "*/info/refs",
					    "*/raw/*", "*/archive/*", "/service/rest/*",
					    NULL };
static const char *const packages_after_all[] = {
	"*/-/*.tgz",	 "*/api/packages/*",  "*/api/*/packages/*", "*/api/npm/*", "*/api/pypi/*",
	"*/api/cargo/*", "*/api/v1/crates/*", "/download/@*",	    NULL
};

/* A Maven group or artifact is often called api. */
static const char *const maven_files[] = {
	"*.jar", "*.pom",  "*.module", "*.aar",	   "*.war",
	"*.md5", "*.sha1", "*.sha256", "*.sha512", "*/maven-metadata.xml",
	NULL
};

/* A forge's source code and CI artifacts, whose names can pass for a package's. */
static const char *const sources[] = { "*/-/archive/*",
				       "*/-/raw/*",
				       "*/-/blob/*",
				       "*/-/jobs/*",
				       "*/api/v4/*/repository/files/*",
				       "*/api/v4/*/repository/archive*",
				       "*/api/v4/*/jobs/*artifacts/*",
				       "*/api/v1/repos/*",
				       NULL };

/* These answer with a token, or say whose it is. Artifactory has an "auth" in each repository. */
static const char *const logins[] = {
	"*/-/npm/v1/token*", "*/-/npm/v1/user*",   "*/-/user/*", "*/-/whoami*",
	"*/api/npm/auth*",   "*/api/npm/*/auth/*", NULL
};

static bool matches(const char *path, const char *const *patterns)
{
	while (*patterns && fnmatch(*patterns, path, 0) != 0)
		patterns++;
	return *patterns;
}

static bool is_download(const char *method, const char *spelt)
{
	AUTO_FREE char *path = text_lower(xstrdup(spelt));

	/* Some servers drop what follows a semicolon, and would see another path. */
	if (strchr(path, ';') || matches(path, sources))
		return false;
	if (!strcmp(method, "POST"))
		return text_ends(path, "/-/npm/v1/security/advisories/bulk") ||
		       text_ends(path, "/-/npm/v1/security/audits") ||
		       text_ends(path, "/-/npm/v1/security/audits/quick");
	if (strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0)
		return false;
	/* A package may be called auth, or raw. */
	if (matches(path, logins) && !fnmatch("*/@*/auth/-/*.tgz", path, 0))
		return true;
	return !matches(path, logins) &&
	       (!matches(path, not_packages) || matches(path, packages_after_all) ||
		matches(path, maven_files));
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
			text_after(path, prefix) ? 1 + strlen(prefix) : matches(path, archives);
		if (score > best) {
			best = score;
			found = line;
		}
	}
	return found && is_download(method, path) ? found : NULL;
}
