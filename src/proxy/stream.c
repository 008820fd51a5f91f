#include "proxy/stream.h"

#include <errno.h>
#include <sys/socket.h>

#include "proxy/tls.h"

size_t stream_note_read(struct stream *stream, ssize_t result)
{
	if (result > 0) {
		stream->received += (size_t)result;
		return (size_t)result;
	}
	if (result == 0)
		stream->ended = true;
	else if (errno == EAGAIN)
		watch_blocked(stream->watch, UV_READABLE);
	else if (errno != EINTR)
		stream->ended = stream->broken = stream->deaf = true;
	return 0;
}

size_t stream_note_write(struct stream *stream, ssize_t result)
{
	if (result > 0) {
		stream->sent += (size_t)result;
		return (size_t)result;
	}
	/* The kernel reports a reset once, so the next read would find a clean end. */
	stream->broken |= result < 0 && errno == ECONNRESET;
	if (result < 0 && errno == EAGAIN)
		watch_blocked(stream->watch, UV_WRITABLE);
	else if (result == 0 || errno != EINTR)
		stream->deaf = true;
	return 0;
}

size_t stream_receive(struct stream *stream, char *bytes, size_t max)
{
	size_t len = 0;

	while (!len && stream->watch->readable && !stream->ended)
		len = stream_note_read(stream, recv(stream->watch->fd, bytes, max, 0));
	/* This saves the call that would only say so. */
	if (len && len < max && !stream->watch->ending)
		watch_blocked(stream->watch, UV_READABLE);
	return len;
}

bool stream_fill(struct stream *stream)
{
	/* Shared, so that a connection allocates only for what has arrived. */
	static char bytes[STREAM_READ_MAX];

	if (stream->ended)
		return false;
	size_t len = stream->tls ? tls_read(stream, bytes, sizeof(bytes))
				 : stream_receive(stream, bytes, sizeof(bytes));
	buf_add(&stream->in, bytes, len);
	return len || stream->ended;
}

void stream_consume(struct stream *stream, size_t len)
{
	if (len == stream->in.len)
		buf_release(&stream->in);
	else
		buf_drop(&stream->in, len);
}

/* Returns how much is dealt with: sent, or of no more use. */
static size_t transmit(struct stream *stream, const char *bytes, size_t len)
{
	size_t done = 0;

	while (done < len && stream->watch->writable && !stream->deaf)
		done += stream_note_write(
			stream, send(stream->watch->fd, bytes + done, len - done, MSG_NOSIGNAL));
	return stream->deaf ? len : done;
}

void stream_write(struct stream *stream, const void *bytes, size_t len)
{
	if (stream->tls) {
		tls_write(stream, bytes, len);
		stream_flush(stream);
		return;
	}
	size_t done = stream->out.len ? 0 : transmit(stream, bytes, len);

	if (done < len)
		buf_add(&stream->out, (const char *)bytes + done, len - done);
}

bool stream_flush(struct stream *stream)
{
	if (!stream->out.len)
		return true;
	size_t done = transmit(stream, stream->out.data, stream->out.len);
	if (done == stream->out.len)
		buf_release(&stream->out);
	else
		buf_drop(&stream->out, done);
	return !stream->out.len;
}

void stream_finish(struct stream *stream)
{
	if (stream->tls && !stream->deaf)
		tls_say_goodbye(stream);
	if (!stream_flush(stream))
		return;
	if (!stream->deaf)
		shutdown(stream->watch->fd, SHUT_WR);
	stream->deaf = true;
}

void stream_abort(struct stream *stream)
{
	struct linger at_once = { .l_onoff = 1 };

	stream->aborted = true;
	if (stream->watch)
		setsockopt(stream->watch->fd, SOL_SOCKET, SO_LINGER, &at_once, sizeof(at_once));
}

void stream_close(struct stream *stream)
{
	watch_close(&stream->watch);
	SSL_free(stream->tls);
	buf_release(&stream->early);
	buf_release(&stream->in);
	buf_release(&stream->out);
	*stream = (struct stream){ 0 };
}
