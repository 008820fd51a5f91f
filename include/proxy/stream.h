#pragma once

/* One side of a connection: a socket, and the bytes on their way from it and to it. */

#include "base/file.h"
#include "base/poller.h"

/* The most that one read takes, and so about the most that a stalled direction holds. */
#define STREAM_READ_MAX (128 * KIB)

struct stream {
	struct watch *watch; /* NULL when not connected */
	struct ssl_st *tls;  /* NULL while the bytes travel bare */
	struct buf early;    /* read from the socket before TLS began */
	struct buf in;	     /* read, and not yet used */
	struct buf out;	     /* written, and not yet taken by the kernel */
	/* In a tunnel: read, and held in the kernel for the other side. */
	struct splice_pipe *piped;
	uint64_t sent, received;
	bool bulk;    /* its last read was long enough to splice the next */
	bool ended;   /* nothing more will be read */
	bool broken;  /* ...because of an error */
	bool aborted; /* closing it will reset the connection */
	bool deaf;    /* nothing more can be written */
};

/* Appends to `in`. Returns whether anything happened: bytes came, or the input ended. */
bool stream_fill(struct stream *stream);

/* Removes used bytes from `in`, whose memory goes back when it is empty. */
void stream_consume(struct stream *stream, size_t len);

/* Always takes everything, so write only once stream_flush() has returned true. */
void stream_write(struct stream *stream, const void *bytes, size_t len);

/* Returns whether `out` is now empty. */
bool stream_flush(struct stream *stream);

/* Tells the peer that nothing more will come. Repeat it, when `out` is empty, until `deaf`. */
void stream_finish(struct stream *stream);

/* Reads from the socket itself, beneath any TLS. */
size_t stream_receive(struct stream *stream, char *bytes, size_t max);

/* Take the result of a system call on the socket, and return how many bytes it moved. */
size_t stream_note_read(struct stream *stream, ssize_t result);
size_t stream_note_write(struct stream *stream, ssize_t result);

/* Makes stream_close() reset the connection, which discards what the kernel still holds. */
void stream_abort(struct stream *stream);

/* Leaves the stream zeroed. */
void stream_close(struct stream *stream);
