/* Pointing the sandbox's programs at the proxy. */

#include <string.h>

#include "base/os.h"
#include "base/path.h"
#include "base/text.h"
#include "monitor/ca_bundle.h"
#include "monitor/state.h"
#include "sandbox/sandbox.h"
#include "wire/control.h"

#define DIRECT_HOSTS "localhost,127.0.0.1,::1,0.0.0.0"
#define NODE_PROXY "NODE_USE_ENV_PROXY"
#define JVM_OPTIONS "JAVA_TOOL_OPTIONS"

/* Some tools prefer their own variables, and their configuration files, to the usual ones. */
#define PROXY_VARIABLES                                                                            \
	"http_proxy HTTP_PROXY https_proxy HTTPS_PROXY all_proxy ALL_PROXY "                       \
	"YARN_HTTP_PROXY YARN_HTTPS_PROXY npm_config_proxy npm_config_https_proxy "                \
	"CARGO_HTTP_PROXY"
#define DIRECT_VARIABLES "no_proxy NO_PROXY npm_config_noproxy"

/* Some tools read a variable in any case, so every spelling of the user's has to go. */
static void set_all(struct strv *env, const char *names, const char *value)
{
	AUTO_STRV struct strv list = { 0 };

	for (size_t i = env->len; i-- > 0;) {
		AUTO_FREE char *name = xstrndup(env->items[i], strcspn(env->items[i], "="));

		if (text_among(name, names))
			strv_remove(env, i);
	}
	strv_split(&list, names, " ");
	STRV_EACH(name, &list)
		env_set(env, name, value);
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

/* The JVM takes a property's last value, so the user's options can stay. */
static void set_jvm_options(const struct monitor *monitor, struct strv *env, int port)
{
	AUTO_BUF struct buf options = { 0 };

	if (env_get(env, JVM_OPTIONS))
		buf_addf(&options, "%s ", env_get(env, JVM_OPTIONS));
	buf_addf(&options,
		 "-Dhttp.proxyHost=127.0.0.1 -Dhttp.proxyPort=%d -Dhttps.proxyHost=127.0.0.1 "
		 "-Dhttps.proxyPort=%d -Dhttp.nonProxyHosts=localhost|127.0.0.1|[::1]",
		 port, port);
	/*
	 * Otherwise it dials ::ffff:127.0.0.1, which Seatbelt does not count as localhost, and
	 * makes its temporary directories where they cannot be removed.
	 */
	if (os_is_macos && env_get(env, "TMPDIR")) {
		AUTO_FREE char *temp = text_shell_word(env_get(env, "TMPDIR"));

		buf_addf(&options, " -Djava.net.preferIPv4Stack=true -Djava.io.tmpdir=%s", temp);
	}
	if (monitor->audience == AUDIENCE_ALL) {
		AUTO_FREE char *store = path_join(monitor->config.shared_dir, TRUST_JVM_STORE);
		AUTO_FREE char *word = text_shell_word(store);

		buf_addf(&options,
			 " -Djavax.net.ssl.trustStore=%s -Djavax.net.ssl.trustStoreType=JKS"
			 " -Djavax.net.ssl.trustStorePassword=" ROOTS_JKS_PASSWORD,
			 word);
	}
	env_set(env, JVM_OPTIONS, options.data);
}

/*
 * Node and the JVM announce their settings in every process, and behind a proxy axios eludes the
 * mocks of a test. The gateway serves them instead. A "*" within no_proxy turns axios away, but not
 * curl and git, while Go and Rust read NO_PROXY first. The gateway has no IPv6 addresses.
 */
static void prefer_gateway(const struct monitor *monitor, struct strv *env)
{
	const struct ruleset *allow = &monitor_policy(monitor)->allow;
	bool has_jvm_options = env_get(env, JVM_OPTIONS) || monitor->audience == AUDIENCE_ALL;
	AUTO_FREE char *changes = xasprintf("no_proxy=" DIRECT_HOSTS ",* %s %s",
					    env_get(env, NODE_PROXY) ? "" : NODE_PROXY,
					    has_jvm_options ? "" : JVM_OPTIONS);
	char address[INET6_ADDRSTRLEN];

	for (size_t i = 0; i < allow->len; i++) {
		address_format(&allow->rules[i].pattern.start, address);
		if (allow->rules[i].pattern.kind == PATTERN_ADDRESSES && strchr(address, ':'))
			return;
	}
	if (!monitor->config.project->options->for_macos)
		env_set(env, GATEWAY_VARIABLE, changes);
}

static void set_trust(const struct monitor *monitor, struct strv *env)
{
	AUTO_FREE char *bundle = path_join(monitor->config.shared_dir, TRUST_BUNDLE);

	if (monitor->audience == AUDIENCE_ALL)
		set_all(env, ROOTS_VARIABLES, bundle);
	else if (monitor->audience == AUDIENCE_GIT)
		env_set(env, "GIT_SSL_CAINFO", bundle);
}

/* The token marks git's connections, so that no others need to be decrypted. */
static void set_git(const struct monitor *monitor, int port, struct gitconfig *git)
{
	AUTO_FREE char *url =
		xasprintf("http://" CONTROL_USER ":%s@127.0.0.1:%d", monitor->token, port);

	gitconfig_add(git, "http.proxy", url);
	gitconfig_add(git, "http.proxyauthmethod", "basic");
	/* Otherwise git would have the user's helper store the token, which fails inside. */
	AUTO_FREE char *helper = xasprintf("credential.http://127.0.0.1:%d.helper", port);
	gitconfig_add(git, helper, "");
	/* These would win over http.proxy, and lead to a proxy that the sandbox cannot reach. */
	GITCONFIG_EACH(entry, &monitor->config.project->repo.config)
		if (text_ends(entry->key, ".proxy") && strcmp(entry->key, "http.proxy") != 0 &&
		    (text_after(entry->key, "http.") || text_after(entry->key, "remote.")))
			gitconfig_add(git, entry->key, url);
}

void monitor_environment(struct monitor *monitor, int port, struct strv *env, struct gitconfig *git)
{
	AUTO_FREE char *url = xasprintf("http://127.0.0.1:%d", port);
	AUTO_FREE char *control = xasprintf("%d:%s", port, monitor->token);

	drop_login(env, &monitor->upstream.for_tunnels);
	drop_login(env, &monitor->upstream.for_http);
	set_all(env, PROXY_VARIABLES, url);
	set_all(env, DIRECT_VARIABLES, DIRECT_HOSTS);
	prefer_gateway(monitor, env);
	env_set(env, NODE_PROXY, "1");
	env_set(env, CONTROL_VARIABLE, control);
	set_jvm_options(monitor, env, port);
	set_trust(monitor, env);
	set_git(monitor, port, git);
	placeholders_export(&monitor->placeholders, env);
	if (settings_is(&monitor_policy(monitor)->settings, KEY_LEND, "no"))
		return;

	AUTO_FREE char *self = os_own_executable();
	AUTO_FREE char *word = text_shell_word(self ? self : "projbox");
	AUTO_FREE char *command = xasprintf("%s --ssh %d %s", word, port, monitor->token);
	env_set(env, "GIT_SSH_COMMAND", command);
	env_set(env, "GIT_SSH_VARIANT", "ssh");
}
