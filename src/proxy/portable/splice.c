/* Only Linux has splice(), so here no pipe is ever held and tunnels copy. */

#include "proxy/splice.h"

ssize_t splice_move(struct splice_pool *pool, struct splice_pipe **held, struct stream *from,
		    struct stream *to)
{
	(void)pool;
	(void)held;
	(void)from;
	(void)to;
	return -1;
}

bool splice_flush(struct splice_pool *pool, struct splice_pipe **held, struct stream *to)
{
	(void)pool;
	(void)held;
	(void)to;
	return true;
}

void splice_drop(struct splice_pool *pool, struct splice_pipe **pipe)
{
	(void)pool;
	(void)pipe;
}
