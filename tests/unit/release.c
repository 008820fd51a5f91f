#include "release.h"

#include <openssl/ssl.h>
#include <stdlib.h>

#include "monitor/state.h"
#include "proxy/conn.h"

static void inspector_release_placeholders(struct inspector *inspector)
{
	for (size_t i = 0; i < inspector->swap_count; i++) {
		free(inspector->swaps[i].variable);
		free(inspector->swaps[i].pattern);
		free(inspector->swaps[i].real);
		free(inspector->swaps[i].text);
		ruleset_release(&inspector->swaps[i].host);
	}
	free(inspector->swaps);
}

static void identities_release(struct inspector *inspector)
{
	while (inspector->identities) {
		struct identity *identity = inspector->identities;

		inspector->identities = identity->next;
		url_release(&identity->href);
		free(identity->remote);
		free(identity->authorization);
		free(identity->problem);
		free(identity->rejected);
		free(identity->moved_to);
		free(identity);
	}
}

static void secret_index_release(struct secret_index *needles)
{
	for (size_t i = 0; i < needles->secret_count; i++) {
		free(needles->secrets[i].name);
		free(needles->secrets[i].value);
		free(needles->secrets[i].kind);
	}
	for (size_t i = 0; i < needles->len; i++)
		free(needles->items[i].text);
	free(needles->secrets);
	free(needles->items);
	free(needles->buckets);
	*needles = (struct secret_index){ 0 };
}

static void secrets_release(struct secrets *secrets)
{
	for (size_t i = 0; i < secrets->len; i++) {
		free(secrets->items[i].name);
		free(secrets->items[i].value);
		free(secrets->items[i].kind);
		free(secrets->items[i].file);
	}
	free(secrets->items);
	strv_release(&secrets->omissions);
}

static void placeholders_release(struct placeholders *list)
{
	for (size_t i = 0; i < list->len; i++) {
		free(list->items[i].host);
		free(list->items[i].variable);
		free(list->items[i].real);
		free(list->items[i].text);
		free(list->items[i].source);
	}
	free(list->items);
}

void upstream_proxies_release(struct upstream_proxies *parents)
{
	free(parents->for_tunnels.authorization);
	free(parents->for_tunnels.written_login);
	free(parents->for_http.authorization);
	free(parents->for_http.written_login);
	strv_release(&parents->exempt);
}

void inspector_release(struct inspector *inspector)
{
	inspector_release_placeholders(inspector);
	identities_release(inspector);
	json_decref(inspector->lfs_tokens);
	secret_index_release(&inspector->scanner.needles);
	ruleset_release(&inspector->scanner.agent_hosts);
	buf_release(&inspector->scanner.plain);
	rules_release(&inspector->rules);
}

void monitor_release(struct monitor *monitor)
{
	for (size_t i = 0; i < monitor->resolver.count; i++)
		watch_close(&monitor->resolver.entries[i].watch);
	poller_free(monitor->poller);
	secrets_release(&monitor->secrets);
	placeholders_release(&monitor->placeholders);
	upstream_proxies_release(&monitor->upstream);
	free(monitor->opener);
	json_decref(monitor->grants);
	free(monitor->listeners);
	free(monitor->flows);
	free(monitor->failure);
	uv_close((uv_handle_t *)&monitor->before_wait, NULL);
	uv_close((uv_handle_t *)&monitor->ping, NULL);
	uv_close((uv_handle_t *)&monitor->review_poll, NULL);
	uv_run(monitor->config.loop, UV_RUN_DEFAULT);
}

void proxy_release(struct proxy *proxy)
{
	for (size_t i = 0; i < TRANSPARENT_SOCKETS; i++)
		watch_close(&proxy->transparent.sockets[i]);
	free(proxy->transparent.stand_ins.items);
	link_close(&proxy->link);
	inspector_release(&proxy->inspector);
	rules_release(&proxy->next_rules);
	SSL_CTX_free(proxy->server_context);
	splice_drop(&proxy->pipes, &proxy->pipes.spare);
	poller_free(proxy->poller);
	free(proxy->conns);
	free(proxy->token);
	uv_close((uv_handle_t *)&proxy->timer, NULL);
	uv_close((uv_handle_t *)&proxy->before_wait, NULL);
	uv_run(proxy->loop, UV_RUN_DEFAULT);
	memset(proxy, 0, sizeof(*proxy));
}
