/* The supervisor's sockets in the sandbox's network and in its gateway. */

#include <fcntl.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <string.h>

#include "base/net.h"
#include "ipc/child.h"
#include "sandbox/linux/command.h"
#include "sandbox/linux/gateway.h"
#include "sandbox/linux/state.h"

#define DNS_PORT 53

bool sandbox_has_own_network(void)
{
	return true;
}

static int socket_inside(struct sandbox *sandbox, int family, int type, int protocol)
{
	return sandbox_order(
		sandbox, MESSAGE(JOB_ORDER, .numbers = { INIT_SOCKET, family, type, protocol }));
}

int sandbox_socket(struct sandbox *sandbox, int family)
{
	return socket_inside(sandbox, family, SOCK_STREAM, 0);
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

/*
 * Lists the TCP listeners of the network that a NETLINK_SOCK_DIAG socket belongs to. Unlike
 * /proc/net/tcp, this does not walk the table of every connection on the machine.
 */
static size_t listeners_list(int diag, struct inside_listener *listeners, size_t max)
{
	static const uint8_t families[] = { AF_INET, AF_INET6 };
	struct {
		struct nlmsghdr header;
		struct inet_diag_req_v2 query;
	} request = {
		{ .nlmsg_len = sizeof(request),
		  .nlmsg_type = SOCK_DIAG_BY_FAMILY,
		  .nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP },
		{ .sdiag_protocol = IPPROTO_TCP, .idiag_states = 1 << TCP_LISTEN },
	};
	_Alignas(struct nlmsghdr) char reply[8192];
	size_t count = 0;

	for (size_t i = 0; i < ARRAY_LEN(families); i++) {
		request.query.sdiag_family = families[i];
		send(diag, &request, sizeof(request), 0);
		for (ssize_t len; (len = recv(diag, reply, sizeof(reply), MSG_DONTWAIT)) > 0;)
			for (struct nlmsghdr *part = (struct nlmsghdr *)reply; NLMSG_OK(part, len);
			     part = NLMSG_NEXT(part, len))
				if (part->nlmsg_type == SOCK_DIAG_BY_FAMILY && count < max)
					listeners[count++] = describe(NLMSG_DATA(part));
	}
	return count;
}

size_t sandbox_listeners(struct sandbox *sandbox, struct inside_listener *listeners, size_t max)
{
	if (sandbox->diag < 0)
		sandbox->diag = socket_inside(sandbox, AF_NETLINK, SOCK_DGRAM, NETLINK_SOCK_DIAG);
	return listeners_list(sandbox->diag, listeners, max);
}

size_t sandbox_host_listeners(struct inside_listener *listeners, size_t max)
{
	AUTO_CLOSE int diag = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);

	return listeners_list(diag, listeners, max);
}

int sandbox_watch_resets(struct sandbox *sandbox)
{
	int fd = socket_inside(sandbox, AF_INET, SOCK_RAW, IPPROTO_TCP);

	if (gateway_filter_resets(fd) < 0)
		fd_close(&fd);
	return fd;
}

int sandbox_resolver(struct sandbox *sandbox, struct error *err)
{
	struct sockaddr_storage address;
	socklen_t len = net_loopback(&address, AF_INET, DNS_PORT);
	int fd = socket_inside(sandbox, AF_INET, SOCK_DGRAM, 0);

	if (bind(fd, (struct sockaddr *)&address, len) < 0) {
		error_errno(err, "the resolver's port cannot be opened");
		fd_close(&fd);
	}
	return fd;
}

int sandbox_gateway_begin(struct sandbox *sandbox)
{
	int socket = sandbox_order(sandbox, MESSAGE(JOB_ORDER, .numbers = { INIT_GATEWAY }));

	if (socket >= 0)
		link_open(&sandbox->gateway, socket, PEER_TRUSTED);
	return socket;
}

static int receive_gateway(struct link *maker, struct error *err)
{
	int syns = job_await(maker, "it", &(struct job_answer){ 0 }, -1, err);

	if (syns == JOB_BROKEN)
		return error_set(err, "the process that makes the gateway did not finish");
	return syns;
}

int sandbox_gateway_await(struct sandbox *sandbox, struct error *err)
{
	const struct message probe = { JOB_ORDER, .numbers = { INIT_SIGNAL, 0 } };

	sandbox->syns = receive_gateway(&sandbox->gateway, err);
	/* The end of a run kills that process with the rest, and init then answers nothing. */
	if (sandbox->syns < 0 && !sandbox->gateway.watch && sandbox_order(sandbox, &probe) < 0)
		*err = (struct error){ 0 };
	return sandbox->syns;
}

int sandbox_gateway_listen(struct sandbox *sandbox, uint32_t address, int port)
{
	struct message order = { JOB_ORDER_WITH_FD,
				 .numbers = { INIT_SOCKET, AF_INET, SOCK_STREAM },
				 .fds = { sandbox->syns } };

	return sandbox->syns < 0 ? -1
				 : gateway_listen(sandbox_order(sandbox, &order), address, port);
}

static void try_gateway(struct link *parent, void *err)
{
	int sysctls = open("/proc/sys", O_PATH | O_CLOEXEC);

	if (unshare(CLONE_NEWUSER) == 0 &&
	    command_make_network(sysctls, &(bool){ false }, err) >= 0)
		gateway_serve(parent, &sysctls);
}

int sandbox_check_gateway(struct error *err)
{
	const struct child_options options = { "projbox-gateway", .main = try_gateway,
					       .context = err };
	struct child child;
	AUTO_CLOSE int syns =
		child_start(&child, &options, err) < 0 ? -1 : receive_gateway(&child.link, err);

	child_end(&child, false);
	return syns < 0 ? -1 : 0;
}
