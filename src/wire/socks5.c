#include "wire/socks5.h"

#include <arpa/inet.h>
#include <string.h>

enum { NO_AUTHENTICATION = 0, NO_METHOD_FITS = 0xff };
enum { COMMAND_CONNECT = 1 };
enum { KIND_IPV4 = 1, KIND_NAME = 3, KIND_IPV6 = 4 };

ssize_t socks_parse_greeting(const char *bytes, size_t len, struct error *err)
{
	size_t count = len < 2 ? 0 : (uint8_t)bytes[1];

	if (len < 2 + count)
		return 0;
	if (bytes[0] != SOCKS_VERSION || !memchr(bytes + 2, NO_AUTHENTICATION, count))
		return error_set(err, "a SOCKS5 client must offer to go without authentication");
	return (ssize_t)(2 + count);
}

ssize_t socks_parse_request(struct target *target, const char *bytes, size_t len, struct error *err)
{
	char text[INET6_ADDRSTRLEN];

	if (len < 5)
		return 0;
	int kind = (uint8_t)bytes[3];
	if (bytes[0] != SOCKS_VERSION || bytes[1] != COMMAND_CONNECT || bytes[2] ||
	    (kind != KIND_IPV4 && kind != KIND_NAME && kind != KIND_IPV6))
		return error_set(err, "the only SOCKS5 request supported is CONNECT to a host");
	const char *host = bytes + 4 + (kind == KIND_NAME);
	size_t host_len = kind == KIND_NAME ? (uint8_t)bytes[4] : kind == KIND_IPV4 ? 4 : 16;
	size_t total = (size_t)(host - bytes) + host_len + 2;
	if (len < total)
		return 0;
	int port = (uint8_t)bytes[total - 2] << 8 | (uint8_t)bytes[total - 1];

	if (kind != KIND_NAME) {
		struct in6_addr aligned;

		memcpy(&aligned, host, host_len);
		inet_ntop(kind == KIND_IPV4 ? AF_INET : AF_INET6, &aligned, text, sizeof(text));
		host = text;
		host_len = strlen(text);
	}
	return target_set(target, host, host_len, port, err) < 0 ? -1 : (ssize_t)total;
}

void socks_format_greeting(struct buf *out, bool accepted)
{
	const uint8_t bytes[] = { SOCKS_VERSION, accepted ? NO_AUTHENTICATION : NO_METHOD_FITS };

	buf_add(out, bytes, sizeof(bytes));
}

void socks_format_reply(struct buf *out, enum socks_code code)
{
	/* The bound address is left as 0.0.0.0:0: the sandbox has no use for the host's. */
	const uint8_t bytes[10] = { SOCKS_VERSION, code, 0, KIND_IPV4 };

	buf_add(out, bytes, sizeof(bytes));
}
