#include "wire/dns.h"

#include <arpa/inet.h>
#include <string.h>

#define HEADER 12
#define LABEL_MAX 63
#define IS_REPLY 0x80
#define OPCODE 0x78
#define WANTS_RECURSION 0x01
#define HAS_RECURSION 0x80
#define CLASS_INTERNET 1

static int read_16(const uint8_t *bytes)
{
	return bytes[0] << 8 | bytes[1];
}

bool dns_parse_query(struct dns_query *query, const uint8_t *packet, size_t len)
{
	char name[HOST_MAX + 1];
	size_t at = HEADER, name_len = 0;
	bool has_dot_in_label = false;
	struct target target;

	if (len < HEADER || (packet[2] & IS_REPLY))
		return false;
	*query = (struct dns_query){ .status = DNS_MALFORMED, .echoed = HEADER };
	if ((packet[2] & OPCODE) || read_16(packet + 4) != 1)
		return true;
	/* The first name of a packet has nothing to point back to, so it is never compressed. */
	while (at < len && packet[at]) {
		size_t label = packet[at++];

		if (label > LABEL_MAX || label > len - at || name_len + label >= sizeof(name))
			return true;
		has_dot_in_label |= memchr(packet + at, '.', label) != NULL;
		memcpy(name + name_len, packet + at, label);
		name_len += label;
		name[name_len++] = '.';
		at += label;
	}
	if (len - at < 5)
		return true;
	query->echoed = at + 5;
	query->type = read_16(packet + at + 1);
	query->status = DNS_NO_SUCH_NAME;
	if (read_16(packet + at + 3) == CLASS_INTERNET && !has_dot_in_label &&
	    target_set(&target, name, name_len, 1, IGNORE_ERROR) == 0 && !target.is_address) {
		memcpy(query->name, target.host, sizeof(query->name));
		query->status = DNS_OK;
	}
	return true;
}

void dns_format_reply(struct buf *out, const struct dns_query *query, const uint8_t *packet,
		      uint32_t address, uint8_t ttl_s)
{
	const uint8_t header[HEADER] = {
		packet[0],
		packet[1],
		IS_REPLY | (packet[2] & (OPCODE | WANTS_RECURSION)),
		HAS_RECURSION | query->status,
		[5] = query->echoed > HEADER,
		[7] = address != 0,
	};
	/* The name is a pointer to the question's. */
	const uint8_t record[] = {
		0xc0, HEADER, 0, DNS_TYPE_A, 0, CLASS_INTERNET, 0, 0, 0, ttl_s, 0, sizeof(address),
	};

	buf_add(out, header, sizeof(header));
	buf_add(out, packet + HEADER, query->echoed - HEADER);
	if (!address)
		return;
	address = htonl(address);
	buf_add(out, record, sizeof(record));
	buf_add(out, &address, sizeof(address));
}
