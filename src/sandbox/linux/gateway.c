#include "sandbox/linux/gateway.h"

#include <errno.h>
#include <linux/fib_rules.h>
#include <linux/filter.h>
#include <linux/rtnetlink.h>
#include <linux/sockios.h>
#include <linux/veth.h>
#include <net/if.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/net.h"
#include "sandbox/linux/init.h"

/* 192.0.0.0/29 is set aside for a host's own translation (RFC 7335), so it shadows no real host. */
#define GATEWAY_ADDRESS 0xc0000001
#define SANDBOX_ADDRESS 0xc0000002

/* Were the two ends' numbers the same, the kernel would take a second to start the link. */
#define LOOPBACK_INDEX 1
#define SANDBOX_INDEX 100
#define GATEWAY_INDEX 101
#define SANDBOX_DEVICE "eth0"
#define GATEWAY_DEVICE "gateway0"

#define TABLE 9
#define LISTENER_MARK 1
#define START_TRIES 20000
#define START_PAUSE_US 100

#define CREATE (NLM_F_CREATE | NLM_F_REPLACE)

static int open_netlink(void)
{
	return socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
}

static void add_padded(struct buf *request, const void *bytes, size_t len)
{
	buf_add(request, bytes, len);
	buf_add(request, "\0\0\0", NLMSG_ALIGN(len) - len);
}

/* Starts a request to NETLINK_ROUTE, whose fixed part is `body`. */
static void netlink_begin(struct buf *request, int type, int flags, const void *body, size_t len)
{
	struct nlmsghdr header = { .nlmsg_type = (uint16_t)type,
				   .nlmsg_flags = (uint16_t)(NLM_F_REQUEST | NLM_F_ACK | flags) };

	add_padded(request, &header, sizeof(header));
	add_padded(request, body, len);
}

/* Appends an attribute. Returns its offset, for netlink_close_nest(). */
static size_t netlink_add(struct buf *request, int type, const void *value, size_t len)
{
	struct rtattr header = { (uint16_t)RTA_LENGTH(len), (uint16_t)type };
	size_t offset = request->len;

	add_padded(request, &header, sizeof(header));
	add_padded(request, value, len);
	return offset;
}

static void netlink_add_32(struct buf *request, int type, uint32_t value)
{
	netlink_add(request, type, &value, sizeof(value));
}

/* Extends the attribute at that offset over all that has been appended since. */
static void netlink_close_nest(struct buf *request, size_t offset)
{
	memcpy(request->data + offset, &(uint16_t){ (uint16_t)(request->len - offset) },
	       sizeof(uint16_t));
}

/* Returns -1 with errno set if the kernel refuses the request. */
static int netlink_call(int fd, struct buf *request)
{
	struct {
		struct nlmsghdr header;
		struct nlmsgerr result;
	} reply;

	memcpy(request->data, &(uint32_t){ (uint32_t)request->len }, sizeof(uint32_t));
	if (send(fd, request->data, request->len, 0) < 0 || recv(fd, &reply, sizeof(reply), 0) < 0)
		return -1;
	errno = -reply.result.error;
	return errno ? -1 : 0;
}

/* A default route. With a `via`, the kernel needs one neighbour entry, not one for each host. */
static int change_route(int netlink, int action, uint8_t table, uint8_t type, int device,
			uint32_t via)
{
	struct rtmsg route = { .rtm_family = AF_INET,
			       .rtm_table = table,
			       .rtm_protocol = RTPROT_BOOT,
			       .rtm_scope = type == RTN_LOCAL ? RT_SCOPE_HOST : RT_SCOPE_UNIVERSE,
			       .rtm_type = type,
			       .rtm_flags = via ? RTNH_F_ONLINK : 0 };
	AUTO_BUF struct buf request = { 0 };

	netlink_begin(&request, action, action == RTM_NEWROUTE ? CREATE : 0, &route, sizeof(route));
	netlink_add_32(&request, RTA_OIF, (uint32_t)device);
	if (via)
		netlink_add_32(&request, RTA_GATEWAY, htonl(via));
	if (via == GATEWAY_ADDRESS)
		netlink_add_32(&request, RTA_PREFSRC, htonl(SANDBOX_ADDRESS));
	return netlink_call(netlink, &request);
}

/* Sends the packets with that attribute to a table, or with a table of 0 discards them. */
static int add_rule(int netlink, uint32_t priority, int attribute, const void *value, size_t len,
		    uint8_t table)
{
	struct fib_rule_hdr rule = { .family = AF_INET,
				     .table = table,
				     .action = table ? FR_ACT_TO_TBL : FR_ACT_BLACKHOLE };
	AUTO_BUF struct buf request = { 0 };

	netlink_begin(&request, RTM_NEWRULE, NLM_F_CREATE, &rule, sizeof(rule));
	netlink_add_32(&request, FRA_PRIORITY, priority);
	netlink_add(&request, attribute, value, len);
	return netlink_call(netlink, &request);
}

static int add_tcp_rule(int netlink, uint32_t priority, uint8_t table)
{
	return add_rule(netlink, priority, FRA_IP_PROTO, &(uint8_t){ IPPROTO_TCP }, 1, table);
}

/* With only 127.0.0.1, getaddrinfo() would take the machine to have no IPv4. */
static int add_address(int netlink)
{
	struct ifaddrmsg address = { .ifa_family = AF_INET,
				     .ifa_prefixlen = 32,
				     .ifa_index = LOOPBACK_INDEX };
	AUTO_BUF struct buf request = { 0 };

	netlink_begin(&request, RTM_NEWADDR, CREATE, &address, sizeof(address));
	netlink_add_32(&request, IFA_LOCAL, htonl(SANDBOX_ADDRESS));
	return netlink_call(netlink, &request);
}

/* Without ARP a device sends to its own hardware address, so both ends have the same. */
static void describe_end(struct buf *request, const char *name)
{
	netlink_add(request, IFLA_IFNAME, name, strlen(name) + 1);
	netlink_add(request, IFLA_ADDRESS, "\2\0\0\0\0\1", 6);
	netlink_add_32(request, IFLA_MTU, UINT16_MAX);
	netlink_add_32(request, IFLA_NUM_TX_QUEUES, 1);
	netlink_add_32(request, IFLA_NUM_RX_QUEUES, 1);
}

static int add_pair(int gateway, int sandbox_network)
{
	struct ifinfomsg end = { .ifi_index = GATEWAY_INDEX };
	AUTO_BUF struct buf request = { 0 };

	netlink_begin(&request, RTM_NEWLINK, NLM_F_CREATE, &end, sizeof(end));
	describe_end(&request, GATEWAY_DEVICE);
	size_t info = netlink_add(&request, IFLA_LINKINFO, "", 0);
	netlink_add(&request, IFLA_INFO_KIND, "veth", sizeof("veth"));
	size_t data = netlink_add(&request, IFLA_INFO_DATA, "", 0);
	end.ifi_index = SANDBOX_INDEX;
	size_t peer = netlink_add(&request, VETH_INFO_PEER, &end, sizeof(end));
	describe_end(&request, SANDBOX_DEVICE);
	netlink_add_32(&request, IFLA_NET_NS_FD, (uint32_t)sandbox_network);
	netlink_close_nest(&request, peer);
	netlink_close_nest(&request, data);
	netlink_close_nest(&request, info);
	return netlink_call(gateway, &request);
}

/* gateway_serve() repeats these steps, and reports a failure. */
bool gateway_prepare(void)
{
	AUTO_CLOSE int netlink = open_netlink();

	if (add_address(netlink) < 0 || add_tcp_rule(netlink, 1, TABLE) < 0 ||
	    change_route(netlink, RTM_NEWROUTE, TABLE, RTN_UNICAST, LOOPBACK_INDEX, 0) < 0)
		return false;
	/* Only a kernel that has the driver gets as far as the bad descriptor. */
	return add_pair(netlink, -1) < 0 && errno == EBADF;
}

static int bring_up(int netlink, int device)
{
	struct ifinfomsg link = { .ifi_index = device,
				  .ifi_flags = IFF_UP | IFF_NOARP,
				  .ifi_change = IFF_UP | IFF_NOARP };
	AUTO_BUF struct buf request = { 0 };

	netlink_begin(&request, RTM_NEWLINK, 0, &link, sizeof(link));
	return netlink_call(netlink, &request);
}

/* The end that came up first drops packets until a kernel thread has seen its carrier. */
static int await_carrier(int gateway)
{
	struct ifreq device = { .ifr_name = GATEWAY_DEVICE };

	for (int tries = 0; tries < START_TRIES; tries++) {
		if (ioctl(gateway, SIOCGIFFLAGS, &device) < 0)
			return -1;
		if (device.ifr_flags & IFF_RUNNING)
			return 0;
		usleep(START_PAUSE_US);
	}
	errno = ETIMEDOUT;
	return -1;
}

/* The last rule discards the kernel's resets for a port that has no listener yet. */
static int add_routes(int gateway, int sandbox)
{
	if (change_route(gateway, RTM_NEWROUTE, TABLE, RTN_LOCAL, LOOPBACK_INDEX, 0) < 0 ||
	    change_route(gateway, RTM_NEWROUTE, RT_TABLE_MAIN, RTN_UNICAST, GATEWAY_INDEX,
			 SANDBOX_ADDRESS) < 0 ||
	    add_rule(gateway, 1, FRA_IIFNAME, GATEWAY_DEVICE, sizeof(GATEWAY_DEVICE), TABLE) < 0 ||
	    add_rule(gateway, 2, FRA_FWMARK, &(uint32_t){ LISTENER_MARK }, 4, RT_TABLE_MAIN) < 0 ||
	    add_tcp_rule(gateway, 3, 0) < 0)
		return -1;
	return change_route(sandbox, RTM_NEWROUTE, TABLE, RTN_UNICAST, SANDBOX_INDEX,
			    GATEWAY_ADDRESS);
}

/* Passes the segments from one device that have just these of the flags SYN, ACK and RST. */
static int filter(int fd, uint32_t device, uint32_t flags)
{
	struct sock_filter steps[] = {
		BPF_STMT(BPF_LDX | BPF_B | BPF_MSH, 0),
		BPF_STMT(BPF_LD | BPF_B | BPF_IND, offsetof(struct tcphdr, th_flags)),
		BPF_STMT(BPF_ALU | BPF_AND | BPF_K, TH_SYN | TH_ACK | TH_RST),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, flags, 0, 5),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, (uint32_t)(SKF_AD_OFF + SKF_AD_IFINDEX)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, device, 0, 3),
		/* A reset that answers a SYN has no sequence number. */
		BPF_STMT(BPF_LD | BPF_W | BPF_IND, offsetof(struct tcphdr, th_seq)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 0, 0, flags & TH_RST ? 1 : 0),
		BPF_STMT(BPF_RET | BPF_K, UINT16_MAX),
		BPF_STMT(BPF_RET | BPF_K, 0),
	};
	struct sock_fprog program = { ARRAY_LEN(steps), steps };

	return setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof(program));
}

int gateway_filter_resets(int fd)
{
	return filter(fd, LOOPBACK_INDEX, TH_RST | TH_ACK);
}

static int build(int sysctls, int sandbox, struct error *err)
{
	AUTO_CLOSE int sandbox_network = ioctl(sandbox, SIOCGSKNS);
	int on = 1, mark = LISTENER_MARK;

	/* The devices would announce themselves in IPv6, and take longer to start. */
	init_write_setting(sysctls, "net/ipv6/conf/default/disable_ipv6", "1");
	if (sandbox_network < 0 || add_address(sandbox) < 0 || add_tcp_rule(sandbox, 1, TABLE) < 0)
		return error_errno(err, "this kernel cannot route by protocol");
	if (unshare(CLONE_NEWNET) < 0)
		return error_errno(err, "a second network namespace cannot be made");
	init_write_setting(sysctls, "net/ipv6/conf/default/disable_ipv6", "1");
	/* A namespace inherits this check, which the rule that discards would fail. */
	if (init_write_setting(sysctls, "net/ipv4/conf/all/rp_filter", "0") < 0 ||
	    init_write_setting(sysctls, "net/ipv4/conf/default/rp_filter", "0") < 0)
		return error_errno(err, "/proc/sys/net cannot be written");

	AUTO_CLOSE int gateway = open_netlink();
	if (add_pair(gateway, sandbox_network) < 0)
		return error_errno(err, "this kernel cannot make a veth device");
	int syns = socket(AF_INET, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, IPPROTO_TCP);
	if (syns < 0 || filter(syns, GATEWAY_INDEX, TH_SYN) < 0 ||
	    setsockopt(syns, IPPROTO_IP, IP_HDRINCL, &on, sizeof(on)) < 0 ||
	    setsockopt(syns, SOL_SOCKET, SO_MARK, &mark, sizeof(mark)) < 0 ||
	    bring_up(gateway, LOOPBACK_INDEX) < 0 || bring_up(gateway, GATEWAY_INDEX) < 0 ||
	    bring_up(sandbox, SANDBOX_INDEX) < 0 || await_carrier(gateway) < 0 ||
	    add_routes(gateway, sandbox) < 0) {
		fd_close(&syns);
		return error_errno(err, "the gateway cannot be set up");
	}
	return syns;
}

void gateway_serve(struct link *parent, void *sysctls)
{
	struct error err;
	int sandbox = open_netlink(), syns = build(*(int *)sysctls, sandbox, &err);

	if (syns < 0)
		change_route(sandbox, RTM_DELROUTE, TABLE, RTN_UNICAST, LOOPBACK_INDEX, 0);
	job_send_fd(parent, syns, &err);
}

int gateway_listen(int fd, uint32_t address, int port)
{
	struct sockaddr_in dialled = { .sin_family = AF_INET,
				       .sin_addr = { htonl(address) },
				       .sin_port = htons((uint16_t)port) };
	int on = 1, mark = LISTENER_MARK;

	if (fd >= 0 && (setsockopt(fd, IPPROTO_IP, IP_TRANSPARENT, &on, sizeof(on)) < 0 ||
			setsockopt(fd, SOL_SOCKET, SO_MARK, &mark, sizeof(mark)) < 0))
		fd_close(&fd);
	return net_listen(fd, (struct sockaddr *)&dialled, sizeof(dialled));
}
