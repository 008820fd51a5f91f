/*
 * An edge-triggered epoll set, itself polled by the loop. A descriptor costs one system call in its
 * whole life, where a uv_poll_t costs five and two more for each change of interest.
 */

#include "base/poller.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>

#define BATCH 256

struct entry {
	struct watch watch;
	struct poller *poller;
	uint32_t serial;
};

/*
 * Events name a descriptor and a serial number rather than a pointer: one may arrive for a watch
 * that was closed earlier in its batch, or whose socket a forked child still holds.
 */
struct poller {
	uv_poll_t poll;
	int fd;
	struct entry **by_fd;
	size_t size;
	uint32_t serial;
};

static void dispatch(uv_poll_t *poll, int status, int which)
{
	struct poller *poller = poll->data;
	struct epoll_event events[BATCH];
	int count = epoll_wait(poller->fd, events, BATCH, 0);

	(void)status;
	(void)which;
	for (int i = 0; i < count; i++) {
		struct entry *entry = poller->by_fd[(uint32_t)events[i].data.u64];
		uint32_t got = events[i].events;

		if (!entry || entry->serial != events[i].data.u64 >> 32)
			continue;
		entry->watch.readable |= (got & (EPOLLIN | EPOLLERR | EPOLLHUP)) != 0;
		entry->watch.writable |= (got & (EPOLLOUT | EPOLLERR | EPOLLHUP)) != 0;
		entry->watch.ending |= (got & (EPOLLRDHUP | EPOLLPRI | EPOLLERR | EPOLLHUP)) != 0;
		entry->watch.ready(entry->watch.context);
	}
}

struct poller *poller_new(uv_loop_t *loop)
{
	struct poller *poller = xcalloc(1, sizeof(*poller));

	poller->fd = epoll_create1(EPOLL_CLOEXEC);
	if (poller->fd < 0 || uv_poll_init(loop, &poller->poll, poller->fd) < 0) {
		fd_close(&poller->fd);
		free(poller);
		return NULL;
	}
	poller->poll.data = poller;
	uv_poll_start(&poller->poll, UV_READABLE, dispatch);
	return poller;
}

static void closed(uv_handle_t *handle)
{
	struct poller *poller = handle->data;

	fd_close(&poller->fd);
	free(poller->by_fd);
	free(poller);
}

void poller_free(struct poller *poller)
{
	if (poller)
		uv_close((uv_handle_t *)&poller->poll, closed);
}

static int subscribe(const struct entry *entry, int operation)
{
	struct epoll_event event = {
		.events = EPOLLIN | EPOLLOUT | EPOLLRDHUP | EPOLLPRI | EPOLLET,
		.data.u64 = (uint64_t)entry->serial << 32 | (uint32_t)entry->watch.fd,
	};

	return epoll_ctl(entry->poller->fd, operation, entry->watch.fd, &event);
}

struct watch *watch_new(struct poller *poller, int fd, void (*ready)(void *context), void *context)
{
	if (fd < 0)
		return NULL;
	struct entry *entry = xcalloc(1, sizeof(*entry));

	*entry = (struct entry){ { .fd = fd, .ready = ready, .context = context },
				 poller,
				 ++poller->serial };
	while (poller->size <= (size_t)fd)
		poller->by_fd = mem_grow(poller->by_fd, poller->size++, sizeof(struct entry *));
	if (subscribe(entry, EPOLL_CTL_ADD) < 0) {
		fd_close(&fd);
		free(entry);
		return NULL;
	}
	poller->by_fd[fd] = entry;
	return &entry->watch;
}

void watch_blocked(struct watch *watch, int which)
{
	*(which == UV_READABLE ? &watch->readable : &watch->writable) = false;
}

void watch_yield(struct watch *watch)
{
	subscribe((struct entry *)watch, EPOLL_CTL_MOD);
}

static int forget(struct watch **watch)
{
	struct entry *entry = (struct entry *)*watch;
	int fd = entry->watch.fd;

	entry->poller->by_fd[fd] = NULL;
	free(entry);
	*watch = NULL;
	return fd;
}

int watch_release(struct watch **watch)
{
	subscribe((struct entry *)*watch, EPOLL_CTL_DEL);
	return forget(watch);
}

void watch_close(struct watch **watch)
{
	int fd = *watch ? forget(watch) : -1;

	fd_close(&fd);
}
