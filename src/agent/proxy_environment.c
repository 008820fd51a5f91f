/* Pointing the sandbox's programs at the proxy. */

#include <string.h>
#include <strings.h>

#include "base/os.h"
#include "base/path.h"
#include "base/text.h"
#include "monitor/ca_bundle.h"
#include "monitor/ssh.h"
#include "proxy/control.h"
#include "proxy/inspect/intercept.h"

#define DIRECT_HOSTS "localhost,127.0.0.1,::1,0.0.0.0"
#define JVM_OPTIONS "JAVA_TOOL_OPTIONS"

/* Tools that have variables of their own prefer those, and their configuration files, to the usual.
 */
static const char *const proxy_variables[] = {
	"http_proxy",	    "HTTP_PROXY",
	"https_proxy",	    "HTTPS_PROXY",
	"all_proxy",	    "ALL_PROXY",
	"YARN_HTTP_PROXY",  "YARN_HTTPS_PROXY",
	"npm_config_proxy", "npm_config_https_proxy",
	"CARGO_HTTP_PROXY",
};
static const char *const direct_variables[] = { "no_proxy", "NO_PROXY", "npm_config_noproxy" };

/* OpenSSL's also serves Python, Go, Ruby, uv and rustls. */
static const char *const bundle_variables[] = {
	"SSL_CERT_FILE",     "CURL_CA_BUNDLE",	   "GIT_SSL_CAINFO",	"NODE_EXTRA_CA_CERTS",
	"npm_config_cafile", "REQUESTS_CA_BUNDLE", "PIP_CERT",		"CARGO_HTTP_CAINFO",
	"AWS_CA_BUNDLE",     "DENO_CERT",	   "NIX_SSL_CERT_FILE",
};

/* Some tools read a variable in any case, so every spelling of the user's has to go. */
static void set_all(struct strv *env, const char *const *names, size_t count, const char *value)
{
	for (size_t n = 0; n < count; n++) {
		size_t len = strlen(names[n]);

		for (size_t i = env->len; i-- > 0;)
			if (!strncasecmp(env->items[i], names[n], len) && env->items[i][len] == '=')
				strv_remove(env, i);
	}
	for (size_t n = 0; n < count; n++)
		env_set(env, names[n], value);
}

/* The user's proxy may be repeated in variables that only some other tool reads. */
static void drop_login(struct strv *env, const struct upstream_proxy *parent)
{
	if (!parent->written_login || !strchr(parent->written_login, ':'))
		return;
	for (size_t i = env->len; i-- > 0;)
		if (strstr(env->items[i], parent->written_login))
			strv_remove(env, i);
}

/* The JVM takes the last value of a property, so the user's options can stay, but for a password.
 */
static void set_jvm_options(const struct proxy *proxy, struct strv *env, int port)
{
	const char *rest = env_get(env, JVM_OPTIONS);
	AUTO_BUF struct buf options = { 0 };

	while (rest && *rest) {
		size_t len = strcspn(rest, " ");
		AUTO_FREE char *word = xstrndup(rest, len);

		if (!strstr(word, ".proxyPassword="))
			buf_addf(&options, "%s ", word);
		rest += len + (rest[len] == ' ');
	}
	buf_addf(&options,
		 "-Dhttp.proxyHost=127.0.0.1 -Dhttp.proxyPort=%d -Dhttps.proxyHost=127.0.0.1 "
		 "-Dhttps.proxyPort=%d -Dhttp.nonProxyHosts=localhost|127.0.0.1|[::1]",
		 port, port);
	/* Otherwise it dials ::ffff:127.0.0.1, which Seatbelt does not count as localhost. */
	if (os_is_macos)
		buf_adds(&options, " -Djava.net.preferIPv4Stack=true");
	if (proxy->audience == AUDIENCE_ALL) {
		AUTO_FREE char *store = path_join(proxy->config.shared_dir, INTERCEPT_JVM_STORE);
		AUTO_FREE char *word = text_shell_word(store);

		buf_addf(&options,
			 " -Djavax.net.ssl.trustStore=%s -Djavax.net.ssl.trustStoreType=JKS"
			 " -Djavax.net.ssl.trustStorePassword=" ROOTS_JKS_PASSWORD,
			 word);
	}
	env_set(env, JVM_OPTIONS, options.data);
}

static void set_trust(const struct proxy *proxy, struct strv *env)
{
	AUTO_FREE char *bundle = path_join(proxy->config.shared_dir, INTERCEPT_BUNDLE);

	if (proxy->audience == AUDIENCE_ALL)
		set_all(env, bundle_variables, ARRAY_LEN(bundle_variables), bundle);
	else if (proxy->audience == AUDIENCE_GIT)
		env_set(env, "GIT_SSL_CAINFO", bundle);
}

/* The token tells git's connections from the others, which are then left unopened. */
static void set_git(const struct proxy *proxy, int port, struct gitconfig *git)
{
	AUTO_FREE char *url =
		xasprintf("http://" CONTROL_USER ":%s@127.0.0.1:%d", proxy->token, port);

	gitconfig_add(git, "http.proxy", url);
	gitconfig_add(git, "http.proxyauthmethod", "basic");
	/* Or git would have the user's helper store the token, and `store` fails loudly here. */
	AUTO_FREE char *helper = xasprintf("credential.http://127.0.0.1:%d.helper", port);
	gitconfig_add(git, helper, "");
	/* These would win over http.proxy, and lead to a proxy that the sandbox cannot reach. */
	GITCONFIG_EACH(entry, &proxy->config.project->repo.config)
		if (text_ends(entry->key, ".proxy") && strcmp(entry->key, "http.proxy") != 0 &&
		    (text_after(entry->key, "http.") || text_after(entry->key, "remote.")))
			gitconfig_add(git, entry->key, url);
}

void proxy_environment(struct proxy *proxy, int port, struct strv *env, struct gitconfig *git)
{
	AUTO_FREE char *url = xasprintf("http://127.0.0.1:%d", port);
	AUTO_FREE char *control = xasprintf("%d:%s", port, proxy->token);

	drop_login(env, &proxy->parents.for_tunnels);
	drop_login(env, &proxy->parents.for_http);
	set_all(env, proxy_variables, ARRAY_LEN(proxy_variables), url);
	set_all(env, direct_variables, ARRAY_LEN(direct_variables), DIRECT_HOSTS);
	env_set(env, "NODE_USE_ENV_PROXY", "1");
	env_set(env, CONTROL_VARIABLE, control);
	set_jvm_options(proxy, env, port);
	set_trust(proxy, env);
	set_git(proxy, port, git);
	placeholders_export(&proxy->placeholders, env);
	sshrelay_environment(proxy->sshrelay, port, proxy->token, env);
}
