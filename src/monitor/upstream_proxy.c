#include "monitor/upstream_proxy.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "base/url.h"
#include "verdict/ruleset.h"

#define HEAD_MAX (64 * KIB)
#define SOCKS_PORT 1080

/* RFC 1928 and 1929. */
enum { SOCKS_VERSION = 5, NO_LOGIN = 0, LOGIN = 2, IPV4 = 1, NAME = 3, IPV6 = 4 };

/* The first of the variables that is set, or NULL. */
static const char *first_set(const char *const *names)
{
	while (*names && !env_value(*names))
		names++;
	return *names;
}

/* The messages never quote the value, which may hold a password. */
static int read_parent(struct upstream_proxy *parent, const char *lower, const char *upper,
		       struct error *err)
{
	const char *name =
		first_set((const char *[]){ lower, upper, "all_proxy", "ALL_PROXY", NULL });
	AUTO_URL struct url url = { 0 };

	if (!name)
		return 0;
	const char *value = env_value(name);
	AUTO_FREE char *text = xasprintf("%s%s", strstr(value, "://") ? "" : "http://", value);

	bool is_url = url_parse(&url, text) && !strchr(url.path, '@');

	if (is_url && !text_among(url.scheme, "http socks socks5 socks5h")) {
		error_set(err, "$%s names a %s:// proxy, to which projbox cannot chain", name,
			  url.scheme);
		return error_hint(err, "name an http:// or socks5:// one, or unset $%s", name);
	}
	parent->is_socks = is_url && strcmp(url.scheme, "http") != 0;
	if (parent->is_socks && !url.has_port)
		url.port = SOCKS_PORT;
	if (!is_url || target_from_url(&parent->target, &url, err) < 0) {
		error_set(err, "$%s is not the URL of a proxy", name);
		return error_hint(err, "write it as http://USER:PASSWORD@HOST:PORT, with any / ? # "
				       "in the password percent-encoded");
	}
	if (url.user) {
		const char *login = strstr(text, "://") + 3;

		parent->authorization = url_basic_auth(url.user, url.password);
		parent->written_login = xstrndup(login, (size_t)(strrchr(login, '@') + 1 - login));
		snprintf(parent->user, sizeof(parent->user), "%s", url.user);
		snprintf(parent->password, sizeof(parent->password), "%s",
			 url.password ? url.password : "");
	}
	return 0;
}

int upstream_proxies_read(struct upstream_proxies *parents, struct error *err)
{
	const char *exempting = first_set((const char *[]){ "no_proxy", "NO_PROXY", NULL });

	*parents = (struct upstream_proxies){ 0 };
	if (exempting)
		strv_split(&parents->exempt, env_value(exempting), ", ");
	if (read_parent(&parents->for_tunnels, "https_proxy", "HTTPS_PROXY", err) < 0)
		return -1;
	return read_parent(&parents->for_http, "http_proxy", "HTTP_PROXY", err);
}

/* As in curl, a name covers itself and its subdomains, also after "." or "*.". */
static bool exempts(const char *entry, const struct target *target)
{
	const char *pattern = entry + (*entry == '.'), *name = text_after(pattern, "*.");

	if (name && *name != '*' && !target->is_address)
		pattern = name;
	return ruleset_pattern_matches(pattern, REACH_DENY, target);
}

const struct upstream_proxy *upstream_proxies_choose(const struct upstream_proxies *parents,
						     const struct target *target, bool plain_http)
{
	const struct upstream_proxy *parent =
		plain_http ? &parents->for_http : &parents->for_tunnels;

	/* To the other proxy, loopback would mean its own machine. */
	if (!parent->target.port || target_is_localhost(target) ||
	    (target->is_address && address_classify(&target->address, NULL) == ADDRESS_LOOPBACK))
		return NULL;
	STRV_EACH(entry, &parents->exempt)
		if (exempts(entry, target))
			return NULL;
	return parent;
}

/* Only the status is read: error pages may quote the request's password. */
static int ask_http(const struct upstream_proxy *parent, const struct target *target,
		    const struct buf *head, struct buf *request, struct error *err)
{
	if (!head->len) {
		AUTO_FREE char *authority = url_authority(target->host, target->port);

		buf_addf(request, "CONNECT %s HTTP/1.1\r\nHost: %s\r\n", authority, authority);
		if (parent->authorization)
			buf_addf(request, "Proxy-Authorization: %s\r\n", parent->authorization);
		buf_adds(request, "\r\n");
	}
	if (head->len < 4 || memcmp(head->data + head->len - 4, "\r\n\r\n", 4) != 0)
		return head->len < HEAD_MAX
			       ? 0
			       : error_set(err, "your proxy's answer is malformed: it is too long");

	const char *rest = text_after(head->data, "HTTP/1.");
	AUTO_FREE char *digits = xstrndup(rest && *rest && rest[1] == ' ' ? rest + 2 : "", 3);
	long long status = text_number(digits, 999);
	if (status < 100)
		return error_set(err, "your proxy's answer is malformed: it has no status");
	if (status / 100 != 2)
		return error_set(err, "your proxy refused the connection with status %lld%s",
				 status,
				 status == 407 ? ": check the password in https_proxy" : "");
	return 1;
}

static void add_socks_connect(struct buf *request, const struct target *target)
{
	uint8_t address[16];

	buf_add(request, (uint8_t[]){ SOCKS_VERSION, 1, 0 }, 3);
	if (target->is_address) {
		bool is_v4 = inet_pton(AF_INET6, target->host, address) != 1 &&
			     inet_pton(AF_INET, target->host, address) == 1;

		buf_addc(request, is_v4 ? IPV4 : IPV6);
		buf_add(request, address, is_v4 ? 4 : 16);
	} else {
		buf_addf(request, "%c%c%s", NAME, (int)strlen(target->host), target->host);
	}
	buf_add(request, &(uint16_t){ htons((uint16_t)target->port) }, 2);
}

/* The answers are two bytes for the method, two for any login, and then the reply. */
static int ask_socks(const struct upstream_proxy *parent, const struct target *target,
		     const struct buf *heard, struct buf *request, struct error *err)
{
	const uint8_t *bytes = (const uint8_t *)heard->data, methods = *parent->user ? 2 : 1;

	if (!heard->len)
		buf_add(request, (uint8_t[]){ SOCKS_VERSION, methods, NO_LOGIN, LOGIN },
			2 + methods);
	if (heard->len < 2)
		return 0;
	if (bytes[0] != SOCKS_VERSION)
		return error_set(err, "your proxy's answer is malformed: it is not SOCKS5");
	size_t reply = bytes[1] == LOGIN && *parent->user ? 4 : 2;
	if (heard->len == 2 && reply == 4)
		buf_addf(request, "\1%c%s%c%s", (int)strlen(parent->user), parent->user,
			 (int)strlen(parent->password), parent->password);
	if (heard->len >= reply && bytes[reply - 1])
		return error_set(err, "your SOCKS proxy refused the login: check the password");
	if (heard->len == reply)
		add_socks_connect(request, target);
	if (heard->len > reply + 1 && bytes[reply + 1])
		return error_set(err, "your SOCKS proxy refused the connection with code %d",
				 bytes[reply + 1]);
	if (heard->len <= reply + 4)
		return 0;
	size_t address_len = bytes[reply + 3] == IPV6 ? 16 : 4;
	if (bytes[reply + 3] == NAME)
		address_len = 1 + bytes[reply + 4];
	return heard->len == reply + 4 + address_len + 2;
}

int upstream_proxy_ask(const struct upstream_proxy *parent, const struct target *target,
		       const struct buf *heard, struct buf *request, struct error *err)
{
	return (parent->is_socks ? ask_socks : ask_http)(parent, target, heard, request, err);
}
