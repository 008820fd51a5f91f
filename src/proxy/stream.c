#include "proxy/stream.h"

#include <errno.h>
#include <sys/socket.h>

#include "proxy/inspect/tls.h"

size_t stream_note_read(struct stream *end, ssize_t result)
{
	if (result > 0) {
		end->received += (size_t)result;
		return (size_t)result;
	}
	if (result == 0)
		end->ended = true;
	else if (errno == EAGAIN)
		watch_blocked(end->watch, UV_READABLE);
	else if (errno != EINTR)
		end->ended = end->broken = end->deaf = true;
	return 0;
}

size_t stream_note_write(struct stream *end, ssize_t result)
{
	if (result > 0) {
		end->sent += (size_t)result;
		return (size_t)result;
	}
	/* The kernel reports a reset once, so the next read would find a clean end. */
	end->broken |= result < 0 && errno == ECONNRESET;
	if (result < 0 && errno == EAGAIN)
		watch_blocked(end->watch, UV_WRITABLE);
	else if (result == 0 || errno != EINTR)
		end->deaf = true;
	return 0;
}

size_t stream_receive(struct stream *end, char *bytes, size_t max)
{
	size_t len = 0;

	while (!len && end->watch->readable && !end->ended)
		len = stream_note_read(end, recv(end->watch->fd, bytes, max, 0));
	/* This saves the call that would only say so. */
	if (len && len < max && !end->watch->ending)
		watch_blocked(end->watch, UV_READABLE);
	return len;
}

bool stream_fill(struct stream *end)
{
	/* Shared, so that a connection allocates only for what has arrived. */
	static char bytes[STREAM_READ_MAX];

	if (end->ended)
		return false;
	size_t len = end->tls ? tls_read(end, bytes, sizeof(bytes))
			      : stream_receive(end, bytes, sizeof(bytes));
	buf_add(&end->in, bytes, len);
	return len || end->ended;
}

void stream_consume(struct stream *end, size_t len)
{
	if (len == end->in.len)
		buf_release(&end->in);
	else
		buf_drop(&end->in, len);
}

/* Returns how much is dealt with: sent, or of no more use. */
static size_t transmit(struct stream *end, const char *bytes, size_t len)
{
	size_t done = 0;

	while (done < len && end->watch->writable && !end->deaf)
		done += stream_note_write(
			end, send(end->watch->fd, bytes + done, len - done, MSG_NOSIGNAL));
	return end->deaf ? len : done;
}

void stream_write(struct stream *end, const void *bytes, size_t len)
{
	if (end->tls) {
		tls_write(end, bytes, len);
		stream_flush(end);
		return;
	}
	size_t done = end->out.len ? 0 : transmit(end, bytes, len);

	if (done < len)
		buf_add(&end->out, (const char *)bytes + done, len - done);
}

bool stream_flush(struct stream *end)
{
	if (!end->out.len)
		return true;
	size_t done = transmit(end, end->out.data, end->out.len);
	if (done == end->out.len)
		buf_release(&end->out);
	else
		buf_drop(&end->out, done);
	return !end->out.len;
}

void stream_finish(struct stream *end)
{
	if (end->tls && !end->deaf)
		tls_say_goodbye(end);
	if (!stream_flush(end))
		return;
	if (!end->deaf)
		shutdown(end->watch->fd, SHUT_WR);
	end->deaf = true;
}

void stream_abort(struct stream *end)
{
	struct linger at_once = { .l_onoff = 1 };

	if (end->watch)
		setsockopt(end->watch->fd, SOL_SOCKET, SO_LINGER, &at_once, sizeof(at_once));
}

void stream_close(struct stream *end)
{
	watch_close(&end->watch);
	tls_free(end->tls);
	buf_release(&end->in);
	buf_release(&end->out);
	*end = (struct stream){ 0 };
}
