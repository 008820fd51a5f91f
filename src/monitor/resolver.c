/*
 * Each look-up has a detached thread, which shares no memory with the loop and reports through a
 * socket. So a resolver that hangs holds up neither other names nor the end of the run, as it
 * would in libuv's pool.
 */

#include "monitor/resolver.h"

#include <errno.h>
#include <netdb.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"

#define ANSWER_LIFE_MS 10000
#define FAILURE_LIFE_MS 500
#define THREAD_STACK (512 * KIB)

struct job {
	int fd;
	char name[HOST_MAX + 1];
};

/* Keeps the system's order within a family, and takes turns between the families. */
static void collect(struct answer *answer, const struct addrinfo *list)
{
	const struct addrinfo *next[2] = { list, list };

	for (int turn = 0; (next[0] || next[1]) && answer->count < RESOLVER_MAX_ADDRESSES;
	     turn = !turn) {
		const struct addrinfo *item = next[turn];

		while (item && (item->ai_family != list->ai_family) != turn)
			item = item->ai_next;
		if (item && address_from_socket(&answer->addresses[answer->count], item->ai_addr))
			answer->count++;
		next[turn] = item ? item->ai_next : NULL;
	}
}

static void *look_up(void *argument)
{
	struct job *job = argument;
	struct addrinfo hints = { .ai_socktype = SOCK_STREAM }, *list = NULL;
	struct lookup_result report = { 0 };

	report.status = getaddrinfo(job->name, NULL, &hints, &list);
	report.code = errno;
	if (report.status == 0) {
		collect(&report.answer, list);
		freeaddrinfo(list);
	}
	send(job->fd, &report, sizeof(report), MSG_NOSIGNAL);
	close(job->fd);
	free(job);
	return NULL;
}

/* Takes fd. Returns 0 or an errno. */
static int start_thread(const char *name, int fd)
{
	struct job *job = xcalloc(1, sizeof(*job));
	pthread_attr_t attributes;
	pthread_t thread;
	sigset_t all, before;

	job->fd = fd;
	snprintf(job->name, sizeof(job->name), "%s", name);
	pthread_attr_init(&attributes);
	pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
	pthread_attr_setstacksize(&attributes, THREAD_STACK);
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	int code = pthread_create(&thread, &attributes, look_up, job);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	pthread_attr_destroy(&attributes);
	if (code) {
		close(fd);
		free(job);
	}
	return code;
}

static void reported(void *context)
{
	struct lookup *entry = context;
	struct resolver *resolver = entry->resolver;

	if (!entry->watch->readable)
		return;
	ssize_t len = recv(entry->watch->fd, &entry->report, sizeof(entry->report), 0);
	if (len < 0 && errno == EAGAIN) {
		watch_blocked(entry->watch, UV_READABLE);
		return;
	}
	if (len != sizeof(entry->report))
		entry->report = (struct lookup_result){ .status = EAI_FAIL };
	watch_close(&entry->watch);
	resolver->running--;
	entry->expires_ms =
		uv_now(resolver->loop) + (entry->report.status ? FAILURE_LIFE_MS : ANSWER_LIFE_MS);
	resolver->answered(resolver->context);
}

static int start(struct lookup *entry, struct error *err)
{
	struct resolver *resolver = entry->resolver;
	uv_os_sock_t fds[2];

	if (resolver->running == RESOLVER_MAX_LOOKUPS)
		return error_set(err,
				 "cannot look up %s: %d look-ups are running, which is the limit",
				 entry->name, RESOLVER_MAX_LOOKUPS);
	int code = -uv_socketpair(SOCK_STREAM, 0, fds, UV_NONBLOCK_PIPE, 0);
	if (!code && (code = start_thread(entry->name, fds[1])))
		close(fds[0]);
	if (!code && !(entry->watch = watch_new(resolver->poller, fds[0], reported, entry)))
		code = errno;
	if (code)
		return error_set(err, "cannot look up %s: %s", entry->name, strerror(code));
	resolver->running++;
	return 0;
}

/* The name's entry; else a new one, or the one that is closest to its end. */
static struct lookup *find(struct resolver *resolver, const char *name)
{
	struct lookup *oldest = NULL;

	for (size_t i = 0; i < resolver->count; i++) {
		struct lookup *entry = &resolver->entries[i];

		if (!strcmp(entry->name, name))
			return entry;
		if (!entry->watch && (!oldest || entry->expires_ms < oldest->expires_ms))
			oldest = entry;
	}
	if (!oldest || resolver->count < RESOLVER_REMEMBERED)
		oldest = &resolver->entries[resolver->count++];
	oldest->resolver = resolver;
	snprintf(oldest->name, sizeof(oldest->name), "%s", name);
	oldest->expires_ms = 0;
	return oldest;
}

int resolver_get(struct resolver *resolver, const char *name, struct answer *answer,
		 struct error *err)
{
	struct lookup *entry = find(resolver, name);
	const struct lookup_result *report = &entry->report;

	if (entry->watch)
		return 0;
	if (entry->expires_ms <= uv_now(resolver->loop))
		return start(entry, err);
	if (report->status) {
		error_set(err, "cannot look up %s: %s", name,
			  report->status == EAI_SYSTEM ? strerror(report->code)
						       : gai_strerror(report->status));
		if (report->status != EAI_SYSTEM && report->status != EAI_MEMORY)
			err->code = ENOENT;
		return -1;
	}
	*answer = report->answer;
	return 1;
}
