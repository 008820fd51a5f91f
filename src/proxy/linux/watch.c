/*
 * An edge-triggered epoll set, itself polled by the loop. A descriptor costs one system call in its
 * whole life, where a uv_poll_t costs five and two more for each change of interest.
 */

#include "proxy/watch.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>

#define BATCH 256

struct entry {
	struct watch watch;
	struct watcher *watcher;
	uint32_t serial;
};

/*
 * Events name a descriptor and a serial number rather than a pointer: one may arrive for a watch
 * that was closed earlier in its batch, or whose socket a forked child still holds.
 */
struct watcher {
	uv_poll_t poll;
	int fd;
	struct entry **by_fd;
	size_t size;
	uint32_t serial;
};

static void dispatch(uv_poll_t *poll, int status, int which)
{
	struct watcher *watcher = poll->data;
	struct epoll_event events[BATCH];
	int count = epoll_wait(watcher->fd, events, BATCH, 0);

	(void)status;
	(void)which;
	for (int i = 0; i < count; i++) {
		struct entry *entry = watcher->by_fd[(uint32_t)events[i].data.u64];
		uint32_t got = events[i].events;

		if (!entry || entry->serial != events[i].data.u64 >> 32)
			continue;
		entry->watch.readable |= (got & (EPOLLIN | EPOLLERR | EPOLLHUP)) != 0;
		entry->watch.writable |= (got & (EPOLLOUT | EPOLLERR | EPOLLHUP)) != 0;
		entry->watch.ending |= (got & (EPOLLRDHUP | EPOLLPRI | EPOLLERR | EPOLLHUP)) != 0;
		entry->watch.ready(entry->watch.context);
	}
}

struct watcher *watcher_new(uv_loop_t *loop)
{
	struct watcher *watcher = xcalloc(1, sizeof(*watcher));

	watcher->fd = epoll_create1(EPOLL_CLOEXEC);
	if (watcher->fd < 0 || uv_poll_init(loop, &watcher->poll, watcher->fd) < 0) {
		fd_close(&watcher->fd);
		free(watcher);
		return NULL;
	}
	watcher->poll.data = watcher;
	uv_poll_start(&watcher->poll, UV_READABLE, dispatch);
	return watcher;
}

static void closed(uv_handle_t *handle)
{
	struct watcher *watcher = handle->data;

	fd_close(&watcher->fd);
	free(watcher->by_fd);
	free(watcher);
}

void watcher_free(struct watcher *watcher)
{
	if (watcher)
		uv_close((uv_handle_t *)&watcher->poll, closed);
}

static int subscribe(const struct entry *entry, int operation)
{
	struct epoll_event event = {
		.events = EPOLLIN | EPOLLOUT | EPOLLRDHUP | EPOLLPRI | EPOLLET,
		.data.u64 = (uint64_t)entry->serial << 32 | (uint32_t)entry->watch.fd,
	};

	return epoll_ctl(entry->watcher->fd, operation, entry->watch.fd, &event);
}

struct watch *watch_new(struct watcher *watcher, int fd, void (*ready)(void *context),
			void *context)
{
	if (fd < 0)
		return NULL;
	struct entry *entry = xcalloc(1, sizeof(*entry));

	*entry = (struct entry){ { .fd = fd, .ready = ready, .context = context },
				 watcher,
				 ++watcher->serial };
	while (watcher->size <= (size_t)fd)
		watcher->by_fd = mem_grow(watcher->by_fd, watcher->size++, sizeof(struct entry *));
	if (subscribe(entry, EPOLL_CTL_ADD) < 0) {
		fd_close(&fd);
		free(entry);
		return NULL;
	}
	watcher->by_fd[fd] = entry;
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

	entry->watcher->by_fd[fd] = NULL;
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
