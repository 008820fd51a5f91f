/* Preloaded, it misspells "veth" in netlink requests, as if the kernel lacked that driver. */

#include <string.h>
#include <sys/socket.h>

ssize_t send(int fd, const void *buf, size_t n, int flags)
{
	char *kind = memmem(buf, n, "veth", sizeof("veth"));

	if (kind)
		*kind = 'x';
	return sendto(fd, buf, n, flags, NULL, 0);
}
