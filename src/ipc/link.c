#include "ipc/link.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "ipc/frame.h"

#define READ_MAX (64 * KIB)

/* macOS installs the descriptors that arrive even if there is no room to name them. */
#define KERNEL_FDS_MAX 512

/* macOS lacks it, and there the supervisor is sent no descriptor. */
#ifndef MSG_CMSG_CLOEXEC
#define MSG_CMSG_CLOEXEC 0
#endif

union control {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(KERNEL_FDS_MAX * sizeof(int))];
};

void link_open(struct link *link, int socket, enum peer peer)
{
	*link = (struct link){ .watch = xcalloc(1, sizeof(struct watch)), .peer = peer };
	*link->watch = (struct watch){ .fd = socket, .readable = true, .writable = true };
}

static bool is_polled(const struct link *link)
{
	return link->watch && link->watch->ready;
}

static void note_blocked(struct link *link, int which)
{
	if (is_polled(link))
		watch_blocked(link->watch, which);
	else
		*(which == UV_READABLE ? &link->watch->readable : &link->watch->writable) = false;
}

static void drop(struct attachments *list, size_t index)
{
	struct attachment *item = &list->items[index];

	for (size_t i = 0; item->owned && i < item->count; i++)
		fd_close(&item->fds[i]);
	memmove(item, item + 1, (--list->len - index) * sizeof(*item));
	if (!list->len) {
		free(list->items);
		list->items = NULL;
	}
}

static ssize_t send_attached(int socket, const char *bytes, size_t len,
			     const struct attachment *attachment)
{
	union control control = { 0 };
	size_t size = attachment->count * sizeof(int);
	struct msghdr header = { .msg_iov = &(struct iovec){ (void *)bytes, len },
				 .msg_iovlen = 1,
				 .msg_control = &control,
				 .msg_controllen = CMSG_SPACE(size) };

	control.header.cmsg_len = CMSG_LEN(size);
	control.header.cmsg_level = SOL_SOCKET;
	control.header.cmsg_type = SCM_RIGHTS;
	memcpy(CMSG_DATA(&control.header), attachment->fds, size);
	return sendmsg(socket, &header, MSG_NOSIGNAL);
}

/* Each system call carries the descriptors of one message at most, so each read does too. */
void link_flush(struct link *link)
{
	struct attachments *leaving = &link->leaving;
	size_t done = 0;

	while (done < link->out.len && link->watch->writable && !link->ended) {
		const char *bytes = link->out.data + done;
		size_t len = (leaving->len > 1 ? leaving->items[1].offset : link->out.len) - done;
		ssize_t sent = leaving->len
				       ? send_attached(link->watch->fd, bytes, len, leaving->items)
				       : send(link->watch->fd, bytes, len, MSG_NOSIGNAL);

		if (sent > 0) {
			done += (size_t)sent;
			if (leaving->len)
				drop(leaving, 0);
		} else if (errno == EAGAIN) {
			note_blocked(link, UV_WRITABLE);
		} else if (errno == EPIPE || errno == ECONNRESET) {
			/* What the other side sent before it went is still to be read. */
			done = link->out.len;
			while (leaving->len)
				drop(leaving, 0);
		} else {
			/* Too little memory, and too many descriptors in flight, are states that
			 * pass. */
			link->ended = errno != EINTR && errno != ENOBUFS && errno != ENOMEM &&
				      errno != ETOOMANYREFS && errno != EMSGSIZE;
			break;
		}
	}
	for (size_t i = 0; i < leaving->len; i++)
		leaving->items[i].offset -=
			done < leaving->items[i].offset ? done : leaving->items[i].offset;
	if (done == link->out.len && link->out.cap > READ_MAX)
		buf_release(&link->out);
	else if (done)
		buf_drop(&link->out, done);
}

bool link_send(struct link *link, const struct message *message)
{
	struct attachment attachment = { .offset = link->out.len,
					 .count = message_shapes[message->type].fd_count };

	if (!link->watch || link->ended)
		return true;
	frame_format(&link->out, message);
	if (!attachment.count)
		return true;
	memcpy(attachment.fds, message->fds, sizeof(attachment.fds));
	*ARRAY_PUSH(link->leaving.items, link->leaving.len) = attachment;
	link_flush(link);
	if (!link->leaving.len)
		return true;
	/* The caller may close its descriptors before the socket has room. */
	struct attachment *queued = &link->leaving.items[link->leaving.len - 1];
	bool copied = true;
	for (size_t i = 0; i < queued->count; i++)
		copied &= (queued->fds[i] = fcntl(queued->fds[i], F_DUPFD_CLOEXEC, 0)) >= 0;
	queued->owned = true;
	if (copied)
		return true;

	/* No byte of a message leaves before its descriptors, so all of it can be taken back. */
	buf_resize(&link->out, queued->offset);
	drop(&link->leaving, link->leaving.len - 1);
	return false;
}

/* The kernel drops those for which this process has no room. */
static void take_descriptors(struct link *link, struct msghdr *header)
{
	struct attachment attachment = { .count = MESSAGE_FDS, .fds = { -1, -1 }, .owned = true };
	size_t count = 0;

	for (struct cmsghdr *part = CMSG_FIRSTHDR(header); part; part = CMSG_NXTHDR(header, part))
		for (size_t at = 0; part->cmsg_type == SCM_RIGHTS && CMSG_LEN(at) < part->cmsg_len;
		     at += sizeof(int)) {
			int fd;

			memcpy(&fd, CMSG_DATA(part) + at, sizeof(fd));
			if (link->peer == PEER_TRUSTED && count < MESSAGE_FDS)
				attachment.fds[count++] = fd;
			else
				close(fd);
		}
	if (link->peer == PEER_TRUSTED)
		*ARRAY_PUSH(link->arrived.items, link->arrived.len) = attachment;
	else
		link->got_descriptor = true;
}

bool link_receive(struct link *link)
{
	union control control;
	static char bytes[READ_MAX];
	struct msghdr header = { .msg_iov = &(struct iovec){ bytes, sizeof(bytes) },
				 .msg_iovlen = 1,
				 .msg_control = &control,
				 .msg_controllen = sizeof(control) };

	if (!link->watch->readable)
		return false;
	ssize_t len = recvmsg(link->watch->fd, &header, MSG_CMSG_CLOEXEC);
	/* Where Linux drops descriptors for which there is no room, macOS fails once, and keeps the
	 * bytes. */
	if (len < 0 && (errno == EMFILE || errno == EMSGSIZE)) {
		take_descriptors(link, &(struct msghdr){ 0 });
		return true;
	}
	if (len < 0 && errno == EAGAIN)
		note_blocked(link, UV_READABLE);
	else if (len == 0 || (len < 0 && errno != EINTR))
		link->ended = true;
	if (len <= 0)
		return false;
	buf_add(&link->in, bytes, (size_t)len);

	if (header.msg_controllen || (header.msg_flags & MSG_CTRUNC))
		take_descriptors(link, &header);
	return true;
}

/* `earlier` counts the messages before this one that have descriptors, and are still queued. */
static void attach(struct link *link, struct message *message, size_t earlier)
{
	if (!message_shapes[message->type].fd_count || earlier >= link->arrived.len)
		return;
	memcpy(message->fds, link->arrived.items[earlier].fds, sizeof(message->fds));
	link->arrived.items[earlier].owned = false;
	drop(&link->arrived, earlier);
}

int link_next(struct link *link, struct message *message, struct error *err)
{
	if (link->got_descriptor)
		return error_set(err, "a descriptor");
	ssize_t len = frame_parse(message, buf_str(&link->in) + link->parsed,
				  link->in.len - link->parsed, link->peer, err);

	if (len > 0) {
		link->parsed += (size_t)len;
		attach(link, message, 0);
		return 1;
	}
	if (link->parsed == link->in.len && link->in.cap > READ_MAX)
		buf_release(&link->in);
	else if (link->parsed)
		buf_drop(&link->in, link->parsed);
	link->parsed = 0;
	return (int)len;
}

void link_wait(struct link *link, int timeout_ms)
{
	link->watch->readable = link->watch->writable = true;
	poll(&(struct pollfd){ link->watch->fd, POLLIN | (link->out.len ? POLLOUT : 0), 0 }, 1,
	     timeout_ms);
	link_flush(link);
}

void link_send_now(struct link *link, const struct message *message)
{
	link_send(link, message);
	while (link->watch && link->out.len && !link->ended) {
		link->watch->writable = true;
		link_flush(link);
		if (link->out.len && link->watch->writable)
			uv_sleep(1);
		else if (link->out.len)
			poll(&(struct pollfd){ link->watch->fd, POLLOUT, 0 }, 1, -1);
	}
}

int link_await(struct link *link, struct message *message, int timeout_ms, struct error *err)
{
	int64_t deadline_ms = clock_now_ms() + timeout_ms;

	for (bool looked = false;; looked = true) {
		int found = link->watch ? link_next(link, message, err) : 0;
		int64_t left_ms = deadline_ms - clock_now_ms();

		if (found < 0) {
			AUTO_FREE char *what = xstrdup(err->text);

			return error_set(err, "sent %s", what);
		}
		if (found)
			return 1;
		if (link->ended || !link->watch)
			return error_set(err, "has died");
		if (looked && timeout_ms >= 0 && left_ms <= 0)
			return 0;
		link_wait(link, timeout_ms < 0 ? -1 : left_ms > 0 ? (int)left_ms : 0);
		link_receive(link);
	}
}

void link_await_end(struct link *link, int timeout_ms)
{
	int64_t deadline_ms = clock_now_ms() + timeout_ms;

	for (int64_t left_ms;
	     link->watch && !link->ended && (left_ms = deadline_ms - clock_now_ms()) > 0;) {
		link_wait(link, (int)left_ms);
		link_receive(link);
		buf_resize(&link->in, link->parsed);
	}
}

bool link_try_call(struct link *link, const struct message *request, struct message *result)
{
	link_send(link, request);
	for (size_t at = link->parsed, earlier = 0; !link->ended;) {
		ssize_t len = frame_parse(result, buf_str(&link->in) + at, link->in.len - at,
					  PEER_TRUSTED, IGNORE_ERROR);

		if (!len) {
			link_wait(link, -1);
			link_receive(link);
		} else if (result->type != ANSWER_RESULT && result->type != ANSWER_RESULT_WITH_FD) {
			earlier += message_shapes[result->type].fd_count > 0;
			message_release(result);
			at += (size_t)len;
		} else {
			size_t end = at + (size_t)len;

			memmove(link->in.data + at, link->in.data + end, link->in.len - end);
			buf_resize(&link->in, link->in.len - (size_t)len);
			attach(link, result, earlier);
			return true;
		}
	}
	return false;
}

void link_call(struct link *link, const struct message *request, struct message *result)
{
	if (!link_try_call(link, request, result))
		_exit(EXIT_PROJBOX);
}

int link_release(struct link *link)
{
	int socket = link->watch->fd;

	link->watch->fd = -1;
	link_close(link);
	return socket;
}

void link_close(struct link *link)
{
	if (is_polled(link))
		watch_close(&link->watch);
	if (link->watch)
		fd_close(&link->watch->fd);
	free(link->watch);
	buf_release(&link->in);
	buf_release(&link->out);
	while (link->arrived.len)
		drop(&link->arrived, 0);
	while (link->leaving.len)
		drop(&link->leaving, 0);
	*link = (struct link){ .ended = true };
}
