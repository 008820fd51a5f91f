#pragma once

/*
 * Serving clients that know no proxy. A stub resolver gives every name a stand-in address. The
 * sandbox's TCP is routed to a gateway, where a raw socket shows each SYN, so that a listener can
 * be opened for its address and port, or the SYN be refused. The address tells the name.
 */

#include "base/poller.h"
#include "ipc/protocol.h"
#include "verdict/host.h"
#include "wire/tcp_segment.h"

#define GATEWAY_PORTS_MAX 128
#define MISSES_A_SECOND 16
#define STAND_INS_MAX 4096
/* How long a client may keep an address. */
#define STAND_IN_TTL_S 30

struct proxy;

/* The addresses that names get inside. They lie in 28.113.0.0/16. A zeroed table is empty. */
struct stand_ins {
	struct stand_in *items;
	size_t len;
};

/*
 * The name's address. A full table forgets the name that has gone unused for longest, unless a
 * client may still hold its address; then this returns 0.
 */
uint32_t stand_ins_assign(struct stand_ins *table, const char *name, uint64_t now_ms);

bool stand_ins_cover(uint32_t address);

/* The name that has this address, or NULL. */
const char *stand_ins_name(struct stand_ins *table, uint32_t address, uint64_t now_ms);

struct gateway_port {
	uint32_t address;
	int port;
	uint64_t used;	 /* the count of SYNs when it last had one */
	uint64_t opened; /* the count of drains when its listener was opened */
};

struct transparent_proxy {
	struct watch *sockets[TRANSPARENT_SOCKETS];

	struct stand_ins stand_ins;
	bool told_full, told_srv, told_no_gateway;

	struct gateway_port ports[GATEWAY_PORTS_MAX];
	uint64_t syns, drains;	 /* read from the raw socket, and times that it was found empty */
	struct tcp_segment held; /* the SYN whose listener is awaited, unless its len is 0 */

	uint64_t misses[MISSES_A_SECOND], misses_second; /* those reported in that second */
	size_t miss_count;
};

/* Takes ORDER_TRANSPARENT. */
void transparent_add_socket(struct proxy *proxy, struct message *order);
void transparent_stop(struct proxy *proxy);

/* Takes ANSWER_GATEWAY_PORT, with its listener or -1. */
void transparent_port_opened(struct proxy *proxy, int listener, bool is_refused);

/* Closes the gateway's listeners, so that the next SYNs are judged by the rules as they are now. */
void transparent_close_ports(struct proxy *proxy);

/* A client may look a name up and give the proxy its stand-in address. This puts the name back. */
void transparent_restore_name(struct proxy *proxy, struct target *target);

/* What a client of the gateway has dialled. Fails for an address that no name has any more. */
int transparent_target(struct proxy *proxy, int client, struct target *target, struct error *err);

/* stub_resolver.c: the callback of the resolver's socket. */
void stub_resolver_serve(void *proxy);
