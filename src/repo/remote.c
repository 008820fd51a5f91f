#include "repo/remote.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"

static const struct gitconfig_entry *first_with_key(const struct gitconfig *config, const char *key)
{
	GITCONFIG_EACH(entry, config)
		if (!strcmp(entry->key, key))
			return entry;
	return NULL;
}

/* The longest matching prefix wins, and then the base that came first. NULL if none matches. */
static char *rewrite(const struct gitconfig *config, const char *url, const char *setting)
{
	const struct gitconfig_entry *winner = NULL;
	char *result = NULL;
	size_t longest = 0;

	GITCONFIG_EACH(entry, config) {
		AUTO_FREE char *base = gitconfig_subsection(entry->key, "url", setting);
		size_t len = strlen(entry->value);

		if (!base || len < longest || !text_after(url, entry->value))
			continue;
		const struct gitconfig_entry *first = first_with_key(config, entry->key);
		if (winner && len == longest && first >= winner)
			continue;
		winner = first;
		longest = len;
		mem_replace(&result, xasprintf("%s%s", base, url + len));
	}
	return result;
}

char *remote_rewrite(const struct gitconfig *config, const char *url)
{
	char *rewritten = rewrite(config, url, "insteadof");

	return rewritten ? rewritten : xstrdup(url);
}

static void take(struct remotes *remotes, const char *name, char *url, bool pushes)
{
	*ARRAY_PUSH(remotes->items, remotes->len) = (struct remote){ xstrdup(name), url, pushes };
}

/* An empty value drops those before it. */
static void list_values(struct strv *values, const struct gitconfig *urls, const char *name,
			const char *setting)
{
	AUTO_FREE char *key = xasprintf("remote.%s.%s", name, setting);

	GITCONFIG_EACH(entry, urls) {
		if (strcmp(entry->key, key) != 0)
			continue;
		if (*entry->value)
			strv_add(values, entry->value);
		else
			strv_release(values);
	}
}

static void add_remote(struct remotes *remotes, const char *name, const struct strv *urls,
		       const struct strv *push_urls, const struct gitconfig *config)
{
	AUTO_STRV struct strv pushes = { 0 };

	STRV_EACH(url, push_urls)
		strv_take(&pushes, remote_rewrite(config, url));
	STRV_EACH(url, urls) {
		char *pushed = push_urls->len ? NULL : rewrite(config, url, "pushinsteadof");

		if (pushed)
			strv_take(&pushes, pushed);
	}
	/* git fetches from the first alone, and pushes to all of them if it has nowhere else. */
	for (size_t i = 0; i < urls->len && (!i || !pushes.len); i++)
		take(remotes, name, remote_rewrite(config, urls->items[i]), !pushes.len);
	STRV_EACH(url, &pushes)
		take(remotes, name, xstrdup(url), true);
}

char *remote_name_of(const char *key)
{
	char *name = gitconfig_subsection(key, "remote", "url");

	return name ? name : gitconfig_subsection(key, "remote", "pushurl");
}

void remotes_resolve(struct remotes *remotes, const struct gitconfig *urls,
		     const struct gitconfig *config)
{
	AUTO_STRV struct strv seen = { 0 };

	GITCONFIG_EACH(entry, urls) {
		AUTO_FREE char *name = remote_name_of(entry->key);
		AUTO_STRV struct strv fetching = { 0 }, pushing = { 0 };

		if (!name || !strv_add_new(&seen, name))
			continue;
		list_values(&fetching, urls, name, "url");
		list_values(&pushing, urls, name, "pushurl");
		add_remote(remotes, name, &fetching, &pushing, config);
	}
}

void remotes_release(struct remotes *remotes)
{
	for (size_t i = 0; i < remotes->len; i++) {
		free(remotes->items[i].name);
		free(remotes->items[i].url);
	}
	free(remotes->items);
	*remotes = (struct remotes){ 0 };
}

char *remote_join(const char *base, const char *url)
{
	size_t len = strlen(base) - text_ends(base, "/");

	if (!text_after(url, "./") && !text_after(url, "../"))
		return xstrdup(url);
	for (;; url = strchr(url, '/') + 1) {
		if (text_after(url, "./"))
			continue;
		if (!text_after(url, "../"))
			break;
		while (len && !strchr("/:", base[len - 1]))
			len--;
		if (len && base[len - 1] == '/')
			len--;
	}
	return xasprintf("%.*s%s%s", (int)len, base, len && base[len - 1] == ':' ? "" : "/", url);
}

static bool parse_scp_form(struct url *url, const char *text)
{
	const char *bracket = text + strcspn(text, "[:");
	const char *colon = *bracket == '[' ? strstr(bracket, "]:") : bracket;

	if (colon && *colon == ']')
		colon++;
	if (!colon || *colon != ':' || colon[1] == ':' || memchr(text, '/', (size_t)(colon - text)))
		return false;
	/* Brackets round the whole, with at most one colon inside, give a port: [host:2222]:path */
	const char *inner = text + strcspn(text, ":") + 1;
	bool wrapped = *text == '[' && (inner > colon || strchr(inner, ':') == colon);
	AUTO_FREE char *as_url =
		xasprintf("ssh://%.*s", (int)(colon - text) - 2 * wrapped, text + wrapped);
	if (!url_parse(url, as_url))
		return false;
	mem_replace(&url->path, xstrdup(colon + 1));
	return true;
}

bool remote_parse(struct url *url, const char *text)
{
	*url = (struct url){ 0 };
	if (!strstr(text, "://"))
		return parse_scp_form(url, text);
	if (!url_parse(url, text) || !text_among(url->scheme, "https http git ssh git+ssh ssh+git"))
		return false;
	if (strstr(url->scheme, "ssh")) {
		mem_replace(&url->scheme, xstrdup("ssh"));
		mem_replace(&url->path,
			    text_percent_decode(url->path + !!text_after(url->path, "/~")));
	}
	return true;
}
