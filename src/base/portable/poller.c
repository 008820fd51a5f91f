/* A uv_poll_t for each descriptor, which polls for whatever the flags do not already promise. */

#include "base/poller.h"

#include <errno.h>
#include <stdlib.h>

struct poller {
	uv_loop_t *loop;
};

struct entry {
	struct watch watch;
	uv_poll_t poll;
};

struct poller *poller_new(uv_loop_t *loop)
{
	struct poller *poller = xcalloc(1, sizeof(*poller));

	poller->loop = loop;
	return poller;
}

void poller_free(struct poller *poller)
{
	free(poller);
}

static void dispatch(uv_poll_t *poll, int status, int which);

static void poll_for_missing(struct entry *entry)
{
	uv_poll_start(&entry->poll,
		      (entry->watch.readable ? 0 : UV_READABLE) |
			      (entry->watch.writable ? 0 : UV_WRITABLE),
		      dispatch);
}

static void dispatch(uv_poll_t *poll, int status, int which)
{
	struct entry *entry = poll->data;

	entry->watch.readable |= status < 0 || (which & UV_READABLE);
	entry->watch.writable |= status < 0 || (which & UV_WRITABLE);
	poll_for_missing(entry);
	entry->watch.ready(entry->watch.context);
}

struct watch *watch_new(struct poller *poller, int fd, void (*ready)(void *context), void *context)
{
	if (fd < 0)
		return NULL;
	struct entry *entry = xcalloc(1, sizeof(*entry));
	int status = uv_poll_init(poller->loop, &entry->poll, fd);

	if (status < 0) {
		fd_close(&fd);
		free(entry);
		errno = -status;
		return NULL;
	}
	/* libuv does not pass on kqueue's sign of an error or an end. */
	entry->watch =
		(struct watch){ .fd = fd, .ending = true, .ready = ready, .context = context };
	entry->poll.data = entry;
	poll_for_missing(entry);
	return &entry->watch;
}

void watch_blocked(struct watch *watch, int which)
{
	*(which == UV_READABLE ? &watch->readable : &watch->writable) = false;
	poll_for_missing((struct entry *)watch);
}

void watch_yield(struct watch *watch)
{
	uv_poll_start(&((struct entry *)watch)->poll, UV_READABLE | UV_WRITABLE, dispatch);
}

static void closed(uv_handle_t *handle)
{
	free(handle->data);
}

int watch_release(struct watch **watch)
{
	struct entry *entry = (struct entry *)*watch;

	uv_close((uv_handle_t *)&entry->poll, closed);
	*watch = NULL;
	return entry->watch.fd;
}

void watch_close(struct watch **watch)
{
	int fd = *watch ? watch_release(watch) : -1;

	fd_close(&fd);
}
