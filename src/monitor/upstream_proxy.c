#include "monitor/upstream_proxy.h"

#include <string.h>

#include "base/text.h"
#include "base/url.h"
#include "verdict/ruleset.h"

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

	if (!url_parse(&url, text) || strchr(url.path, '@') ||
	    (!strcmp(url.scheme, "http") && target_from_url(&parent->target, &url, err) < 0)) {
		error_set(err, "$%s is not the URL of a proxy", name);
		return error_hint(err, "write it as http://USER:PASSWORD@HOST:PORT, with any / ? # "
				       "in the password percent-encoded");
	}
	if (strcmp(url.scheme, "http") != 0) {
		error_set(err,
			  "$%s names a %s:// proxy, but projbox can chain only to http:// ones",
			  name, url.scheme);
		return error_hint(err,
				  "set https_proxy and http_proxy to an http:// proxy, or "
				  "unset $%s to connect directly",
				  name);
	}
	if (url.user) {
		const char *login = strstr(text, "://") + 3;

		parent->authorization = url_basic_auth(url.user, url.password);
		parent->written_login = xstrndup(login, (size_t)(strrchr(login, '@') + 1 - login));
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
