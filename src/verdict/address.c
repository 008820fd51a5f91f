#include "verdict/address.h"

#include <arpa/inet.h>
#include <string.h>

#define V4(a, b, c, d, bits) { { [10] = 0xff, 0xff, a, b, c, d } }, 96 + (bits)

/* The first match decides. */
static const struct {
	struct address start;
	int bits;
	enum address_class class;
} ranges[] = {
	{ V4(169, 254, 169, 254, 32), ADDRESS_METADATA },
	{ V4(169, 254, 170, 2, 32), ADDRESS_METADATA },	  /* Amazon ECS */
	{ V4(100, 100, 100, 200, 32), ADDRESS_METADATA }, /* Alibaba Cloud */
	{ V4(168, 63, 129, 16, 32), ADDRESS_METADATA },	  /* Azure's WireServer */
	{ V4(192, 0, 0, 192, 32), ADDRESS_METADATA },	  /* Oracle Cloud Classic */
	{ { { 0xfd, 0x00, 0x0e, 0xc2 } }, 112, ADDRESS_METADATA },
	{ { { 0xfd, 0x20, 0x00, 0xce } }, 112, ADDRESS_METADATA },
	{ V4(127, 0, 0, 0, 8), ADDRESS_LOOPBACK },
	{ { { [15] = 1 } }, 128, ADDRESS_LOOPBACK },
	{ V4(169, 254, 0, 0, 16), ADDRESS_LINK_LOCAL },
	{ { { 0xfe, 0x80 } }, 10, ADDRESS_LINK_LOCAL },
	{ V4(10, 0, 0, 0, 8), ADDRESS_PRIVATE },
	{ V4(172, 16, 0, 0, 12), ADDRESS_PRIVATE },
	{ V4(192, 168, 0, 0, 16), ADDRESS_PRIVATE },
	{ V4(100, 64, 0, 0, 10), ADDRESS_PRIVATE },
	{ V4(192, 0, 0, 0, 24), ADDRESS_PRIVATE },
	{ V4(255, 255, 255, 255, 32), ADDRESS_UNROUTABLE },
	{ V4(240, 0, 0, 0, 4), ADDRESS_PRIVATE },
	{ { { 0xfc } }, 7, ADDRESS_PRIVATE },
	{ { { 0xfe, 0xc0 } }, 10, ADDRESS_PRIVATE },
	{ { { 0x00, 0x64, 0xff, 0x9b, 0x00, 0x01 } }, 48, ADDRESS_PRIVATE },
	{ V4(0, 0, 0, 0, 8), ADDRESS_UNROUTABLE },
	{ V4(224, 0, 0, 0, 4), ADDRESS_UNROUTABLE },
	{ { { 0 } }, 96, ADDRESS_UNROUTABLE },
	{ { { 0xff } }, 8, ADDRESS_UNROUTABLE },
};

static struct address from_v4(const void *four_bytes)
{
	struct address address = { { [10] = 0xff, 0xff } };

	memcpy(address.bytes + 12, four_bytes, 4);
	return address;
}

bool address_parse(struct address *address, const char *text)
{
	struct in_addr v4;
	char canonical[INET_ADDRSTRLEN];

	/* macOS would take a zone, and leading zeros that other programs read as octal. */
	if (strchr(text, ':'))
		return !strchr(text, '%') && inet_pton(AF_INET6, text, address->bytes) == 1;
	if (inet_pton(AF_INET, text, &v4) != 1)
		return false;
	*address = from_v4(&v4);
	return inet_ntop(AF_INET, &v4, canonical, sizeof(canonical)) && !strcmp(canonical, text);
}

bool address_is_v4(const struct address *address)
{
	struct address mapped = from_v4(address->bytes + 12);

	return !memcmp(address, &mapped, sizeof(mapped));
}

void address_format(const struct address *address, char text[INET6_ADDRSTRLEN])
{
	if (address_is_v4(address))
		inet_ntop(AF_INET, address->bytes + 12, text, INET6_ADDRSTRLEN);
	else
		inet_ntop(AF_INET6, address->bytes, text, INET6_ADDRSTRLEN);
}

bool address_from_socket(struct address *address, const struct sockaddr *socket)
{
	if (socket->sa_family == AF_INET)
		*address = from_v4(&((const struct sockaddr_in *)socket)->sin_addr);
	else if (socket->sa_family == AF_INET6)
		memcpy(address->bytes, &((const struct sockaddr_in6 *)socket)->sin6_addr, 16);
	else
		return false;
	return true;
}

socklen_t address_to_socket(const struct address *address, int port,
			    struct sockaddr_storage *socket)
{
	struct sockaddr_in *v4 = (struct sockaddr_in *)socket;
	struct sockaddr_in6 *v6 = (struct sockaddr_in6 *)socket;

	if (address_is_v4(address)) {
		*v4 = (struct sockaddr_in){ .sin_family = AF_INET,
					    .sin_port = htons((uint16_t)port) };
		memcpy(&v4->sin_addr, address->bytes + 12, 4);
		return sizeof(*v4);
	}
	*v6 = (struct sockaddr_in6){ .sin6_family = AF_INET6, .sin6_port = htons((uint16_t)port) };
	memcpy(&v6->sin6_addr, address->bytes, 16);
	return sizeof(*v6);
}

struct address address_masked(const struct address *address, int bits)
{
	struct address masked = { { 0 } };

	memcpy(masked.bytes, address->bytes, (size_t)bits / 8);
	if (bits % 8)
		masked.bytes[bits / 8] = address->bytes[bits / 8] & (uint8_t)(0xff00 >> bits % 8);
	return masked;
}

static bool lies_in(const struct address *address, const struct address *start, int bits)
{
	struct address masked = address_masked(address, bits);

	return !memcmp(&masked, start, sizeof(masked));
}

enum address_class address_classify(const struct address *address, int *range_bits)
{
	static const struct address nat64 = { { 0x00, 0x64, 0xff, 0x9b } };
	static const struct address six_to_four = { { 0x20, 0x02 } };
	struct address reached = *address;

	/* These carry an IPv4 address, and reach it through a gateway. */
	if (lies_in(address, &nat64, 96))
		reached = from_v4(address->bytes + 12);
	else if (lies_in(address, &six_to_four, 16))
		reached = from_v4(address->bytes + 2);
	for (size_t i = 0; i < ARRAY_LEN(ranges); i++) {
		if (!lies_in(&reached, &ranges[i].start, ranges[i].bits))
			continue;
		if (range_bits)
			*range_bits = ranges[i].bits;
		return ranges[i].class;
	}
	return ADDRESS_PUBLIC;
}

const char *address_class_name(enum address_class class)
{
	static const char *const names[] = { "public address",	 "private address",
					     "loopback address", "link-local address",
					     "metadata address", "unroutable address" };

	return names[class];
}
