/* Where each package manager keeps a registry's login. Only the usual spellings are read. */
#include "policy/seed/logins.h"

#include <ctype.h>
#include <openssl/evp.h>
#include <string.h>

#include "base/text.h"
#include "base/toml.h"
#include "base/url.h"

#define STAND_IN "lent-by-projbox"

/* Replaces each ${NAME}, also as ${env.NAME} and with a default. NULL if one is not set. */
static char *expand(const char *text)
{
	AUTO_BUF struct buf out = { 0 };

	for (const char *start, *end;
	     text && (start = strstr(text, "${")) && (end = strchr(start, '}')); text = end + 1) {
		const char *inner = start + (text_after(start, "${env.") ? 6 : 2);
		AUTO_FREE char *name = xstrndup(inner, strcspn(inner, "}?:-"));

		if (!env_value(name))
			return NULL;
		buf_addf(&out, "%.*s%s", (int)(start - text), text, env_value(name));
	}
	return text ? xasprintf("%s%s", buf_str(&out), text) : NULL;
}

static char *with_scheme(const char *scheme, const char *spelt)
{
	AUTO_FREE char *token = expand(spelt);

	return token && *token ? xasprintf("%s %s", scheme, token) : NULL;
}

static char *basic(const char *user_spelt, const char *password_spelt)
{
	AUTO_FREE char *user = expand(user_spelt), *password = expand(password_spelt);

	return password ? url_basic_auth(user ? user : "", password) : NULL;
}

static const char *member(const json_t *object, const char *name)
{
	return json_string_value(json_object_get(object, name));
}

static char *decode_base64(const char *spelt)
{
	AUTO_FREE char *text = expand(spelt);
	AUTO_FREE unsigned char *plain = text ? xcalloc(strlen(text) + 1, 1) : NULL;

	return text && EVP_DecodeBlock(plain, (unsigned char *)text, (int)strlen(text)) > 0
		       ? xstrdup((char *)plain)
		       : NULL;
}

/* Adds the words of each line that is neither a comment nor the setting of a proxy. */
static void split_settings(struct strv *words, const char *file, const char *separators)
{
	AUTO_STRV struct strv lines = { 0 };

	strv_split(&lines, file, "\n");
	STRV_EACH(line, &lines) {
		AUTO_FREE char *key = text_lower(xstrndup(line, strcspn(line, "=:")));

		if (*line != '#' && *line != ';' && !strstr(key, "proxy"))
			strv_split(words, line, separators);
	}
}

/* A key that has no scheme is for https, unless the file names that host as an http registry. */
static char *complete_url(const char *file, const char *url)
{
	AUTO_STRV struct strv words = { 0 };
	const char *scheme = "https";

	if (!text_after(url, "//"))
		return expand(url);
	AUTO_FREE char *plain = xasprintf("http://%.*s", (int)strcspn(url + 2, "/"), url + 2);
	split_settings(&words, file, " \t=\"'");
	STRV_EACH(word, &words)
		if (text_after(word, plain) && strchr("/", word[strlen(plain)]))
			scheme = "http";
	AUTO_FREE char *whole = xasprintf("%s:%s", scheme, url);
	return expand(whole);
}

static void set_member(json_t *groups, const char *group, const char *name, const char *value)
{
	AUTO_FREE char *bare = value_unquote(value);

	if (!json_object_get(groups, group))
		json_object_set_new_nocheck(groups, group, json_object());
	json_object_set_new_nocheck(json_object_get(groups, group), name,
				    json_string_nocheck(bare));
}

/* Lines are "//HOST/PATH/:NAME=VALUE". Older versions also took a bare NAME for the registry. */
void logins_read_npmrc(const struct login_source *source)
{
	AUTO_JSON json_t *groups = json_object();
	AUTO_STRV struct strv lines = { 0 };

	strv_split(&lines, source->text, "\n");
	for (size_t i = 0; i < lines.len; i++) {
		char *value = lines.items[i], *key = text_trim(strsep(&value, "="));
		char *colon = text_after(key, "//") ? strrchr(key, ':') : NULL;

		if (colon)
			*colon = '\0';
		if (value)
			set_member(groups, colon ? key : "", colon ? colon + 1 : key,
				   text_trim(value));
	}
	JSON_MEMBERS_EACH(place, group, groups) {
		const char *spelt = *place ? place : member(group, "registry");
		AUTO_FREE char *url =
			spelt && strlen(spelt) > 2 ? complete_url(source->text, spelt) : NULL;
		AUTO_FREE char *password = decode_base64(member(group, "_password"));
		char *authorization = with_scheme("Bearer", member(group, "_authToken"));

		if (!authorization)
			authorization = with_scheme("Basic", member(group, "_auth"));
		registry_logins_add(source, url,
				    authorization ? authorization
						  : basic(member(group, "username"), password));
	}
}

static char *yarn_authorization(const json_t *group)
{
	AUTO_FREE char *ident = expand(member(group, "npmAuthIdent"));
	char *token = with_scheme("Bearer", member(group, "npmAuthToken"));

	if (token || !ident)
		return token;
	if (strchr(ident, ':'))
		mem_replace(&ident, text_base64(ident, strlen(ident)));
	return xasprintf("Basic %s", ident);
}

/* The settings stand at the top, or two levels down, below a scope or a registry's URL. */
void logins_read_yarnrc(const struct login_source *source)
{
	AUTO_JSON json_t *groups = json_object();
	AUTO_FREE char *heading = xstrdup("");

	for (const char *at = source->text; *at; at += strspn(at, "\r\n")) {
		AUTO_FREE char *line = text_trim(xstrndup(at, strcspn(at, "\r\n")));
		char *value = strstr(line, ": ");
		bool is_top = *at != ' ';

		at += strcspn(at, "\r\n");
		if (strstr(line, " #"))
			*strstr(line, " #") = '\0';
		if (text_ends(line, ":")) {
			line[strlen(line) - 1] = '\0';
			mem_replace(&heading, value_unquote(line));
		} else if (value && *line != '#') {
			*value = '\0';
			set_member(groups, is_top ? "" : heading, line, text_trim(value + 1));
		}
	}
	JSON_MEMBERS_EACH(place, group, groups) {
		const char *spelt =
			strstr(place, "//") ? place : member(group, "npmRegistryServer");

		if (!spelt)
			spelt = member(json_object_get(groups, ""), "npmRegistryServer");
		AUTO_FREE char *url =
			spelt && strlen(spelt) > 2 ? complete_url(source->text, spelt) : NULL;
		struct registry_login *login =
			registry_logins_add(source, url, yarn_authorization(group));

		/* For a checkout that sets npmAlwaysAuth. */
		if (login && !*place) {
			login->variable = xstrdup("YARN_NPM_AUTH_TOKEN");
			login->value = xstrdup(STAND_IN);
		}
	}
}

static char *netrc_authorization(const char *text, const char *host)
{
	AUTO_STRV struct strv words = { 0 };
	const char *user = NULL, *password = NULL;
	bool inside = false;

	strv_split(&words, text, " \t\r\n");
	for (size_t i = 0; i + 1 < words.len; i++) {
		const char *word = words.items[i];

		if (text_among(word, "machine default"))
			inside = *word == 'm' && text_among(words.items[++i], host);
		else if (text_among(word, "login password") && ++i && inside)
			*(*word == 'l' ? &user : &password) = words.items[i];
	}
	return password ? url_basic_auth(user ? user : "", password) : NULL;
}

static char *variable_for(const char *before, const char *name, const char *after)
{
	char *variable = xasprintf("%s%s%s", before, name, after);

	for (char *c = variable; *c; c++)
		*c = isalnum((unsigned char)*c) ? (char)toupper((unsigned char)*c) : '_';
	return variable;
}

/* An index's files lie beside its "simple" pages. */
static struct registry_login *add_index(const struct login_source *source, const char *url,
					char *authorization)
{
	AUTO_FREE char *root = xstrndup(url, strlen(url) - text_ends(url, "/"));

	if (text_ends(root, "/simple") || text_ends(root, "/+simple"))
		*strrchr(root, '/') = '\0';
	return registry_logins_add(source, root, authorization);
}

/* A login stands in the index's URL, in .netrc, or for uv in variables named after the index. */
void logins_read_python(const struct login_source *source)
{
	AUTO_JSON json_t *document = toml_parse(source->text);
	AUTO_STRV struct strv words = { 0 };

	split_settings(&words, source->text, " \t\"',[]");
	STRV_EACH(word, &words) {
		const char *start = strstr(word, "http");
		AUTO_URL struct url url = { 0 };

		if (!start || !url_parse(&url, start))
			continue;
		char *authorization =
			url.password ? NULL : netrc_authorization(source->more, url.host);
		if (!authorization && url.user)
			authorization = url_basic_auth(url.user, url.password);
		struct registry_login *login = add_index(source, start, authorization);
		/* The variable is withheld for its password, so pass it in without that. */
		if (login && url.user && *source->name == '$') {
			login->variable = xstrdup(source->name + 1);
			login->value = url_redact(source->text);
		}
	}
	JSON_EACH(index, json_object_get(document, "index")) {
		AUTO_FREE char *user =
			variable_for("UV_INDEX_", json_text(index, "name"), "_USERNAME");
		AUTO_FREE char *password =
			variable_for("UV_INDEX_", json_text(index, "name"), "_PASSWORD");

		if (env_value(password))
			add_index(source, json_text(index, "url"),
				  url_basic_auth(env_value(user) ? env_value(user) : "",
						 env_value(password)));
	}
}

/* Cargo does not ask a registry that demands a token, unless it has one and a way to find it. */
void logins_read_cargo(const struct login_source *source)
{
	AUTO_JSON json_t *config = toml_parse(source->text), *secrets = toml_parse(source->more);

	JSON_MEMBERS_EACH(name, registry, json_object_get(config, "registries")) {
		AUTO_FREE char *variable = variable_for("CARGO_REGISTRIES_", name, "_TOKEN");
		const char *token = env_value(variable);
		const char *inside[][2] = { { "_TOKEN", STAND_IN },
					    { "_CREDENTIAL_PROVIDER", "cargo:token" } };

		if (!token)
			token = member(
				json_object_get(json_object_get(secrets, "registries"), name),
				"token");
		for (size_t i = 0; i < ARRAY_LEN(inside); i++) {
			struct registry_login *login = registry_logins_add(
				source, text_after(json_text(registry, "index"), "sparse+"),
				xstrdup(token ? token : member(registry, "token")));

			if (!login)
				break;
			login->variable = variable_for("CARGO_REGISTRIES_", name, inside[i][0]);
			login->value = xstrdup(inside[i][1]);
		}
	}
}

/* The content of the next such element from *at on, which the caller frees, or NULL. */
static char *next_element(const char **at, const char *name)
{
	AUTO_FREE char *open = xasprintf("<%s>", name), *close = xasprintf("</%s>", name);
	const char *start = strstr(*at, open), *end = start ? strstr(start, close) : NULL;

	if (!end)
		return NULL;
	*at = end;
	return text_trim(xstrndup(start + strlen(open), (size_t)(end - start) - strlen(open)));
}

static char *element(const char *xml, const char *name)
{
	AUTO_FREE char *text = next_element(&xml, name);

	return text ? text_fill(text, "&lt;", "<", "&gt;", ">", "&quot;", "\"", "&apos;", "'",
				"&amp;", "&", NULL)
		    : NULL;
}

/* A password in braces is encrypted, which is not supported. GitLab's header holds a token. */
static char *maven_authorization(const char *server)
{
	AUTO_FREE char *user = element(server, "username"), *password = element(server, "password");
	AUTO_FREE char *header = element(server, "name"), *value = element(server, "value");

	if (password)
		return *password == '{' ? NULL : basic(user, password);
	if (header && text_among(header, "Private-Token"))
		return with_scheme("Bearer", value);
	return header && text_among(header, "Authorization") ? expand(value) : NULL;
}

void logins_read_maven(const struct login_source *source)
{
	static const char *const places[] = { "mirror", "repository", "pluginRepository" };
	AUTO_FREE char *xml = xstrdup(source->text);
	AUTO_JSON json_t *servers = json_object();
	const char *at = xml;

	for (char *start = xml, *end;
	     (start = strstr(start, "<!--")) && (end = strstr(start, "-->"));)
		memset(start, ' ', (size_t)(end - start));
	for (char *server; (server = next_element(&at, "server")); mem_replace(&server, NULL)) {
		AUTO_FREE char *id = element(server, "id"),
			       *authorization = maven_authorization(server);

		if (id && authorization)
			json_object_set_new_nocheck(servers, id,
						    json_string_nocheck(authorization));
	}
	for (size_t i = 0; i < ARRAY_LEN(places); i++) {
		at = xml;
		for (char *place; (place = next_element(&at, places[i]));
		     mem_replace(&place, NULL)) {
			AUTO_FREE char *id = element(place, "id"), *spelt = element(place, "url");
			AUTO_FREE char *url = expand(spelt);

			registry_logins_add(source, url, xstrdup(id ? member(servers, id) : NULL));
		}
	}
}
