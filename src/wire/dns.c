#include "wire/dns.h"

#include <arpa/inet.h>
#include <string.h>

#include "base/cursor.h"

#define HEADER 12
#define LABEL_MAX 63
#define IS_REPLY 0x80
#define OPCODE 0x78
#define WANTS_RECURSION 0x01
#define HAS_RECURSION 0x80
#define CLASS_INTERNET 1

bool dns_parse_query(struct dns_query *query, const uint8_t *packet, size_t len)
{
	struct cursor in = { (const char *)packet, len, false };
	AUTO_BUF struct buf name = { 0 };
	bool has_dot_in_label = false;
	struct target target;

	if (!cursor_take(&in, HEADER) || (packet[2] & IS_REPLY))
		return false;
	*query = (struct dns_query){ .status = DNS_MALFORMED, .echoed = HEADER };
	/* It must ask one question. */
	if ((packet[2] & OPCODE) || packet[4] != 0 || packet[5] != 1)
		return true;
	/* The first name of a packet has nothing to point back to, so it is never compressed. */
	for (size_t size; (size = cursor_number(&in, 1));) {
		const char *label = cursor_take(&in, size);

		if (!label || size > LABEL_MAX || name.len + size > HOST_MAX)
			return true;
		has_dot_in_label |= memchr(label, '.', size) != NULL;
		buf_add(&name, label, size);
		buf_addc(&name, '.');
	}
	uint64_t type = cursor_number(&in, 2), class = cursor_number(&in, 2);
	if (in.failed)
		return true;
	*query = (struct dns_query){ DNS_NO_SUCH_NAME, .type = (int)type, .echoed = len - in.left };
	if (class == CLASS_INTERNET && !has_dot_in_label &&
	    target_set(&target, buf_str(&name), name.len, 1, IGNORE_ERROR) == 0 &&
	    !target.is_address) {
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
