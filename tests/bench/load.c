/*
 * load MODE AMOUNT NAME ADDRESS PORT: loads the origin, through a CONNECT tunnel to NAME if
 * $http_proxy is set. ADDRESS may be a name. It checks every byte, and prints one figure.
 *
 *   bulk MIB, tls MIB   one download; MiB a second
 *   rate SECONDS        64 clients, with a connection for each 1 KiB; connections a second
 *   idle COUNT          opens that many and counts those that still work; before and after
 *                       opening them it prints 0 and waits for a line
 */

#include <arpa/inet.h>
#include <netdb.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/strv.h"
#include "base/text.h"
#include "base/url.h"
#include "stream.h"

#define CLIENTS 64
#define SMALL KIB

static struct {
	const char *name;
	const char *peer; /* the origin's address, or the proxy's */
	int peer_port;
	struct buf connect; /* the request for a tunnel; empty without a proxy */
	double end_s;
	atomic_long done;
} run;

static void check(bool sound, const char *what)
{
	if (sound)
		return;
	fprintf(stderr, "load: %s failed\n", what);
	exit(1);
}

static double now_s(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* Reads the head of a 200, and returns how many bytes came after it, now at the front; or -1. */
static ssize_t read_head(struct stream *stream, char *bytes, size_t max)
{
	size_t len = 0;
	char *end = NULL;

	while (!end) {
		ssize_t more = stream_read(stream, bytes + len, max - len);

		if (more <= 0)
			return -1;
		len += (size_t)more;
		end = memmem(bytes, len, "\r\n\r\n", 4);
	}
	if (memcmp(bytes + strlen("HTTP/1.1"), " 200", 4) != 0)
		return -1;
	len -= (size_t)(end + 4 - bytes);
	memmove(bytes, end + 4, len);
	return (ssize_t)len;
}

static bool dial(struct stream *stream)
{
	struct sockaddr_storage address;
	char reply[SMALL];

	*stream = (struct stream){ .fd = stream_socket(&address, run.peer, run.peer_port) };
	return stream->fd >= 0 &&
	       connect(stream->fd, (struct sockaddr *)&address, sizeof(address)) == 0 &&
	       (!run.connect.len || (stream_write(stream, run.connect.data, run.connect.len) &&
				     read_head(stream, reply, sizeof(reply)) == 0));
}

/* With `last` the origin closes first, so that no client's port lingers in TIME_WAIT. */
static bool fetch(struct stream *stream, uint64_t size, bool last)
{
	static _Thread_local char bytes[STREAM_PIECE];
	int request_len =
		snprintf(bytes, SMALL, "GET /%llu HTTP/1.1\r\nHost: %s\r\n%s\r\n",
			 (unsigned long long)size, run.name, last ? "Connection: close\r\n" : "");
	ssize_t len = stream_write(stream, bytes, (size_t)request_len)
			      ? read_head(stream, bytes, sizeof(bytes))
			      : -1;

	for (uint64_t at = 0; len >= 0 && !memcmp(bytes, stream_pattern(at), (size_t)len);) {
		if ((at += (uint64_t)len) >= size)
			return at == size && (!last || stream_read(stream, bytes, 1) <= 0);
		if (!(len = stream_read(stream, bytes, sizeof(bytes))))
			break;
	}
	return false;
}

static void begin_tls(struct stream *stream)
{
	SSL_CTX *context = SSL_CTX_new(TLS_client_method());

	SSL_CTX_set_default_verify_paths(context);
	SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
	SSL_CTX_set_read_ahead(context, 1);
	stream->ssl = SSL_new(context);
	SSL_set_fd(stream->ssl, stream->fd);
	SSL_set_tlsext_host_name(stream->ssl, run.name);
	SSL_set1_host(stream->ssl, run.name);
	check(SSL_connect(stream->ssl) == 1, "the TLS handshake");
}

static double measure_bulk(long mib, bool tls)
{
	struct stream stream;

	check(dial(&stream), "connecting");
	if (tls)
		begin_tls(&stream);
	check(fetch(&stream, SMALL, false), "a request");
	double start_s = now_s();
	check(fetch(&stream, (uint64_t)mib * MIB, false), "the download");
	return (double)mib / (now_s() - start_s);
}

static void *churn(void *unused)
{
	struct stream stream;

	for (; now_s() < run.end_s; run.done++) {
		check(dial(&stream) && fetch(&stream, SMALL, true), "a request");
		stream_close(&stream);
	}
	return unused;
}

static double measure_rate(long seconds)
{
	pthread_t clients[CLIENTS];
	double start_s = now_s();

	run.end_s = start_s + (double)seconds;
	for (size_t i = 0; i < CLIENTS; i++)
		check(pthread_create(&clients[i], NULL, churn, NULL) == 0, "starting a thread");
	for (size_t i = 0; i < CLIENTS; i++)
		pthread_join(clients[i], NULL);
	return (double)run.done / (now_s() - start_s);
}

static void pause_for_driver(void)
{
	puts("0");
	fflush(stdout);
	getchar();
}

static double measure_idle(long count)
{
	AUTO_FREE struct stream *streams = xcalloc((size_t)count, sizeof(*streams));
	long alive = 0;

	pause_for_driver();
	for (long i = 0; i < count; i++)
		if (!dial(&streams[i]) || !fetch(&streams[i], SMALL, false))
			stream_close(&streams[i]);
	pause_for_driver();
	for (long i = 0; i < count; i++)
		alive += fetch(&streams[i], SMALL, true);
	return (double)alive;
}

static void use_proxy(const struct url *proxy)
{
	buf_addf(&run.connect, "CONNECT %s:%d HTTP/1.1\r\nHost: %s:%d\r\n", run.name, run.peer_port,
		 run.name, run.peer_port);
	if (proxy->user) {
		AUTO_FREE char *login = url_basic_auth(proxy->user, proxy->password);

		buf_addf(&run.connect, "Proxy-Authorization: %s\r\n", login);
	}
	buf_adds(&run.connect, "\r\n");
	run.peer = proxy->host;
	run.peer_port = proxy->port;
}

static void look_up_peer(void)
{
	const struct hostent *found = gethostbyname(run.peer);

	check(found, "the look-up");
	run.peer = inet_ntoa(*(struct in_addr *)found->h_addr_list[0]);
}

/* A proxy may still be starting, and its first look-up is not what is measured. */
static void warm_up(void)
{
	struct stream stream;

	for (int tries = 1; !dial(&stream); tries++) {
		check(tries < 100, "connecting");
		stream_close(&stream);
		nanosleep(&(struct timespec){ .tv_nsec = 20000000 }, NULL);
	}
	stream_close(&stream);
}

int main(int argc, char **argv)
{
	static struct url proxy;

	check(argc == 6, "reading the arguments");
	const char *mode = argv[1];
	long amount = (long)text_number(argv[2], 1000000);

	stream_setup();
	run.name = argv[3];
	run.peer = argv[4];
	run.peer_port = (int)text_number(argv[5], 65535);
	if (env_value("http_proxy") && url_parse(&proxy, env_value("http_proxy")))
		use_proxy(&proxy);
	else
		look_up_peer();
	warm_up();
	printf("%.0f\n", !strcmp(mode, "rate")	 ? measure_rate(amount)
			 : !strcmp(mode, "idle") ? measure_idle(amount)
						 : measure_bulk(amount, !strcmp(mode, "tls")));
	return 0;
}
