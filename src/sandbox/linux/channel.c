#include "sandbox/linux/channel.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

union control {
	struct cmsghdr header;
	char space[CMSG_SPACE(sizeof(int))];
};

int channel_open(int ends[2], struct error *err)
{
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return error_errno(err, "cannot open a channel to the sandbox");
	return 0;
}

int channel_send(int channel, const struct init_message *message, int fd)
{
	struct iovec data = { (void *)message, sizeof(*message) };
	struct msghdr header = { .msg_iov = &data, .msg_iovlen = 1 };
	union control control = { .space = { 0 } };
	ssize_t sent;

	if (fd >= 0) {
		control.header.cmsg_len = CMSG_LEN(sizeof(fd));
		control.header.cmsg_level = SOL_SOCKET;
		control.header.cmsg_type = SCM_RIGHTS;
		memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
		header.msg_control = &control;
		header.msg_controllen = sizeof(control);
	}
	while ((sent = sendmsg(channel, &header, MSG_NOSIGNAL)) < 0 && errno == EINTR)
		continue;
	return sent < 0 ? -1 : 0;
}

int channel_receive(int channel, struct init_message *message, int *fd)
{
	struct iovec data = { message, sizeof(*message) };
	union control control = { .space = { 0 } };
	struct msghdr header = { .msg_iov = &data,
				 .msg_iovlen = 1,
				 .msg_control = &control,
				 .msg_controllen = fd ? sizeof(control) : 0 };
	ssize_t received;

	while ((received = recvmsg(channel, &header, MSG_CMSG_CLOEXEC)) < 0 && errno == EINTR)
		continue;
	if (fd)
		*fd = -1;
	if (fd && received > 0 && control.header.cmsg_len == CMSG_LEN(sizeof(*fd)))
		memcpy(fd, CMSG_DATA(&control.header), sizeof(*fd));
	return received == sizeof(*message) ? 0 : -1;
}
