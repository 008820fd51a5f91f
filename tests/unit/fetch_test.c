/* Real requests through libcurl, to a listener of the test's own. */

#include "support.h"

#include <netdb.h>
#include <signal.h>
#include <unistd.h>

#include "base/net.h"
#include "base/os.h"
#include "launchdarkly/fetch.h"

#define STREAM_HEAD "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n"
#define PATIENT_MS (20 * SECOND_MS)

static uv_loop_t loop;
static const struct fetch_route route = { .loop = &loop, .direct = true };
static uv_sem_t resolver_gate;

/* On Linux this takes the place of the resolver that libcurl's thread calls. */
int getaddrinfo(const char *name, const char *port, const struct addrinfo *hints,
		struct addrinfo **result)
{
	(void)name;
	(void)port;
	(void)hints;
	(void)result;
	uv_sem_wait(&resolver_gate);
	return EAI_FAIL;
}

struct exchange {
	int listener;
	const struct buf *answer;
	struct fetch_reply reply;
	size_t received;
};

/* Sends the answer, and then stays silent until the client goes. */
static void serve(void *context)
{
	struct exchange *exchange = context;
	AUTO_CLOSE int client = accept(exchange->listener, NULL, NULL);
	char request[4096];

	if (read(client, request, sizeof(request)) > 0)
		fd_write_all(client, exchange->answer->data, exchange->answer->len);
	while (read(client, request, sizeof(request)) > 0)
		continue;
}

static void on_bytes(void *context, const char *bytes, size_t len)
{
	struct exchange *exchange = context;

	(void)bytes;
	exchange->received += len;
}

static void on_done(void *context, const struct fetch_reply *reply)
{
	struct exchange *exchange = context;

	exchange->reply = *reply;
	exchange->received += reply->body.len;
	uv_stop(&loop);
}

static void ask(struct exchange *exchange, struct fetch_call call)
{
	call.receive = on_bytes;
	call.done = on_done;
	call.context = exchange;
	uv_update_time(&loop);
	fetch_start(&route, &call);
	uv_run(&loop, UV_RUN_DEFAULT);
}

static void each_kind_of_answer_is_told_apart(void **state)
{
	static const struct {
		const char *head;
		size_t body;
		uint64_t silence_ms;
		const char *problem;
		size_t received;
		uint64_t retry_after_ms;
	} cases[] = {
		{ "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 4194304\r\n\r\n",
		  4 * MIB, 0, "", 4 * MIB, 0 },
		{ "HTTP/1.1 200 OK\r\n\r\n", 4 * MIB + 1, 0, "its answer is over 4 MiB", 4 * MIB,
		  0 },
		{ "HTTP/1.1 429 No\r\nRetry-After: 7\r\n\r\n", 5, 0, "it answered with status 429",
		  0, 7000 },
		{ STREAM_HEAD, 1, 50, "it fell silent", 1, 0 },
		{ "HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n", 5, 50,
		  "its answer is not an event stream", 0, 0 },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		AUTO_CLOSE int listener =
			net_listen_loopback(socket(AF_INET, SOCK_STREAM, 0), AF_INET, 0);
		AUTO_FREE char *url = xasprintf("http://127.0.0.1:%d/", net_local_port(listener));
		AUTO_BUF struct buf answer = { 0 };
		struct exchange exchange = { .listener = listener, .answer = &answer };
		uv_thread_t server;

		buf_addf(&answer, "%s%*s", cases[i].head, (int)cases[i].body, "");
		assert_int_equal(uv_thread_create(&server, serve, &exchange), 0);
		ask(&exchange, (struct fetch_call){ .url = url,
						    .timeout_ms = PATIENT_MS,
						    .silence_ms = cases[i].silence_ms });
		uv_thread_join(&server);
		assert_string_equal(exchange.reply.problem, cases[i].problem);
		assert_in_range(exchange.received, *cases[i].problem ? 0 : cases[i].received,
				cases[i].received);
		assert_int_equal(exchange.reply.retry_after_ms, cases[i].retry_after_ms);
	}
}

/* It would never return if either waited for the resolver. */
static void a_resolver_that_hangs_holds_up_neither_the_loop_nor_the_exit(void **state)
{
	struct exchange exchange = { 0 };

	(void)state;
	if (os_is_macos)
		skip();
	alarm(60);
	ask(&exchange, (struct fetch_call){ .url = "http://hangs.invalid/", .timeout_ms = 200 });
	assert_string_equal(exchange.reply.problem, "its name did not resolve in time");
	fetch_now(route, (struct fetch_call){ .url = "http://hangs.invalid/", .timeout_ms = 200 },
		  &exchange.reply);
	assert_string_equal(exchange.reply.problem, "its name did not resolve in time");
	buf_release(&exchange.reply.body);

	/* The requests that were given up end by themselves, and call nobody. */
	exchange.reply = (struct fetch_reply){ 0 };
	uv_sem_post(&resolver_gate);
	uv_sem_post(&resolver_gate);
	uv_run(&loop, UV_RUN_DEFAULT);
	assert_string_equal(exchange.reply.problem, "");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_kind_of_answer_is_told_apart),
		cmocka_unit_test(a_resolver_that_hangs_holds_up_neither_the_loop_nor_the_exit),
	};
	struct error err;

	signal(SIGPIPE, SIG_IGN);
	uv_loop_init(&loop);
	uv_sem_init(&resolver_gate, 0);
	if (fetch_load_libcurl(&err) < 0)
		return error_print(&err);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
