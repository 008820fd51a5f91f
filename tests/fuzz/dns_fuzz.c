#include "fuzz.h"

#include <string.h>

#include "wire/dns.h"
#include "wire/tcp_segment.h"

/* A name is one that a rule could hold, and a reply repeats the question and is never a query. */
static void try_query(const uint8_t *data, size_t len)
{
	AUTO_BUF struct buf reply = { 0 };
	struct dns_query query;
	struct target target;
	struct error err;

	if (!dns_parse_query(&query, data, len))
		return;
	REQUIRE(query.echoed <= len);
	if (query.status == DNS_OK)
		REQUIRE(target_set(&target, query.name, strlen(query.name), 1, &err) == 0 &&
			!target.is_address && !strcmp(target.host, query.name));
	dns_format_reply(&reply, &query, data, query.status == DNS_OK, 1);
	REQUIRE(reply.len <= 512 && !memcmp(reply.data, data, 2));
	REQUIRE(!dns_parse_query(&query, (const uint8_t *)reply.data, reply.len));
}

static void try_segment(const uint8_t *data, size_t len)
{
	struct tcp_segment segment = { .len = len < TCP_SEGMENT_MAX ? len : TCP_SEGMENT_MAX };

	memcpy(segment.bytes, data, segment.len);
	if (!tcp_segment_parse(&segment))
		return;
	REQUIRE(segment.len <= len);
	tcp_segment_set_checksum(&segment);
	REQUIRE(tcp_segment_parse(&segment));
}

/* The two kinds of packet that the worker reads for transparent networking. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
	try_query(data, len);
	try_segment(data, len);
	return 0;
}
