#include "launchdarkly/fetch.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/cabundle.h"
#include "launchdarkly/libcurl.h"

#define EVENT_STREAM "text/event-stream"

struct fetcher {
	uv_loop_t *loop;
	const struct fetch_route *route;
	CURLM *multi;
	struct wakeup *tick;
	struct fetch *fetches;
	struct socket_poll *watches;
};

struct fetch {
	struct fetch *next;
	struct fetcher *fetcher;
	struct fetch_call call; /* its strings are not kept */
	struct fetch_reply reply;
	CURL *easy;
	struct curl_slist *headers;
	struct wakeup *deadline;
	char curl_error[CURL_ERROR_SIZE];
	bool resolving, finished;
	/*
	 * Removing a request makes libcurl join its resolver thread, which blocks until the look-up
	 * ends. So a request that is cancelled while resolving stays, without callbacks, until it
	 * fails by itself.
	 */
	bool abandoned;
};

/* One of libcurl's sockets. */
struct socket_poll {
	uv_poll_t poll;
	struct socket_poll *next;
	struct fetcher *fetcher;
	curl_socket_t fd;
};

static void set_problem(struct fetch *fetch, const char *problem)
{
	if (!*fetch->reply.problem)
		snprintf(fetch->reply.problem, sizeof(fetch->reply.problem), "%s", problem);
}

void fetch_cancel(struct fetch **slot)
{
	struct fetch *fetch = *slot;

	*slot = NULL;
	if (!fetch)
		return;
	fetch->abandoned = true;
	wakeup_free(fetch->deadline);
	fetch->deadline = NULL;
	if (fetch->resolving && !fetch->finished)
		return;

	struct fetch **link = &fetch->fetcher->fetches;
	while (*link != fetch)
		link = &(*link)->next;
	*link = fetch->next;
	libcurl.multi_remove_handle(fetch->fetcher->multi, fetch->easy);
	libcurl.easy_cleanup(fetch->easy);
	libcurl.slist_free_all(fetch->headers);
	buf_release(&fetch->reply.body);
	free(fetch);
}

static void conclude(struct fetch *fetch)
{
	struct fetch_call call = fetch->call;
	struct fetch_reply reply = fetch->reply;
	bool wanted = !fetch->abandoned;

	fetch->reply.body = (struct buf){ 0 };
	fetch_cancel(&fetch);
	if (wanted)
		call.done(call.context, &reply);
	buf_release(&reply.body);
}

/* Notes the status, and says whether the body is the one that was asked for. */
static bool check_head(struct fetch *fetch)
{
	long status = 0;
	const char *type = NULL;

	libcurl.easy_getinfo(fetch->easy, CURLINFO_RESPONSE_CODE, &status);
	libcurl.easy_getinfo(fetch->easy, CURLINFO_CONTENT_TYPE, &type);
	fetch->reply.status = (int)status;
	if (status && status / 100 != 2) {
		AUTO_FREE char *problem = xasprintf("it answered with status %ld", status);

		set_problem(fetch, problem);
	} else if (status && fetch->call.silence_ms &&
		   (!type || strncasecmp(type, EVENT_STREAM, strlen(EVENT_STREAM)) != 0)) {
		set_problem(fetch, "its answer is not an event stream");
	}
	return !*fetch->reply.problem;
}

static void note_finished(struct fetch *fetch, CURLcode code)
{
	curl_off_t seconds = 0;

	fetch->finished = true;
	check_head(fetch);
	if (code != CURLE_OK)
		set_problem(fetch,
			    *fetch->curl_error ? fetch->curl_error : libcurl.easy_strerror(code));
	fetch->reply.bad_certificate =
		code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE;
	libcurl.easy_getinfo(fetch->easy, CURLINFO_RETRY_AFTER, &seconds);
	if (seconds > 0)
		fetch->reply.retry_after_ms =
			SECOND_MS * (seconds < INT32_MAX ? seconds : INT32_MAX);
}

/* Makes one callback, if any is due. It may change the list, so each search starts afresh. */
static bool deliver_one(struct fetcher *fetcher)
{
	for (struct fetch *fetch = fetcher->fetches; fetch; fetch = fetch->next) {
		if (fetch->call.silence_ms && fetch->reply.body.len && !fetch->abandoned) {
			AUTO_BUF struct buf bytes = fetch->reply.body;

			fetch->reply.body = (struct buf){ 0 };
			wakeup_set(fetch->deadline, fetch->call.silence_ms);
			fetch->call.receive(fetch->call.context, bytes.data, bytes.len);
			return true;
		}
		if (fetch->finished) {
			conclude(fetch);
			return true;
		}
	}
	return false;
}

/* libcurl may not be called from its own callbacks, so ours are made once it has returned. */
static void act(struct fetcher *fetcher, curl_socket_t fd, int events)
{
	const CURLMsg *message;
	int count;

	libcurl.multi_socket_action(fetcher->multi, fd, events, &count);
	while ((message = libcurl.multi_info_read(fetcher->multi, &count))) {
		char *fetch = NULL;

		libcurl.easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &fetch);
		if (message->msg == CURLMSG_DONE)
			note_finished((struct fetch *)fetch, message->data.result);
	}
	while (deliver_one(fetcher))
		continue;
}

static void on_tick(void *fetcher)
{
	act(fetcher, CURL_SOCKET_TIMEOUT, 0);
}

static void on_ready(uv_poll_t *poll, int status, int events)
{
	struct socket_poll *watch = poll->data;

	act(watch->fetcher, watch->fd,
	    (status < 0 ? CURL_CSELECT_ERR : 0) | (events & UV_READABLE ? CURL_CSELECT_IN : 0) |
		    (events & UV_WRITABLE ? CURL_CSELECT_OUT : 0));
}

static void on_socket_poll_closed(uv_handle_t *handle)
{
	free(handle->data);
}

static void socket_poll_close(struct socket_poll *watch)
{
	struct socket_poll **link = &watch->fetcher->watches;

	while (*link != watch)
		link = &(*link)->next;
	*link = watch->next;
	uv_close((uv_handle_t *)&watch->poll, on_socket_poll_closed);
}

static struct socket_poll *socket_poll_open(struct fetcher *fetcher, curl_socket_t fd)
{
	struct socket_poll *watch = xcalloc(1, sizeof(*watch));

	if (uv_poll_init_socket(fetcher->loop, &watch->poll, fd) < 0) {
		free(watch);
		return NULL;
	}
	watch->poll.data = watch;
	watch->fetcher = fetcher;
	watch->fd = fd;
	watch->next = fetcher->watches;
	fetcher->watches = watch;
	libcurl.multi_assign(fetcher->multi, fd, watch);
	return watch;
}

/* A socket that cannot be watched is left to its request's deadline. */
static int on_socket(CURL *easy, curl_socket_t fd, int what, void *fetcher, void *assigned)
{
	struct socket_poll *watch = assigned;

	(void)easy;
	if (what == CURL_POLL_REMOVE) {
		if (watch)
			socket_poll_close(watch);
		return 0;
	}
	int events =
		(what & CURL_POLL_IN ? UV_READABLE : 0) | (what & CURL_POLL_OUT ? UV_WRITABLE : 0);
	if (!watch)
		watch = socket_poll_open(fetcher, fd);
	if (watch)
		uv_poll_start(&watch->poll, events, on_ready);
	return 0;
}

static int on_timer_change(CURLM *multi, long delay_ms, void *context)
{
	struct fetcher *fetcher = context;

	(void)multi;
	if (delay_ms < 0)
		wakeup_clear(fetcher->tick);
	else
		wakeup_set(fetcher->tick, (uint64_t)delay_ms);
	return 0;
}

static size_t on_bytes(char *bytes, size_t size, size_t count, void *context)
{
	struct fetch *fetch = context;

	fetch->resolving = false;
	if (fetch->reply.body.len + size * count > FETCH_BODY_MAX)
		set_problem(fetch, "its answer is over 4 MiB");
	if (fetch->abandoned || !check_head(fetch))
		return 0;
	buf_add(&fetch->reply.body, bytes, size * count);
	return size * count;
}

static int on_resolving(void *resolver, void *reserved, void *context)
{
	struct fetch *fetch = context;

	(void)resolver;
	(void)reserved;
	fetch->resolving = true;
	return 0;
}

static int on_connecting(void *context, curl_socket_t fd, curlsocktype purpose)
{
	struct fetch *fetch = context;

	(void)purpose;
	fetch->resolving = false;
	fcntl(fd, F_SETFD, FD_CLOEXEC);
	return fetch->abandoned ? CURL_SOCKOPT_ERROR : CURL_SOCKOPT_OK;
}

/* Deadlines are kept here, because libcurl's own would wait for the resolver as well. */
static void on_deadline(void *context)
{
	struct fetch *fetch = context;

	if (fetch->resolving)
		set_problem(fetch, "its name did not resolve in time");
	else if (fetch->reply.status)
		set_problem(fetch, "it fell silent");
	else
		set_problem(fetch, "it did not answer in time");
	conclude(fetch);
}

static void set_route(CURL *easy, const struct fetch_route *route)
{
	const curl_version_info_data *built = libcurl.version_info(CURLVERSION_NOW);
	const char *ca_file = route->ca_file;

	/* A libcurl with no built-in bundle path uses a CA directory or a keychain instead. */
	if (!ca_file && built->age >= CURLVERSION_SEVENTH && built->cainfo &&
	    !cabundle_is_usable(built->cainfo))
		ca_file = route->system_file;
	libcurl.easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
	libcurl.easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L);
	libcurl.easy_setopt(easy, CURLOPT_FOLLOWLOCATION, 1L);
	libcurl.easy_setopt(easy, CURLOPT_MAXREDIRS, 3L);
	libcurl.easy_setopt(easy, CURLOPT_REDIR_PROTOCOLS, (long)CURLPROTO_HTTPS);
	if (route->direct)
		libcurl.easy_setopt(easy, CURLOPT_PROXY, "");
	if (ca_file) {
		libcurl.easy_setopt(easy, CURLOPT_CAINFO, ca_file);
		libcurl.easy_setopt(easy, CURLOPT_PROXY_CAINFO, ca_file);
	}
	if (route->ca_dir) {
		libcurl.easy_setopt(easy, CURLOPT_CAPATH, route->ca_dir);
		libcurl.easy_setopt(easy, CURLOPT_PROXY_CAPATH, route->ca_dir);
	}
}

/* libcurl refuses a request only for want of memory, and then its deadline ends it. */
struct fetch *fetch_start(struct fetcher *fetcher, const struct fetch_call *call)
{
	struct fetch *fetch = xcalloc(1, sizeof(*fetch));

	fetch->fetcher = fetcher;
	fetch->call = *call;
	fetch->next = fetcher->fetches;
	fetcher->fetches = fetch;
	fetch->deadline = wakeup_new(fetcher->loop, on_deadline, fetch);
	wakeup_set(fetch->deadline, call->timeout_ms);
	fetch->easy = libcurl.easy_init();
	set_route(fetch->easy, fetcher->route);
	for (const char *const *header = call->headers; header && *header; header++)
		fetch->headers = libcurl.slist_append(fetch->headers, *header);
	if (call->silence_ms) {
		fetch->headers = libcurl.slist_append(fetch->headers, "Accept: " EVENT_STREAM);
		fetch->headers = libcurl.slist_append(fetch->headers, "Cache-Control: no-cache");
	}
	libcurl.easy_setopt(fetch->easy, CURLOPT_URL, call->url);
	libcurl.easy_setopt(fetch->easy, CURLOPT_USERAGENT, "projbox/" PROJBOX_VERSION);
	libcurl.easy_setopt(fetch->easy, CURLOPT_HTTPHEADER, fetch->headers);
	if (call->body)
		libcurl.easy_setopt(fetch->easy, CURLOPT_COPYPOSTFIELDS, call->body);

	libcurl.easy_setopt(fetch->easy, CURLOPT_PRIVATE, fetch);
	libcurl.easy_setopt(fetch->easy, CURLOPT_ERRORBUFFER, fetch->curl_error);
	libcurl.easy_setopt(fetch->easy, CURLOPT_WRITEFUNCTION, on_bytes);
	libcurl.easy_setopt(fetch->easy, CURLOPT_WRITEDATA, fetch);
	libcurl.easy_setopt(fetch->easy, CURLOPT_RESOLVER_START_FUNCTION, on_resolving);
	libcurl.easy_setopt(fetch->easy, CURLOPT_RESOLVER_START_DATA, fetch);
	libcurl.easy_setopt(fetch->easy, CURLOPT_SOCKOPTFUNCTION, on_connecting);
	libcurl.easy_setopt(fetch->easy, CURLOPT_SOCKOPTDATA, fetch);
	libcurl.multi_add_handle(fetcher->multi, fetch->easy);
	return fetch;
}

struct fetcher *fetcher_new(uv_loop_t *loop, const struct fetch_route *route)
{
	struct fetcher *fetcher = xcalloc(1, sizeof(*fetcher));

	fetcher->loop = loop;
	fetcher->route = route;
	fetcher->tick = wakeup_new(loop, on_tick, fetcher);
	fetcher->multi = libcurl.multi_init();
	libcurl.multi_setopt(fetcher->multi, CURLMOPT_SOCKETFUNCTION, on_socket);
	libcurl.multi_setopt(fetcher->multi, CURLMOPT_SOCKETDATA, fetcher);
	libcurl.multi_setopt(fetcher->multi, CURLMOPT_TIMERFUNCTION, on_timer_change);
	libcurl.multi_setopt(fetcher->multi, CURLMOPT_TIMERDATA, fetcher);
	return fetcher;
}

void fetcher_free(struct fetcher *fetcher)
{
	for (struct fetch *fetch = fetcher->fetches, *next; fetch; fetch = next) {
		next = fetch->next;
		fetch_cancel(&fetch);
	}
	/* If a resolver thread still holds a request, leak the handle rather than block on it. */
	if (!fetcher->fetches)
		libcurl.multi_cleanup(fetcher->multi);
	while (fetcher->watches)
		socket_poll_close(fetcher->watches);
	wakeup_free(fetcher->tick);
	free(fetcher);
}

struct waiter {
	uv_loop_t loop;
	struct fetch_reply *reply;
	struct fetch *fetch;
};

static void wait_done(void *context, const struct fetch_reply *reply)
{
	struct waiter *waiter = context;

	*waiter->reply = *reply;
	waiter->reply->body = (struct buf){ 0 };
	buf_add(&waiter->reply->body, buf_str(&reply->body), reply->body.len);
	uv_stop(&waiter->loop);
}

static void wait_receive(void *context, const char *bytes, size_t len)
{
	struct waiter *waiter = context;

	waiter->reply->status = waiter->fetch->reply.status;
	buf_add(&waiter->reply->body, bytes, len);
	fetch_cancel(&waiter->fetch);
	uv_stop(&waiter->loop);
}

void fetch_now(const struct fetch_route *route, struct fetch_call call, struct fetch_reply *reply)
{
	struct waiter waiter = { .reply = reply };
	int code = uv_loop_init(&waiter.loop);

	*reply = (struct fetch_reply){ 0 };
	if (code < 0) {
		uv_strerror_r(code, reply->problem, sizeof(reply->problem));
		return;
	}
	struct fetcher *fetcher = fetcher_new(&waiter.loop, route);
	call.receive = wait_receive;
	call.done = wait_done;
	call.context = &waiter;
	waiter.fetch = fetch_start(fetcher, &call);
	uv_run(&waiter.loop, UV_RUN_DEFAULT);
	fetcher_free(fetcher);
	uv_run(&waiter.loop, UV_RUN_DEFAULT);
	uv_loop_close(&waiter.loop);
}
