#include "launchdarkly/fetch.h"

/* The type checks are macros round direct calls, and the older options work in every version. */
#define CURL_DISABLE_TYPECHECK
#define CURL_DISABLE_DEPRECATION
#include <curl/curl.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/cabundle.h"
#include "base/library.h"
#include "base/os.h"

#define EVENT_STREAM "text/event-stream"

#define LIBCURL_FUNCTIONS(X)                                                                       \
	X(global_init)                                                                             \
	X(version_info)                                                                            \
	X(easy_init)                                                                               \
	X(easy_setopt)                                                                             \
	X(easy_getinfo)                                                                            \
	X(easy_strerror)                                                                           \
	X(easy_cleanup)                                                                            \
	X(multi_init)                                                                              \
	X(multi_setopt)                                                                            \
	X(multi_add_handle)                                                                        \
	X(multi_remove_handle)                                                                     \
	X(multi_assign)                                                                            \
	X(multi_socket_action)                                                                     \
	X(multi_info_read)                                                                         \
	X(slist_append)                                                                            \
	X(slist_free_all)

#define LIBCURL_MEMBER(name) __typeof__(curl_##name) *name;
#define LIBCURL_SYMBOL(name) { "curl_" #name, &libcurl.name },

static struct {
	LIBCURL_FUNCTIONS(LIBCURL_MEMBER)
} libcurl;

/* libcurl on one loop. It is never freed, since that would wait for its resolver's threads. */
struct fetcher {
	uv_loop_t *loop;
	CURLM *multi;
	struct wakeup *tick;
};

struct fetch {
	struct fetch_call call; /* its strings are not kept */
	struct fetch_reply reply;
	CURLM *multi;
	CURL *easy;
	struct curl_slist *headers;
	struct wakeup *wakeup; /* at its deadline, or at once when there is news */
	char curl_error[CURL_ERROR_SIZE];
	bool resolving, finished;
	/*
	 * Removing a request makes libcurl join its resolver thread, which blocks until the look-up
	 * ends. So a request that is cancelled while resolving stays, without callbacks, until it
	 * fails by itself.
	 */
	bool abandoned;
};

static void *open_library(void)
{
	/* A bare name would be looked for in the working directory on macOS. */
	if (os_is_macos)
		return dlopen("/usr/lib/libcurl.4.dylib", RTLD_NOW | RTLD_LOCAL);
	void *library = dlopen("libcurl.so.4", RTLD_NOW | RTLD_LOCAL);
	return library ? library : dlopen("libcurl-gnutls.so.4", RTLD_NOW | RTLD_LOCAL);
}

int fetch_load_libcurl(struct error *err)
{
	static const struct library_symbol symbols[] = { LIBCURL_FUNCTIONS(LIBCURL_SYMBOL) };
	static bool loaded;

	if (loaded)
		return 0;
	if (library_bind(open_library(), symbols, ARRAY_LEN(symbols), err) < 0) {
		error_at(err, "LaunchDarkly is configured, but libcurl cannot be loaded");
		return error_hint(err,
				  "install version 7.66 or later (libcurl4 on Debian and Ubuntu)");
	}
	CURLcode code = libcurl.global_init(CURL_GLOBAL_DEFAULT);
	if (code != CURLE_OK)
		return error_set(err, "cannot start libcurl: %s", libcurl.easy_strerror(code));
	loaded = true;
	return 0;
}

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
	wakeup_clear(fetch->wakeup);
	if (fetch->resolving)
		return;
	wakeup_free(fetch->wakeup);
	libcurl.multi_remove_handle(fetch->multi, fetch->easy);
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

/*
 * Makes the callbacks, since libcurl may not be called from its own. Deadlines are kept here too,
 * because libcurl's would wait for the resolver.
 */
static void on_wakeup(void *context)
{
	struct fetch *fetch = context;
	bool has_streamed = fetch->call.silence_ms && fetch->reply.body.len;

	if (has_streamed && fetch->call.receive && !fetch->abandoned) {
		AUTO_BUF struct buf bytes = { 0 };

		buf_move(&bytes, &fetch->reply.body);
		wakeup_set(fetch->wakeup, fetch->finished ? 0 : fetch->call.silence_ms);
		fetch->call.receive(fetch->call.context, bytes.data, bytes.len);
		return;
	}
	if (fetch->resolving)
		set_problem(fetch, "its name did not resolve in time");
	else if (!fetch->finished && !has_streamed)
		set_problem(fetch,
			    fetch->reply.status ? "it fell silent" : "it did not answer in time");
	conclude(fetch);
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
	fetch->resolving = false;
	wakeup_set(fetch->wakeup, 0);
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
}

static void on_tick(void *fetcher)
{
	act(fetcher, CURL_SOCKET_TIMEOUT, 0);
}

static void on_ready(uv_poll_t *poll, int status, int events)
{
	int fd = -1;

	uv_fileno((uv_handle_t *)poll, &fd);
	act(poll->loop->data, fd,
	    (status < 0 ? CURL_CSELECT_ERR : 0) | (events & UV_READABLE ? CURL_CSELECT_IN : 0) |
		    (events & UV_WRITABLE ? CURL_CSELECT_OUT : 0));
}

static void on_closed(uv_handle_t *poll)
{
	free(poll);
}

/* A socket that cannot be watched is left to its request's deadline. */
static int on_socket(CURL *easy, curl_socket_t fd, int what, void *context, void *assigned)
{
	const struct fetcher *fetcher = context;

	(void)easy;
	if (what == CURL_POLL_REMOVE) {
		if (assigned)
			uv_close(assigned, on_closed);
		return 0;
	}
	uv_poll_t *poll = assigned ? assigned : xcalloc(1, sizeof(*poll));
	if (!assigned && uv_poll_init_socket(fetcher->loop, poll, fd) < 0) {
		free(poll);
		return 0;
	}
	libcurl.multi_assign(fetcher->multi, fd, poll);
	uv_poll_start(poll,
		      (what & CURL_POLL_IN ? UV_READABLE : 0) |
			      (what & CURL_POLL_OUT ? UV_WRITABLE : 0),
		      on_ready);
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
	if (fetch->call.silence_ms)
		wakeup_set(fetch->wakeup, 0);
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

static struct fetcher *fetcher_new(uv_loop_t *loop)
{
	struct fetcher *fetcher = xcalloc(1, sizeof(*fetcher));

	fetcher->loop = loop;
	fetcher->tick = wakeup_new(loop, on_tick, fetcher);
	fetcher->multi = libcurl.multi_init();
	libcurl.multi_setopt(fetcher->multi, CURLMOPT_SOCKETFUNCTION, on_socket);
	libcurl.multi_setopt(fetcher->multi, CURLMOPT_SOCKETDATA, fetcher);
	libcurl.multi_setopt(fetcher->multi, CURLMOPT_TIMERFUNCTION, on_timer_change);
	libcurl.multi_setopt(fetcher->multi, CURLMOPT_TIMERDATA, fetcher);
	return fetcher;
}

/* libcurl refuses a request only for want of memory, and then its deadline ends it. */
struct fetch *fetch_start(const struct fetch_route *route, const struct fetch_call *call)
{
	struct fetch *fetch = xcalloc(1, sizeof(*fetch));

	if (!route->loop->data)
		route->loop->data = fetcher_new(route->loop);
	fetch->multi = ((struct fetcher *)route->loop->data)->multi;
	fetch->call = *call;
	fetch->wakeup = wakeup_new(route->loop, on_wakeup, fetch);
	wakeup_set(fetch->wakeup, call->timeout_ms);
	fetch->easy = libcurl.easy_init();
	set_route(fetch->easy, route);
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
	libcurl.multi_add_handle(fetch->multi, fetch->easy);
	return fetch;
}

/* The caller of fetch_now() may be in a callback of its own loop. */
static uv_loop_t waiting_loop;

static void keep_reply(void *context, const struct fetch_reply *reply)
{
	struct fetch_reply *kept = context;

	*kept = *reply;
	kept->body = (struct buf){ 0 };
	buf_add(&kept->body, buf_str(&reply->body), reply->body.len);
	uv_stop(&waiting_loop);
}

void fetch_now(struct fetch_route route, struct fetch_call call, struct fetch_reply *reply)
{
	int code = waiting_loop.data ? 0 : uv_loop_init(&waiting_loop);

	*reply = (struct fetch_reply){ 0 };
	if (code < 0) {
		uv_strerror_r(code, reply->problem, sizeof(reply->problem));
		return;
	}
	route.loop = &waiting_loop;
	call.done = keep_reply;
	call.context = reply;
	uv_update_time(&waiting_loop);
	fetch_start(&route, &call);
	uv_run(&waiting_loop, UV_RUN_DEFAULT);
}
