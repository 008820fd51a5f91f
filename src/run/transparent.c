#include "run/transparent.h"

#include <string.h>

#include "base/net.h"
#include "base/text.h"
#include "monitor/explain/explain.h"
#include "report/events.h"
#include "sandbox/hosts_file.h"

#define MAX_LISTED 4096

static struct inside_listener servers[MAX_LISTED];

bool transparent_is_wanted(const struct settings *settings)
{
	return !settings_is(settings, KEY_TRANSPARENT, "no");
}

static int check_wanted(const struct settings *settings, struct error *err)
{
	if (transparent_is_wanted(settings))
		return 0;
	return error_set(err, "'transparent = no' is set (%s)",
			 settings_last(settings, KEY_TRANSPARENT)->source);
}

int transparent_check(const struct settings *settings, struct error *err)
{
	return check_wanted(settings, err) < 0 ? -1 : sandbox_check_gateway(err);
}

static int listen_at_gateway(void *context, uint32_t address, int port)
{
	return sandbox_gateway_listen(((struct transparent *)context)->ports->sandbox, address,
				      port);
}

static json_t *read_own_names(void)
{
	json_t *names = json_pack("{ss}", "localhost", "127.0.0.1");
	AUTO_BUF struct buf text = { 0 };
	AUTO_BUF struct buf local = { 0 };
	struct address address;

	file_read(&text, HOSTS_FILE, HOSTS_FILE_MAX, IGNORE_ERROR);
	hosts_file_keep_local(&local, buf_str(&text));
	for (char *rest = local.data, *line; (line = strsep(&rest, "\n"));) {
		AUTO_STRV struct strv words = { 0 };

		strv_split(&words, text_lower(strsep(&line, "#")), " \t\r");
		if (!words.len || !address_parse(&address, words.items[0]) ||
		    address_classify(&address, NULL) != ADDRESS_LOOPBACK)
			continue;
		for (size_t i = 1; i < words.len; i++)
			if (!json_object_get(names, words.items[i]))
				json_object_set_new(names, words.items[i],
						    json_string(words.items[0]));
	}
	return names;
}

/* Whether a client inside that dialled the target itself would stay on the sandbox's loopback. */
static bool is_own(void *context, const struct target *target, struct address *address)
{
	struct transparent *transparent = context;

	if (!sandbox_has_own_network())
		return false;
	if (target->is_address) {
		*address = target->address;
		return address_classify(address, NULL) == ADDRESS_LOOPBACK;
	}
	if (!transparent->own_names)
		transparent->own_names = read_own_names();
	const char *name = text_ends(target->host, ".localhost") ? "localhost" : target->host;
	return address_parse(address, json_text(transparent->own_names, name));
}

static bool is_served_inside(const struct ports *ports, int port)
{
	size_t left = sandbox_listeners(ports->sandbox, servers, MAX_LISTED);

	while (left && servers[left - 1].port != port)
		left--;
	return left && !ports_is_ours_inside(ports, port);
}

static int connect_inside(void *context, const struct address *address, int port)
{
	const struct ports *ports = ((struct transparent *)context)->ports;
	struct sockaddr_storage server;
	socklen_t len = address_to_socket(address, port, &server);

	/* Look for a server first, since a failed connect() would be logged as the agent's. */
	if (!is_served_inside(ports, port))
		return -1;
	int fd = sandbox_socket(ports->sandbox, server.ss_family);
	if (fd >= 0) {
		net_tune_for_loopback(fd);
		(void)connect(fd, (struct sockaddr *)&server, len);
	}
	if (fd >= 0 && !net_is_connected(fd))
		fd_close(&fd);
	return fd;
}

/* It reads the kernel's table, so the user's server sees no connection. */
static bool is_served_outside(void *context, const struct target *target)
{
	const struct ports *ports = ((struct transparent *)context)->ports;

	if (ports_is_ours_outside(ports, target->port))
		return false;
	for (size_t i = sandbox_host_listeners(servers, MAX_LISTED); i-- > 0;) {
		struct target server = { .port = servers[i].port };

		address_format(&servers[i].address, server.host);
		if (server.port == target->port &&
		    (target_same(&server, target) ||
		     (target_is_localhost(&server) && target_is_localhost(target))))
			return true;
	}
	return false;
}

struct inside_network transparent_inside(struct transparent *transparent)
{
	return (struct inside_network){
		listen_at_gateway,	    is_own,	connect_inside, is_served_outside,
		transparent->obstacle.text, transparent
	};
}

/* Rules about localhost mean the host's loopback, but a client may reach the sandbox's own. */
static void explain_own(json_t *answer, const struct transparent *transparent,
			const struct judge *judge, const struct address *address, int port)
{
	struct target dialled = { .port = port };

	address_format(address, dialled.host);
	if (strcmp(json_text(answer, "verdict"), "deny") != 0) {
		if (!target_is_localhost(&dialled) || !ports_is_local(judge, port))
			explain_add_note(answer,
					 "a client that ignores the proxy stays in the sandbox; "
					 "it gets out as localhost, with: projbox allow "
					 "localhost:%d",
					 port);
	} else if (transparent->ports && is_served_inside(transparent->ports, port)) {
		explain_set_verdict(answer, "allow", "a server inside the sandbox", "built-in", "");
		json_array_clear(json_object_get(answer, "notes"));
	} else {
		explain_add_note(answer,
				 "this is about a server outside; one that is started inside "
				 "needs no rule%s",
				 transparent->ports ? ", and none has this port now" : "");
	}
}

void transparent_explain(json_t *answer, struct transparent *transparent, const struct judge *judge)
{
	const char *obstacle = transparent->obstacle.text;
	struct address address;
	struct target target;

	/* A push is made from outside. */
	if (json_object_get(answer, "ref") || !event_target(&target, answer))
		return;
	/* Servers print this address, and a client that dials it reaches loopback. */
	if (!strcmp(target.host, "0.0.0.0"))
		target = target_localhost(0, target.port);
	if (is_own(transparent, &target, &address)) {
		explain_own(answer, transparent, judge, &address, target.port);
		return;
	}
	if (!*obstacle && target.is_address && !address_is_v4(&target.address))
		obstacle = "IPv6 addresses have no route inside";
	if (*obstacle && !strcmp(json_text(answer, "verdict"), "allow") &&
	    !target_is_localhost(&target))
		explain_add_note(answer,
				 "a client must use the proxy in $https_proxy "
				 "(HTTP or SOCKS5), since %s",
				 obstacle);
}

static void finish(struct transparent *transparent)
{
	struct ports *ports = transparent->ports;
	int syns = sandbox_gateway_await(ports->sandbox, &transparent->obstacle);

	if (syns >= 0)
		monitor_give_socket(ports->monitor, TRANSPARENT_SYNS, syns);
	else if (*transparent->obstacle.text)
		journal_note(ports->journal, "proxy", transparent->obstacle.text);
	monitor_give_socket(ports->monitor, TRANSPARENT_RESOLVER, transparent->resolver);
	fd_close(&transparent->resolver);
}

static bool allows_address(const struct ruleset *allow)
{
	for (size_t i = 0; i < allow->len; i++)
		if (allow->rules[i].pattern.kind == PATTERN_ADDRESSES &&
		    address_classify(&allow->rules[i].pattern.start, NULL) != ADDRESS_LOOPBACK)
			return true;
	return false;
}

static void on_query(uv_poll_t *poll, int status, int events)
{
	(void)status;
	(void)events;
	transparent_continue(poll->data);
}

void transparent_start(struct transparent *transparent, struct ports *ports)
{
	const struct judge *judge = ports->judge;
	AUTO_CLOSE int resets = sandbox_watch_resets(ports->sandbox);

	transparent->ports = ports;
	transparent->resolver = -1;
	monitor_give_socket(ports->monitor, TRANSPARENT_RESETS, resets);
	if (check_wanted(&judge->policy->settings, &transparent->obstacle) < 0 ||
	    (transparent->resolver = sandbox_resolver(ports->sandbox, &transparent->obstacle)) < 0)
		return;
	/* A client that dials an address does not wait for the resolver. */
	if (allows_address(&judge->policy->allow) ||
	    (judge->flag_rules && allows_address(&judge->flag_rules->allow)) ||
	    uv_poll_init(ports->loop, &transparent->queries, transparent->resolver) < 0) {
		sandbox_gateway_begin(ports->sandbox);
		finish(transparent);
		return;
	}
	transparent->queries.data = transparent;
	uv_poll_start(&transparent->queries, UV_READABLE, on_query);
}

static void on_news(uv_poll_t *poll, int status, int events)
{
	(void)status;
	(void)events;
	uv_poll_stop(poll);
	finish(poll->data);
}

void transparent_continue(struct transparent *transparent)
{
	if (!uv_is_active((uv_handle_t *)&transparent->queries))
		return;
	uv_poll_stop(&transparent->queries);
	int news = sandbox_gateway_begin(transparent->ports->sandbox);
	if (news < 0 || uv_poll_init(transparent->ports->loop, &transparent->poll, news) < 0) {
		finish(transparent);
		return;
	}
	transparent->poll.data = transparent;
	uv_poll_start(&transparent->poll, UV_READABLE, on_news);
}

/* On macOS nothing shows that a client ignored the proxy, but those for other ports usually do. */
char *transparent_advice(const struct transparent *transparent)
{
	const struct ports *ports = transparent->ports;
	const struct ruleset *allow = &ports->judge->policy->allow;

	if (sandbox_has_own_network() || monitor_saw_other_port(ports->monitor))
		return NULL;
	for (const struct host_rule *rule = allow->rules; rule < allow->rules + allow->len;
	     rule++) {
		const struct pattern *pattern = &rule->pattern;

		if (rule->layer != LAYER_PRESET && pattern->name &&
		    strcmp(pattern->name, "localhost") != 0 && pattern->port > 0 &&
		    pattern->port != 80 && pattern->port != 443)
			return xasprintf(
				"nothing used '%s'; if a client failed there, give it the proxy in "
				"$https_proxy (HTTP or SOCKS5), since %s",
				rule->text, transparent->obstacle.text);
	}
	return NULL;
}
