/* Answers every name without looking it up. The verdict comes when the client connects. */

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "proxy/conn.h"
#include "wire/dns.h"

#define QUERIES_PER_TURN 64
/* No host of 28/8 is on the internet, yet SSRF filters, which refuse private ranges, pass it. */
#define NETWORK 0x1c710000U
#define HOST_BITS 0xffffU

struct stand_in {
	char name[HOST_MAX + 1];
	uint32_t address;
	uint64_t used_ms;
};

/* A slot's successive names get different addresses, so a stale one leads nowhere. */
uint32_t stand_ins_assign(struct stand_ins *table, const char *name, uint64_t now_ms)
{
	struct stand_in *slot = table->items;

	for (size_t i = 0; i < table->len; i++) {
		struct stand_in *item = &table->items[i];

		if (!strcmp(item->name, name)) {
			item->used_ms = now_ms;
			return item->address;
		}
		if (item->used_ms < slot->used_ms)
			slot = item;
	}
	if (table->len < STAND_INS_MAX) {
		slot = ARRAY_PUSH(table->items, table->len);
		*slot = (struct stand_in){ .address = (uint32_t)table->len };
	} else if (now_ms - slot->used_ms > STAND_IN_TTL_S * UINT64_C(1000)) {
		slot->address += STAND_INS_MAX;
	} else {
		return 0;
	}
	snprintf(slot->name, sizeof(slot->name), "%s", name);
	slot->used_ms = now_ms;
	return slot->address = NETWORK | (slot->address & HOST_BITS);
}

bool stand_ins_cover(uint32_t address)
{
	return (address & ~HOST_BITS) == NETWORK;
}

const char *stand_ins_name(struct stand_ins *table, uint32_t address, uint64_t now_ms)
{
	size_t slot = (address - 1) % STAND_INS_MAX;

	if (slot >= table->len || table->items[slot].address != address)
		return NULL;
	table->items[slot].used_ms = now_ms;
	return table->items[slot].name;
}

static void note_once(struct proxy *proxy, bool *told, const char *name, const char *problem)
{
	AUTO_FREE char *message =
		*told ? NULL : xasprintf("%s was not resolved: %s", name, problem);

	if (message)
		proxy_note(proxy, message);
	*told = true;
}

/* Returns the address to answer with, or 0. It may change the query's status. */
static uint32_t resolve(struct proxy *proxy, struct dns_query *query)
{
	struct transparent_proxy *state = &proxy->transparent;

	if (query->type == DNS_TYPE_SRV)
		note_once(proxy, &state->told_srv, query->name,
			  "there are no SRV records inside; give the client its servers' names");
	if (query->type != DNS_TYPE_A)
		return 0;
	if (!strcmp(query->name, "localhost") || text_ends(query->name, ".localhost"))
		return INADDR_LOOPBACK;

	uint32_t address = 0;
	if (!state->sockets[TRANSPARENT_SYNS]) {
		if (!state->told_no_gateway)
			link_send(&proxy->link, MESSAGE(REQUEST_MISS, TEXTS(query->name)));
		state->told_no_gateway = true;
	} else if (!(address = stand_ins_assign(&state->stand_ins, query->name,
						uv_now(proxy->loop)))) {
		note_once(proxy, &state->told_full, query->name,
			  "4096 names are in use, which is the limit");
	}
	query->status = address ? DNS_OK : DNS_REFUSED;
	return address;
}

void stub_resolver_serve(void *context)
{
	struct proxy *proxy = context;
	struct watch *watch = proxy->transparent.sockets[TRANSPARENT_RESOLVER];

	for (int count = 0; count < QUERIES_PER_TURN; count++) {
		AUTO_BUF struct buf reply = { 0 };
		struct sockaddr_in client;
		socklen_t client_len = sizeof(client);
		struct dns_query query;
		uint8_t packet[512];
		ssize_t len = recvfrom(watch->fd, packet, sizeof(packet), 0,
				       (struct sockaddr *)&client, &client_len);

		if (len < 0 && errno == EAGAIN)
			return;
		if (len < 0 || !dns_parse_query(&query, packet, (size_t)len))
			continue;
		uint32_t address = query.status == DNS_OK ? resolve(proxy, &query) : 0;
		dns_format_reply(&reply, &query, packet, address, STAND_IN_TTL_S);
		sendto(watch->fd, reply.data, reply.len, 0, (struct sockaddr *)&client, client_len);
	}
	watch_yield(watch);
}
