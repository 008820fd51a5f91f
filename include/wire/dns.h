#pragma once

/* The little of DNS (RFC 1035) that a stub needs, which answers with one IPv4 address or none. */

#include <stdint.h>

#include "base/buf.h"
#include "verdict/host.h"

#define DNS_TYPE_A 1
#define DNS_TYPE_SRV 33

enum dns_status { DNS_OK, DNS_MALFORMED, DNS_NO_SUCH_NAME = 3, DNS_REFUSED = 5 };

struct dns_query {
	enum dns_status status;	 /* DNS_OK if it asks about a host name */
	char name[HOST_MAX + 1]; /* as in struct target, if the status is DNS_OK */
	int type;
	size_t echoed; /* how many of its first bytes the reply repeats */
};

/* Returns false for a packet that gets no reply. */
bool dns_parse_query(struct dns_query *query, const uint8_t *packet, size_t len);

/* Appends the reply, with query->status. An address of 0 gives an empty answer. */
void dns_format_reply(struct buf *out, const struct dns_query *query, const uint8_t *packet,
		      uint32_t address, uint8_t ttl_s);
