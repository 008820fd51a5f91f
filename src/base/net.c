#include "base/net.h"

#include <netinet/in.h>
#include <stdint.h>

#define BACKLOG 4096

socklen_t net_loopback(struct sockaddr_storage *address, int family, int port)
{
	if (family == AF_INET6) {
		*(struct sockaddr_in6 *)address =
			(struct sockaddr_in6){ .sin6_family = AF_INET6,
					       .sin6_port = htons((uint16_t)port),
					       .sin6_addr = in6addr_loopback };
		return sizeof(struct sockaddr_in6);
	}
	*(struct sockaddr_in *)address =
		(struct sockaddr_in){ .sin_family = AF_INET,
				      .sin_port = htons((uint16_t)port),
				      .sin_addr = { htonl(INADDR_LOOPBACK) } };
	return sizeof(struct sockaddr_in);
}

int net_listen_loopback(int fd, int family, int port)
{
	struct sockaddr_storage address;
	socklen_t len = net_loopback(&address, family, port);
	int on = 1;

	if (fd >= 0 && (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) < 0 ||
			bind(fd, (struct sockaddr *)&address, len) < 0 || listen(fd, BACKLOG) < 0))
		fd_close(&fd);
	return fd;
}

int net_local_port(int fd)
{
	struct sockaddr_in6 address = { 0 }; /* an IPv4 address has its port in the same place */
	socklen_t len = sizeof(address);

	return getsockname(fd, (struct sockaddr *)&address, &len) < 0 ? -1
								      : ntohs(address.sin6_port);
}
