#pragma once

/* One end of a connection: a socket, and the bytes on their way from it and to it. */

#include "base/file.h"
#include "proxy/watch.h"

/* The most that one read takes, and so about the most that a stalled direction holds. */
#define END_READ_MAX (128 * KIB)

struct end {
	struct watch *watch; /* NULL when not connected */
	struct tls *tls;     /* NULL while the bytes travel bare */
	struct buf in;	     /* read, and not yet used */
	struct buf out;	     /* written, and not yet taken by the kernel */
	uint64_t sent, received;
	bool ended;  /* nothing more will be read */
	bool broken; /* ...because of an error */
	bool deaf;   /* nothing more can be written */
};

/* Appends to `in`. Returns whether anything happened: bytes came, or the input ended. */
bool end_fill(struct end *end);

/* Removes used bytes from `in`, whose memory goes back when it is empty. */
void end_consume(struct end *end, size_t len);

/* Always takes everything, so write only once end_flush() has returned true. */
void end_write(struct end *end, const void *bytes, size_t len);

/* Returns whether `out` is now empty. */
bool end_flush(struct end *end);

/* Tells the peer that nothing more will come. Repeat it, when `out` is empty, until `deaf`. */
void end_finish(struct end *end);

/* Reads from the socket itself, beneath any TLS. */
size_t end_receive(struct end *end, char *bytes, size_t max);

/* Take the result of a system call on the socket, and return how many bytes it moved. */
size_t end_note_read(struct end *end, ssize_t result);
size_t end_note_write(struct end *end, ssize_t result);

/* Makes end_close() reset the connection, so that what the kernel still holds is not delivered. */
void end_abort(struct end *end);

/* Leaves the end zeroed. */
void end_close(struct end *end);
