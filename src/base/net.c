#include "base/net.h"

#include <limits.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <string.h>
#include <sys/resource.h>
#include <uv.h>

#define RESERVED_DESCRIPTORS 512
#define BACKLOG 4096

socklen_t net_loopback(struct sockaddr_storage *address, int family, int port)
{
	if (family == AF_INET6) {
		uv_ip6_addr("::1", port, (struct sockaddr_in6 *)address);
		return sizeof(struct sockaddr_in6);
	}
	uv_ip4_addr("127.0.0.1", port, (struct sockaddr_in *)address);
	return sizeof(struct sockaddr_in);
}

int net_listen(int fd, const struct sockaddr *address, socklen_t len)
{
	int on = 1;

	if (fd >= 0 && (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) < 0 ||
			bind(fd, address, len) < 0 || listen(fd, BACKLOG) < 0))
		fd_close(&fd);
	return fd;
}

int net_listen_loopback(int fd, int family, int port)
{
	struct sockaddr_storage address;
	socklen_t len = net_loopback(&address, family, port);

	return net_listen(fd, (struct sockaddr *)&address, len);
}

int net_connect_loopback(int fd, int port)
{
	struct sockaddr_storage address;
	socklen_t len = net_loopback(&address, AF_INET, port);

	if (fd >= 0 && connect(fd, (struct sockaddr *)&address, len) < 0)
		fd_close(&fd);
	return fd;
}

bool net_is_connected(int fd)
{
	struct pollfd entry = { .fd = fd, .events = POLLOUT };

	return poll(&entry, 1, 0) == 1 &&
	       (entry.revents & (POLLOUT | POLLERR | POLLHUP)) == POLLOUT;
}

int net_local_port(int fd)
{
	struct sockaddr_in6 address = { 0 }; /* an IPv4 address has its port in the same place */
	socklen_t len = sizeof(address);

	if (getsockname(fd, (struct sockaddr *)&address, &len) < 0)
		return -1;
	return ntohs(address.sin6_port);
}

bool net_has_port(const int *ports, size_t count, int port)
{
	for (size_t i = 0; i < count; i++)
		if (ports[i] == port)
			return true;
	return false;
}

int net_descriptor_ceiling(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) < 0 || limit.rlim_cur > INT_MAX)
		return INT_MAX;
	int most = (int)limit.rlim_cur;
	return most - (most / 3 < RESERVED_DESCRIPTORS ? most / 3 : RESERVED_DESCRIPTORS);
}

void net_tune_for_loopback(int fd)
{
	int on = 1;

	setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
#ifdef TCP_CONGESTION
	/* Where BBR is the default, its pacing takes a third of a download's processor time. */
	setsockopt(fd, IPPROTO_TCP, TCP_CONGESTION, "reno", strlen("reno"));
#endif
}

void net_cut(int socket, bool reset)
{
	struct linger linger = { .l_onoff = reset };

	setsockopt(socket, SOL_SOCKET, SO_LINGER, &linger, sizeof(linger));
	/* On Linux this resets a TCP connection at once. Elsewhere the last close() does. */
	if (reset)
		(void)connect(socket, &(struct sockaddr){ .sa_family = AF_UNSPEC },
			      sizeof(struct sockaddr));
	/* Once the peer has finished, macOS fails SHUT_RDWR before it shuts the sending side. */
	shutdown(socket, SHUT_WR);
	shutdown(socket, SHUT_RD);
}

/* Enough for the proxy's limit on connections, at two descriptors each. */
#define WANTED_DESCRIPTORS 65536

void net_raise_descriptor_limit(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) < 0)
		return;
	/* macOS reports no hard limit, and yet refuses more than kern.maxfilesperproc. */
	for (rlim_t wanted = WANTED_DESCRIPTORS; wanted > limit.rlim_cur; wanted /= 2) {
		struct rlimit raised = { wanted < limit.rlim_max ? wanted : limit.rlim_max,
					 limit.rlim_max };

		if (setrlimit(RLIMIT_NOFILE, &raised) == 0)
			return;
	}
}
