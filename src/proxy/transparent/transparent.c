/* What the raw sockets show: SYNs at the gateway, and connections that found no server inside. */

#include <arpa/inet.h>
#include <string.h>

#include "proxy/conn.h"

#define SEGMENTS_PER_TURN 64

/* Returns false when the socket is empty. A segment that cannot be read has a len of 0. */
static bool receive(struct watch *watch, struct tcp_segment *segment)
{
	ssize_t len = recv(watch->fd, segment->bytes, sizeof(segment->bytes), 0);

	segment->len = len < 0 ? 0 : (size_t)len;
	if (segment->len && !tcp_segment_parse(segment))
		segment->len = 0;
	return len >= 0;
}

static bool is_for(const struct gateway_port *entry, const struct tcp_segment *syn)
{
	return entry->port == syn->destination_port && entry->address == syn->destination;
}

/* The entry for a SYN, or else the one that has gone unused for longest. */
static struct gateway_port *find_port(struct transparent_proxy *state,
				      const struct tcp_segment *syn)
{
	struct gateway_port *found = state->ports;

	for (size_t i = 0; i < GATEWAY_PORTS_MAX && !is_for(found, syn); i++)
		if (is_for(&state->ports[i], syn) || state->ports[i].used < found->used)
			found = &state->ports[i];
	return found;
}

/* The gateway drops a SYN without a listener, and the client repeats it only after a second. */
static void send_segment(const struct transparent_proxy *state, struct tcp_segment *segment,
			 uint32_t to)
{
	struct sockaddr_in next = { .sin_family = AF_INET, .sin_addr = { htonl(to) } };

	tcp_segment_set_checksum(segment);
	sendto(state->sockets[TRANSPARENT_SYNS]->fd, segment->bytes, segment->len, 0,
	       (struct sockaddr *)&next, sizeof(next));
}

/* The name that a stand-in address has, or NULL. Any other address gives its text, in a static. */
static const char *host_at(struct proxy *proxy, uint32_t address)
{
	if (stand_ins_cover(address))
		return stand_ins_name(&proxy->transparent.stand_ins, address, uv_now(proxy->loop));
	return inet_ntoa((struct in_addr){ htonl(address) });
}

/* One listener is asked for at a time. Other SYNs wait in the socket, whose buffer bounds them. */
static void read_syns(void *context)
{
	struct proxy *proxy = context;
	struct transparent_proxy *state = &proxy->transparent;
	struct watch *watch = state->sockets[TRANSPARENT_SYNS];
	struct tcp_segment syn;

	for (int count = 0; !state->held.len; count++) {
		if (count == SEGMENTS_PER_TURN) {
			watch_yield(watch);
			return;
		}
		if (!receive(watch, &syn)) {
			state->drains++;
			return;
		}
		if (!syn.len || !syn.destination_port)
			continue;
		struct gateway_port *entry = find_port(state, &syn);
		if (!is_for(entry, &syn)) {
			state->held = syn;
			link_send(&proxy->link, MESSAGE(REQUEST_GATEWAY_PORT,
							.numbers = { (uint64_t)syn.destination_port,
								     syn.destination },
							TEXTS(host_at(proxy, syn.destination))));
			continue;
		}
		entry->used = ++state->syns;
		/* It may have come before the listener did. */
		if (entry->opened == state->drains)
			send_segment(state, &syn, INADDR_LOOPBACK);
	}
}

/* A listener is known by its entry's number. */
void transparent_port_opened(struct proxy *proxy, int listener, bool is_refused)
{
	struct transparent_proxy *state = &proxy->transparent;
	struct tcp_segment *syn = &state->held;
	struct gateway_port *entry = find_port(state, syn);

	if (is_refused) {
		tcp_segment_refuse(syn);
		send_segment(state, syn, syn->source);
	} else {
		listener_remove(proxy, LISTENER_GATEWAY, (int)(entry - state->ports));
		*entry = (struct gateway_port){ 0 };
		if (listener_add(proxy, listener, LISTENER_GATEWAY, (int)(entry - state->ports))) {
			*entry = (struct gateway_port){ syn->destination, syn->destination_port,
							++state->syns, state->drains };
			send_segment(state, syn, INADDR_LOOPBACK);
		}
	}
	syn->len = 0;
	read_syns(proxy);
}

void transparent_close_ports(struct proxy *proxy)
{
	for (int i = 0; i < GATEWAY_PORTS_MAX; i++)
		listener_remove(proxy, LISTENER_GATEWAY, i);
	memset(proxy->transparent.ports, 0, sizeof(proxy->transparent.ports));
}

/* A client that waits for a server tries many times a second, and a scan tries every port. */
static bool is_news(struct transparent_proxy *state, const struct tcp_segment *reset,
		    uint64_t second)
{
	uint64_t miss = (uint64_t)reset->source << 16 | (uint64_t)reset->source_port;

	if (state->misses_second != second)
		state->miss_count = 0;
	state->misses_second = second;
	for (size_t i = 0; i < state->miss_count; i++)
		if (state->misses[i] == miss)
			return false;
	if (state->miss_count == MISSES_A_SECOND)
		return false;
	state->misses[state->miss_count++] = miss;
	return true;
}

static void read_resets(void *context)
{
	struct proxy *proxy = context;
	struct watch *watch = proxy->transparent.sockets[TRANSPARENT_RESETS];
	struct tcp_segment reset;

	for (int count = 0; count < SEGMENTS_PER_TURN; count++) {
		if (!receive(watch, &reset))
			return;
		if (!reset.len || !reset.source_port ||
		    !is_news(&proxy->transparent, &reset, uv_now(proxy->loop) / 1000))
			continue;
		const char *host = inet_ntoa((struct in_addr){ htonl(reset.source) });
		link_send(&proxy->link,
			  MESSAGE(REQUEST_MISS, .numbers = { (uint64_t)reset.source_port },
				  TEXTS(host)));
	}
	watch_yield(watch);
}

void transparent_restore_name(struct proxy *proxy, struct target *target)
{
	struct in_addr address;

	if (inet_pton(AF_INET, target->host, &address) != 1)
		return;
	const char *host = host_at(proxy, ntohl(address.s_addr));
	if (host)
		target_read(target, host, target->port);
}

int transparent_target(struct proxy *proxy, int client, struct target *target, struct error *err)
{
	struct sockaddr_in dialled = { 0 };
	socklen_t len = sizeof(dialled);

	if (getsockname(client, (struct sockaddr *)&dialled, &len) < 0)
		return error_errno(err, "cannot tell what a client has dialled");
	const char *host = host_at(proxy, ntohl(dialled.sin_addr.s_addr));
	if (!host)
		return error_set(err, "%s stands for no name in this run; look the name up again",
				 inet_ntoa(dialled.sin_addr));
	return target_set(target, host, strlen(host), ntohs(dialled.sin_port), err);
}

void transparent_add_socket(struct proxy *proxy, struct message *order)
{
	static void (*const readers[TRANSPARENT_SOCKETS])(void *) = {
		[TRANSPARENT_RESOLVER] = stub_resolver_serve,
		[TRANSPARENT_SYNS] = read_syns,
		[TRANSPARENT_RESETS] = read_resets,
	};
	size_t kind = order->numbers[0];

	proxy->transparent.sockets[kind] =
		watch_new(proxy->poller, message_take_fd(order, 0), readers[kind], proxy);
}

/* A command may end as soon as its connection is refused. */
void transparent_stop(struct proxy *proxy)
{
	if (proxy->transparent.sockets[TRANSPARENT_RESETS])
		read_resets(proxy);
}
