/* A login is a registry's URL and the secret in the same table, or in one of the same name. */

#include "policy/seed/logins.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/text.h"
#include "base/url.h"
#include "policy/seed/users_files.h"

#define MAX_LOGINS 256
#define STAND_IN "lent-by-projbox"

struct reading {
	struct registry_logins *logins;
	const char *name;
	const struct document *first, *second;
	struct strv env;
};

/* A file may open a table many times. The members of a list, or of XML, are each their own. */
static bool is_same_table(const struct node *a, const struct node *b, bool by_name)
{
	if (a == b || !a->parent || !b->parent)
		return a == b || (!a->parent && !b->parent);
	return by_name && !node_is_item(a) && !strcmp(a->name, b->name) &&
	       is_same_table(a->parent, b->parent, true);
}

/* The last value in a table with one of the names, or NULL. The caller frees it. */
static char *member(const struct reading *job, const struct node *table, const char *names)
{
	const struct document *documents[] = { job->first, job->second };
	const char *found = NULL;

	for (size_t i = 0; table && i < ARRAY_LEN(documents); i++)
		NODES_EACH(node, documents[i])
			if (node->value && node->parent && text_among(node->name, names) &&
			    is_same_table(node->parent, table, job->first->syntax != SYNTAX_XML))
				found = node->value;
	/* Only Bun takes a variable without braces, and then as the whole value. */
	bool bare = found && *found == '$' && job->first->syntax == SYNTAX_TOML;
	AUTO_FREE char *value = found ? users_file_expand(found, &job->env, bare) : NULL;
	return value && !strstr(value, "${") && !(bare && *value == '$') ? mem_take(&value) : NULL;
}

/* Takes the authorization, which may be NULL. Returns the login, or NULL if it is unusable. */
static struct registry_login *add(const struct reading *job, const char *url, char *authorization)
{
	AUTO_FREE char *value = authorization;
	AUTO_FREE char *printable = value ? text_escape(value) : NULL;
	AUTO_URL struct url parts = { 0 };

	if (!value || !*value || text_ends(value, " ") || strcmp(value, printable) != 0 || !url ||
	    !url_parse(&parts, url) || !text_among(parts.scheme, "https http") ||
	    job->logins->len == MAX_LOGINS)
		return NULL;

	AUTO_FREE char *authority = url_authority(parts.host, parts.port);
	AUTO_FREE char *path = xstrndup(parts.path, strcspn(parts.path, "?#"));
	struct registry_login *login = ARRAY_PUSH(job->logins->items, job->logins->len);
	login->url = xasprintf("%s://%s%s%s", parts.scheme, authority, path,
			       text_ends(path, "/") ? "" : "/");
	login->authorization = mem_take(&value);
	login->source = xstrdup(job->name);
	return login;
}

static void set_inside(struct registry_login *login, const char *variable, const char *value)
{
	if (!login)
		return;
	mem_replace(&login->variable, xstrdup(variable));
	mem_replace(&login->value, xstrdup(value));
}

static char *variable_for(const char *before, const char *name, const char *after)
{
	char *variable = xasprintf("%s%s%s", before, name, after);

	for (char *c = variable; *c; c++)
		*c = isalnum((unsigned char)*c) ? (char)toupper((unsigned char)*c) : '_';
	return variable;
}

static char *authorization_in(const struct reading *job, const struct node *table)
{
	AUTO_FREE char *token = member(job, table, "_authToken npmAuthToken token");
	AUTO_FREE char *pair = member(job, table, "_auth npmAuthIdent");
	AUTO_FREE char *user = member(job, table, "username");
	AUTO_FREE char *password = member(job, table, "password");
	AUTO_FREE char *encoded = member(job, table, "_password");

	if (token)
		return xasprintf("Bearer %s", token);
	if (pair && strchr(pair, ':'))
		mem_replace(&pair, text_base64(pair, strlen(pair)));
	if (pair)
		return xasprintf("Basic %s", pair);
	if (encoded)
		mem_replace(&password, text_base64_decode(encoded));
	/* Maven's password in braces is encrypted, which is not supported. */
	if (!password || !*password || (*password == '{' && job->first->syntax == SYNTAX_XML))
		return NULL;
	return url_basic_auth(user ? user : "", password);
}

/* A key that has no scheme is for https, unless the file names that host as an http registry. */
static char *complete_url(const struct reading *job, const char *key)
{
	AUTO_FREE char *url = users_file_expand(key, &job->env, false);
	const char *scheme = "https";

	if (!text_after(url, "//"))
		return mem_take(&url);
	AUTO_FREE char *plain = xasprintf("http://%.*s", (int)strcspn(url + 2, "/"), url + 2);
	NODES_EACH(node, job->first)
		if (node->value && strcasestr(node->name, "registry") &&
		    text_after(node->value, plain) && strchr("/", node->value[strlen(plain)]))
			scheme = "http";
	return xasprintf("%s:%s", scheme, url);
}

/* For npm, pnpm, Yarn and Bun. The table is named by its URL, or has it as a member. */
static void read_npm(const struct reading *job, const struct node *table)
{
	const struct node *top = job->first->root;
	AUTO_FREE char *url =
		strstr(table->name, "//")
			? complete_url(job, table->name)
			: member(job, table, table == top ? "registry" : "url npmRegistryServer");
	bool is_yarn = job->first->syntax == SYNTAX_YAML;

	if (!url && is_yarn)
		url = member(job, top, "npmRegistryServer");
	struct registry_login *login = add(job, url, authorization_in(job, table));
	/* For a checkout that sets npmAlwaysAuth. */
	if (is_yarn && table == top)
		set_inside(login, "YARN_NPM_AUTH_TOKEN", STAND_IN);
}

static char *netrc_authorization(const struct document *netrc, const char *host)
{
	AUTO_STRV struct strv words = { 0 };
	const char *user = NULL, *password = NULL;
	bool inside = false;

	strv_split(&words, netrc->text ? netrc->text : "", " \t\r\n");
	for (size_t i = 0; i + 1 < words.len; i++) {
		const char *word = words.items[i];

		if (text_among(word, "machine default"))
			inside = *word == 'm' && text_among(words.items[++i], host);
		else if (text_among(word, "login password") && ++i && inside)
			*(*word == 'l' ? &user : &password) = words.items[i];
	}
	return password ? url_basic_auth(user ? user : "", password) : NULL;
}

/* A login stands in the index's URL, in .netrc, or for uv in variables named after the index. */
static void read_python(const struct reading *job, const struct node *node)
{
	AUTO_STRV struct strv words = { 0 };

	if (!node->value || strstr(node_named(node)->name, "proxy"))
		return;
	AUTO_FREE char *index = member(job, node->parent, "name");
	AUTO_FREE char *user = variable_for("UV_INDEX_", index ? index : "", "_USERNAME");
	AUTO_FREE char *password = variable_for("UV_INDEX_", index ? index : "", "_PASSWORD");
	strv_split(&words, node->value, " \t,");
	STRV_EACH(word, &words) {
		AUTO_FREE char *root = xstrdup(strstr(word, "http"));
		AUTO_URL struct url url = { 0 };

		if (!root || !url_parse(&url, root))
			continue;
		char *authorization =
			url.password ? NULL : netrc_authorization(job->second, url.host);
		if (!authorization && url.user)
			authorization = url_basic_auth(url.user, url.password);
		if (env_value(password))
			mem_replace(&authorization,
				    url_basic_auth(env_value(user) ? env_value(user) : "",
						   env_value(password)));
		/* An index's files lie beside its "simple" pages. */
		root[strlen(root) - text_ends(root, "/")] = '\0';
		if (text_ends(root, "/simple") || text_ends(root, "/+simple"))
			*strrchr(root, '/') = '\0';
		add(job, root, authorization);
	}
}

/* Cargo does not ask a registry that demands a token, unless it has one and a way to find it. */
static void read_cargo(const struct reading *job, const struct node *index)
{
	if (!index->value || !document_selects("registries/*/index", index))
		return;
	const char *name = index->parent->name, *url = text_after(index->value, "sparse+");
	AUTO_FREE char *variable = variable_for("CARGO_REGISTRIES_", name, "_TOKEN");
	AUTO_FREE char *provider = variable_for("CARGO_REGISTRIES_", name, "_CREDENTIAL_PROVIDER");
	AUTO_FREE char *token = env_value(variable) ? xstrdup(env_value(variable))
						    : member(job, index->parent, "token");

	set_inside(add(job, url, xstrdup(token)), variable, STAND_IN);
	set_inside(add(job, url, xstrdup(token)), provider, "cargo:token");
}

/* A server has the id of a mirror or a repository. GitLab's has its token in a header. */
static void read_maven(const struct reading *job, const struct node *place)
{
	if (!text_among(place->name, "mirror repository pluginRepository"))
		return;
	AUTO_FREE char *id = member(job, place, "id"), *url = member(job, place, "url");
	const struct node *server = NULL;

	NODES_EACH(node, job->first) {
		if (node->value && !strcmp(node->name, "id"))
			server = id && !strcmp(node->value, id) &&
						 document_selects("server/id", node)
					 ? node->parent
					 : NULL;
		if (server && server == node->parent && !strcmp(node->name, "id"))
			add(job, url, authorization_in(job, server));
		if (!server || !node->value ||
		    !text_among(node->value, "Private-Token Authorization"))
			continue;
		AUTO_FREE char *value = member(job, node->parent, "value");
		if (value)
			add(job, url,
			    xasprintf("%s%s", *node->value == 'P' ? "Bearer " : "", value));
	}
}

static const struct {
	const char *name,
		*file; /* a name that gives the first file its syntax, or NULL for its own */
	void (*read)(const struct reading *job, const struct node *node);
} formats[] = {
	{ "npmrc", "npmrc", read_npm },	  { "yarnrc", ".yml", read_npm },
	{ "bunfig", ".toml", read_npm },  { "python", NULL, read_python },
	{ "cargo", ".toml", read_cargo }, { "maven", ".xml", read_maven },
};

static size_t format_of(const char *line)
{
	AUTO_FREE char *name = xstrndup(line, strcspn(line, " \t"));
	size_t i = 0;

	while (i < ARRAY_LEN(formats) && strcmp(name, formats[i].name) != 0)
		i++;
	return i;
}

char *registry_logins_check(const char *text, struct error *err)
{
	if (format_of(text) < ARRAY_LEN(formats) && strpbrk(text, " \t"))
		return xstrdup(text);
	error_set(err, "'%.200s' is not a format and a file", text);
	error_hint(err, "the formats are npmrc, yarnrc, bunfig, python, cargo and maven");
	return NULL;
}

void registry_logins_read(struct registry_logins *logins, const char *format, const char *name,
			  const struct document *first, const struct document *second)
{
	struct reading job = { logins, name, first, second, { 0 } };
	void (*read)(const struct reading *, const struct node *) = formats[format_of(format)].read;

	env_copy_own(&job.env);
	NODES_EACH(node, first)
		if (node->kind != NODE_COMMENT && (read != read_npm || !node->value))
			read(&job, node);
	strv_release(&job.env);
}

static void read_source(struct document *document, const struct project *project, const char *name,
			const char *syntax)
{
	if (name && *name == '$') {
		AUTO_FREE char *text = xasprintf("%s%s", syntax ? "" : "url = ",
						 env_value(name + 1) ? env_value(name + 1) : "");

		document_parse(document, syntax ? syntax : ".ini", BUF_OF(text), IGNORE_ERROR);
	} else if (name) {
		AUTO_FREE char *spelt = text_percent_decode(name);
		AUTO_FREE char *path = project_locate(project, spelt);

		users_file_read(document, project, path, syntax ? syntax : spelt);
	}
}

void registry_logins_find(struct registry_logins *logins, const struct project *project)
{
	PRESETS_EACH(preset, &project->presets)
		SETTINGS_EACH(line, &preset->settings, KEY_LOGIN_FILE) {
			AUTO_DOCUMENT struct document first = { 0 }, second = { 0 };
			const char *syntax = formats[format_of(line->value)].file;
			AUTO_STRV struct strv words = { 0 };
			size_t before = logins->len;

			strv_split(&words, line->value, " \t");
			const char *name = words.items[1];
			read_source(&first, project, name, syntax);
			read_source(&second, project, words.items[2], syntax);
			registry_logins_read(logins, line->value, name, &first, &second);
			/* The variable is withheld for its password, so pass it in without that. */
			if (*name == '$' && logins->len > before) {
				AUTO_FREE char *value = url_redact(env_value(name + 1));

				set_inside(&logins->items[before], name + 1, value);
			}
		}
}

void registry_logins_release(struct registry_logins *logins)
{
	for (size_t i = 0; i < logins->len; i++) {
		free(logins->items[i].url);
		free(logins->items[i].authorization);
		free(logins->items[i].source);
		free(logins->items[i].variable);
		free(logins->items[i].value);
	}
	free(logins->items);
	*logins = (struct registry_logins){ 0 };
}
