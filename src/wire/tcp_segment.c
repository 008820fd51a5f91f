#include "wire/tcp_segment.h"

#include <netinet/in.h>
#include <string.h>

#define HEADER_MIN 20
#define IP_SOURCE 12
#define IP_DESTINATION 16
#define TCP_SEQUENCE 4
#define TCP_OFFSET 12
#define TCP_CHECKSUM 16

static uint32_t read_16(const uint8_t *bytes)
{
	return (uint32_t)bytes[0] << 8 | bytes[1];
}

static uint32_t read_32(const uint8_t *bytes)
{
	return read_16(bytes) << 16 | read_16(bytes + 2);
}

static size_t ip_header_len(const struct tcp_segment *segment)
{
	return (size_t)(segment->bytes[0] & 0xf) * 4;
}

bool tcp_segment_parse(struct tcp_segment *segment)
{
	size_t ip_len = ip_header_len(segment);

	if (ip_len < HEADER_MIN || segment->len < ip_len + HEADER_MIN)
		return false;
	const uint8_t *tcp = segment->bytes + ip_len;
	size_t tcp_len = (size_t)(tcp[TCP_OFFSET] >> 4) * 4;
	if (tcp_len < HEADER_MIN || segment->len < ip_len + tcp_len)
		return false;
	segment->len = ip_len + tcp_len;
	segment->source = read_32(segment->bytes + IP_SOURCE);
	segment->destination = read_32(segment->bytes + IP_DESTINATION);
	segment->source_port = (int)read_16(tcp);
	segment->destination_port = (int)read_16(tcp + 2);
	return true;
}

void tcp_segment_set_checksum(struct tcp_segment *segment)
{
	uint8_t *tcp = segment->bytes + ip_header_len(segment);
	size_t tcp_len = segment->len - ip_header_len(segment);
	uint32_t sum = IPPROTO_TCP + (uint32_t)tcp_len;

	tcp[TCP_CHECKSUM] = tcp[TCP_CHECKSUM + 1] = 0;
	for (size_t at = IP_SOURCE; at < HEADER_MIN; at += 2)
		sum += read_16(segment->bytes + at);
	for (size_t at = 0; at < tcp_len; at += 2)
		sum += read_16(tcp + at);
	while (sum >> 16)
		sum = (sum & 0xffff) + (sum >> 16);
	tcp[TCP_CHECKSUM] = (uint8_t)(~sum >> 8);
	tcp[TCP_CHECKSUM + 1] = (uint8_t)~sum;
}

/* The kernel fills in the IP header's length and checksum. */
void tcp_segment_refuse(struct tcp_segment *syn)
{
	uint32_t sequence = read_32(syn->bytes + ip_header_len(syn) + TCP_SEQUENCE);
	const uint32_t words[] = {
		0x45000000,
		0,
		64 << 24 | IPPROTO_TCP << 16,
		syn->destination,
		syn->source,
		(uint32_t)syn->destination_port << 16 | (uint32_t)syn->source_port,
		0,
		sequence + 1,
		0x5014 << 16 /* five words, RST and ACK */,
		0,
	};

	for (syn->len = 0; syn->len < sizeof(words); syn->len += 4)
		memcpy(syn->bytes + syn->len, &(uint32_t){ htonl(words[syn->len / 4]) }, 4);
}
