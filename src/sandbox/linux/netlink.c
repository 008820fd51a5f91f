#include "sandbox/linux/netlink.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

static void add_padded(struct buf *request, const void *bytes, size_t len)
{
	buf_add(request, bytes, len);
	buf_add(request, "\0\0\0", NLMSG_ALIGN(len) - len);
}

void netlink_begin(struct buf *request, int type, int flags, const void *body, size_t len)
{
	struct nlmsghdr header = { .nlmsg_type = (uint16_t)type,
				   .nlmsg_flags = (uint16_t)(NLM_F_REQUEST | NLM_F_ACK | flags) };

	add_padded(request, &header, sizeof(header));
	add_padded(request, body, len);
}

size_t netlink_add(struct buf *request, int type, const void *value, size_t len)
{
	struct rtattr header = { (uint16_t)RTA_LENGTH(len), (uint16_t)type };
	size_t offset = request->len;

	add_padded(request, &header, sizeof(header));
	add_padded(request, value, len);
	return offset;
}

void netlink_add_32(struct buf *request, int type, uint32_t value)
{
	netlink_add(request, type, &value, sizeof(value));
}

void netlink_close_nest(struct buf *request, size_t offset)
{
	memcpy(request->data + offset, &(uint16_t){ (uint16_t)(request->len - offset) },
	       sizeof(uint16_t));
}

int netlink_call(int fd, struct buf *request)
{
	struct {
		struct nlmsghdr header;
		struct nlmsgerr result;
	} reply;

	memcpy(request->data, &(uint32_t){ (uint32_t)request->len }, sizeof(uint32_t));
	ssize_t sent = send(fd, request->data, request->len, 0);
	buf_resize(request, 0);
	if (sent < 0 || recv(fd, &reply, sizeof(reply), 0) < 0)
		return -1;
	errno = -reply.result.error;
	return errno ? -1 : 0;
}
