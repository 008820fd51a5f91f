#include "proxy/splice.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#define PIPE_BYTES MIB

struct splice_pipe {
	int fds[2];
	size_t len;
};

static struct splice_pipe *take(struct splice_pool *pool)
{
	struct splice_pipe *pipe = pool->spare;
	int fds[2];

	pool->spare = NULL;
	if (pipe || pool->count == SPLICE_MAX_PIPES || pipe2(fds, O_NONBLOCK | O_CLOEXEC) < 0)
		return pipe;
	/* The user's quota of pipe memory may refuse this; the pipe then has its usual size. */
	fcntl(fds[0], F_SETPIPE_SZ, (int)PIPE_BYTES);
	pipe = xcalloc(1, sizeof(*pipe));
	pipe->fds[0] = fds[0];
	pipe->fds[1] = fds[1];
	pool->count++;
	return pipe;
}

void splice_drop(struct splice_pool *pool, struct splice_pipe **pipe)
{
	if (!*pipe)
		return;
	fd_close(&(*pipe)->fds[0]);
	fd_close(&(*pipe)->fds[1]);
	free(*pipe);
	*pipe = NULL;
	pool->count--;
}

bool splice_flush(struct splice_pool *pool, struct splice_pipe **held, struct stream *to)
{
	struct splice_pipe *pipe = *held;

	if (!pipe)
		return true;
	while (pipe->len && to->watch->writable && !to->deaf)
		pipe->len -= stream_note_write(to, splice(pipe->fds[0], NULL, to->watch->fd, NULL,
							  pipe->len, SPLICE_F_NONBLOCK));
	if (pipe->len && !to->deaf)
		return false;
	/* Only an empty pipe may serve another tunnel. */
	if (pipe->len || pool->spare)
		splice_drop(pool, held);
	else
		pool->spare = pipe;
	*held = NULL;
	return true;
}

ssize_t splice_move(struct splice_pool *pool, struct splice_pipe **held, struct stream *from,
		    struct stream *to)
{
	/* splice() stops for good at urgent data, and may take it for the end. */
	if (from->watch->ending || !(*held = take(pool)))
		return -1;
	size_t len = stream_note_read(from, splice(from->watch->fd, NULL, (*held)->fds[1], NULL,
						   PIPE_BYTES, SPLICE_F_NONBLOCK));

	(*held)->len = len;
	splice_flush(pool, held, to);
	return (ssize_t)len;
}
