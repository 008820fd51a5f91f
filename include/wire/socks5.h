#pragma once

/* The server's side of SOCKS5 (RFC 1928): no authentication, and CONNECT only. */

#include "base/buf.h"
#include "verdict/host.h"

#define SOCKS_VERSION 5

enum socks_code {
	SOCKS_GRANTED = 0,
	SOCKS_FAILED = 1,
	SOCKS_NOT_ALLOWED = 2,
	SOCKS_UNREACHABLE = 4,
};

/* These return the message's length, 0 if it is not all there yet, or -1. */
ssize_t socks_parse_greeting(const char *bytes, size_t len, struct error *err);
ssize_t socks_parse_request(struct target *target, const char *bytes, size_t len,
			    struct error *err);

void socks_format_greeting(struct buf *out, bool accepted);
void socks_format_reply(struct buf *out, enum socks_code code);
