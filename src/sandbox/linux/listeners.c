#include "sandbox/linux/listeners.h"

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/tcp.h>
#include <string.h>

static struct inside_listener describe(const struct inet_diag_msg *socket)
{
	static const struct address unspecified = { { 0 } };
	struct inside_listener listener = { .port = ntohs(socket->id.idiag_sport) };
	bool v4 = socket->idiag_family == AF_INET;

	address_parse(&listener.address, v4 ? "127.0.0.1" : "::1");
	if (memcmp(socket->id.idiag_src, &unspecified, v4 ? 4 : 16) != 0)
		memcpy(listener.address.bytes + (v4 ? 12 : 0), socket->id.idiag_src, v4 ? 4 : 16);
	return listener;
}

/* Unlike /proc/net/tcp, this does not walk the table of every connection on the machine. */
static size_t list_family(int diag, int family, struct inside_listener *listeners, size_t max)
{
	struct {
		struct nlmsghdr header;
		struct inet_diag_req_v2 query;
	} request = {
		{ .nlmsg_len = sizeof(request),
		  .nlmsg_type = SOCK_DIAG_BY_FAMILY,
		  .nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP },
		{ .sdiag_family = (uint8_t)family,
		  .sdiag_protocol = IPPROTO_TCP,
		  .idiag_states = 1 << TCP_LISTEN },
	};
	_Alignas(struct nlmsghdr) char reply[8192];
	size_t count = 0;

	if (send(diag, &request, sizeof(request), 0) < 0)
		return 0;
	for (ssize_t len; (len = recv(diag, reply, sizeof(reply), MSG_DONTWAIT)) > 0;)
		for (struct nlmsghdr *part = (struct nlmsghdr *)reply; NLMSG_OK(part, len);
		     part = NLMSG_NEXT(part, len))
			if (part->nlmsg_type == SOCK_DIAG_BY_FAMILY && count < max)
				listeners[count++] = describe(NLMSG_DATA(part));
	return count;
}

size_t listeners_list(int diag, struct inside_listener *listeners, size_t max)
{
	size_t count = list_family(diag, AF_INET, listeners, max);

	return count + list_family(diag, AF_INET6, listeners + count, max - count);
}
