/* The supervisor's sockets in the sandbox's network and in its gateway. */

#include <fcntl.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/net.h"
#include "sandbox/linux/command.h"
#include "sandbox/linux/gateway.h"
#include "sandbox/linux/state.h"

#define DNS_PORT 53

bool sandbox_has_own_network(void)
{
	return true;
}

int sandbox_socket(struct sandbox *sandbox, int family)
{
	return sandbox_request(sandbox, MESSAGE_TCP_SOCKET, family, -1);
}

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

/* Lists the TCP listeners of the network that a NETLINK_SOCK_DIAG socket belongs to. */
static size_t listeners_list(int diag, struct inside_listener *listeners, size_t max)
{
	size_t count = list_family(diag, AF_INET, listeners, max);

	return count + list_family(diag, AF_INET6, listeners + count, max - count);
}

size_t sandbox_listeners(struct sandbox *sandbox, struct inside_listener *listeners, size_t max)
{
	if (sandbox->diag < 0)
		sandbox->diag = sandbox_request(sandbox, MESSAGE_DIAG_SOCKET, 0, -1);
	return listeners_list(sandbox->diag, listeners, max);
}

size_t sandbox_host_listeners(struct inside_listener *listeners, size_t max)
{
	AUTO_CLOSE int diag = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);

	return listeners_list(diag, listeners, max);
}

int sandbox_watch_resets(struct sandbox *sandbox)
{
	int fd = sandbox_request(sandbox, MESSAGE_RAW_SOCKET, 0, -1);

	if (gateway_filter_resets(fd) < 0)
		fd_close(&fd);
	return fd;
}

int sandbox_resolver(struct sandbox *sandbox, struct error *err)
{
	struct sockaddr_storage address;
	socklen_t len = net_loopback(&address, AF_INET, DNS_PORT);
	int fd = sandbox_request(sandbox, MESSAGE_UDP_SOCKET, 0, -1);

	if (bind(fd, (struct sockaddr *)&address, len) < 0) {
		error_errno(err, "the resolver's port cannot be opened");
		fd_close(&fd);
	}
	return fd;
}

int sandbox_gateway_begin(struct sandbox *sandbox)
{
	return sandbox->gateway_news = sandbox_request(sandbox, MESSAGE_GATEWAY, 0, -1);
}

static int receive_gateway(int channel, struct error *err)
{
	struct init_message result;
	int syns;

	if (channel_receive(channel, &result, &syns) < 0 ||
	    (result.type == MESSAGE_READY && syns < 0))
		return error_set(err, "the process that makes the gateway did not finish");
	if (syns < 0)
		*err = result.err;
	return syns;
}

int sandbox_gateway_await(struct sandbox *sandbox, struct error *err)
{
	return sandbox->syns = receive_gateway(sandbox->gateway_news, err);
}

int sandbox_gateway_listen(struct sandbox *sandbox, int port)
{
	if (sandbox->syns < 0)
		return -1;
	return gateway_listen(sandbox_request(sandbox, MESSAGE_TCP_SOCKET, AF_INET, sandbox->syns),
			      port);
}

int sandbox_check_gateway(struct error *err)
{
	int ends[2];

	if (channel_open(ends, err) < 0)
		return -1;
	pid_t child = fork();
	if (child == 0) {
		int sysctls = open("/proc/sys", O_PATH | O_CLOEXEC);

		if (unshare(CLONE_NEWUSER) == 0 && command_make_network(sysctls, false, err) >= 0)
			gateway_serve(ends[1], sysctls);
		_exit(0);
	}
	close(ends[1]);
	AUTO_CLOSE int syns = receive_gateway(ends[0], err);
	close(ends[0]);
	if (child > 0)
		waitpid(child, NULL, 0);
	return syns < 0 ? -1 : 0;
}
