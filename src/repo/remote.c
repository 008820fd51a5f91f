#include "repo/remote.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"

/* The longest matching prefix wins. Returns NULL when none matches. */
static char *rewrite(const struct gitconfig *config, const char *url, const char *setting)
{
	char *result = NULL;
	size_t longest = 0;

	GITCONFIG_EACH(entry, config) {
		AUTO_FREE char *base = gitconfig_subsection(entry->key, "url", setting);
		size_t len = strlen(entry->value);

		if (base && len > longest && text_after(url, entry->value)) {
			longest = len;
			mem_replace(&result, xasprintf("%s%s", base, url + len));
		}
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

void remotes_from_config(struct remotes *remotes, const struct gitconfig *config)
{
	GITCONFIG_EACH(entry, config) {
		AUTO_FREE char *fetching = gitconfig_subsection(entry->key, "remote", "url");
		AUTO_FREE char *pushing = gitconfig_subsection(entry->key, "remote", "pushurl");

		if (pushing)
			take(remotes, pushing, remote_rewrite(config, entry->value), true);
		if (!fetching)
			continue;
		AUTO_FREE char *push_key = xasprintf("remote.%s.pushurl", fetching);
		bool has_push_url = gitconfig_get(config, push_key) != NULL;
		char *pushed = has_push_url ? NULL : rewrite(config, entry->value, "pushinsteadof");
		take(remotes, fetching, remote_rewrite(config, entry->value),
		     !has_push_url && !pushed);
		if (pushed)
			take(remotes, fetching, pushed, true);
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
