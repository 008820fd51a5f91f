#include "base/url.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"

#define LONG_TOKEN_LEN 32
#define SHORT_TOKEN_LEN 16

static int default_port(const char *scheme)
{
	static const struct {
		const char *schemes;
		int port;
	} ports[] = {
		{ "https wss", 443 },
		{ "http ws", 80 },
		{ "ssh git+ssh ssh+git", 22 },
		{ "git", 9418 },
	};

	for (size_t i = 0; i < ARRAY_LEN(ports); i++)
		if (text_among(scheme, ports[i].schemes))
			return ports[i].port;
	return 0;
}

static bool parse_host_port(struct url *url, char *text)
{
	char *rest = text + strcspn(text, ":");

	if (*text == '[') {
		rest = strchr(++text, ']');
		if (!rest || !memchr(text, ':', (size_t)(rest - text)))
			return false;
		*rest++ = '\0';
	}
	url->port = default_port(url->scheme);
	if (*rest == ':') {
		*rest++ = '\0';
		url->has_port = *rest != '\0';
		if (url->has_port && (url->port = (int)text_number(rest, 65535)) < 1)
			return false;
	} else if (*rest) {
		return false;
	}
	url->host = xstrdup(text);
	return *text != '\0';
}

bool url_parse(struct url *url, const char *text)
{
	size_t scheme_len = strcspn(text, ":/ ");
	const char *start = text_after(text + scheme_len, "://");

	*url = (struct url){ 0 };
	if (!scheme_len || !start)
		return false;
	size_t len = strcspn(start, "/?#");
	AUTO_FREE char *authority = xstrndup(start, len);
	char *at = strrchr(authority, '@');

	url->scheme = text_lower(xstrndup(text, scheme_len));
	url->path = xstrdup(start + len);
	if (at) {
		*at = '\0';
		char *colon = strchr(authority, ':');
		if (colon) {
			*colon = '\0';
			url->password = text_percent_decode(colon + 1);
		}
		url->user = text_percent_decode(authority);
	}
	return parse_host_port(url, at ? at + 1 : authority);
}

void url_release(struct url *url)
{
	free(url->scheme);
	free(url->user);
	free(url->password);
	free(url->host);
	free(url->path);
	*url = (struct url){ 0 };
}

char *url_authority(const char *host, int port)
{
	return strchr(host, ':') ? xasprintf("[%s]:%d", host, port)
				 : xasprintf("%s:%d", host, port);
}

char *url_trim_repo_path(char *path)
{
	while (text_ends(path, "/"))
		path[strlen(path) - 1] = '\0';
	if (text_ends(path, ".git"))
		path[strlen(path) - strlen(".git")] = '\0';
	return path;
}

char *url_basic_auth(const char *user, const char *password)
{
	AUTO_FREE char *pair = xasprintf("%s:%s", user, password ? password : "");
	AUTO_FREE char *encoded = text_base64(pair, strlen(pair));

	return xasprintf("Basic %s", encoded);
}

/* len includes the "@". A long user name with an early dot is taken for a person's, not a token. */
static bool is_token_like(const char *user, size_t len)
{
	return len > LONG_TOKEN_LEN || (len && strcspn(user, ".%@") >= SHORT_TOKEN_LEN);
}

char *url_redact(const char *text)
{
	struct buf out = { 0 };

	for (const char *mark; (mark = strstr(text, "://"));) {
		const char *start = mark + 3;
		size_t user_len = strcspn(start, "/?# \t\r\n\"<>");

		buf_add(&out, text, (size_t)(start - text));
		AUTO_FREE char *scheme =
			text_lower(xstrdup(out.data + (out.len > 8 ? out.len - 8 : 0)));
		bool http = text_ends(scheme, "http://") || text_ends(scheme, "https://");
		while (user_len && start[user_len - 1] != '@')
			user_len--;
		bool secret =
			memchr(start, ':', user_len) || (http && is_token_like(start, user_len));
		text = secret ? start + user_len : start;
	}
	buf_adds(&out, text);
	return buf_detach(&out);
}
