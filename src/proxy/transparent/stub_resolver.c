/* Answers every name without looking it up. The verdict comes when the client connects. */

#include <errno.h>
#include <string.h>

#include "base/text.h"
#include "proxy/conn.h"
#include "wire/dns.h"

#define QUERIES_PER_TURN 64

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
			link_send(&proxy->link,
				  &(struct message){ .type = REQUEST_MISS, TEXTS(query->name) });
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
