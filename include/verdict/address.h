#pragma once

#include <netinet/in.h>
#include <stdint.h>
#include <sys/socket.h>

#include "base/mem.h"

/* An IP address. IPv4 is held as ::ffff:a.b.c.d, so that each address has one form. */
struct address {
	uint8_t bytes[16];
};

/* From the least guarded to the most. */
enum address_class {
	ADDRESS_PUBLIC,
	ADDRESS_PRIVATE,
	ADDRESS_LOOPBACK,
	ADDRESS_LINK_LOCAL,
	ADDRESS_METADATA,
	ADDRESS_UNROUTABLE, /* "this host", multicast, broadcast */
};

bool address_parse(struct address *address, const char *text);
void address_format(const struct address *address, char text[INET6_ADDRSTRLEN]);
bool address_is_v4(const struct address *address);
bool address_from_socket(struct address *address, const struct sockaddr *socket);
socklen_t address_to_socket(const struct address *address, int port,
			    struct sockaddr_storage *socket);

/* Keeps the first `bits` of the 128. */
struct address address_masked(const struct address *address, int bits);

/* Also gives the prefix length of the guarded range that the address lies in, unless NULL. */
enum address_class address_classify(const struct address *address, int *range_bits);
const char *address_class_name(enum address_class class);
