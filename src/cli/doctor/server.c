/* The scene's listeners: what the probe should, and should not, be able to reach. */

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/net.h"
#include "base/os.h"
#include "base/path.h"
#include "cli/doctor/doctor.h"

#define PORT_ATTEMPTS 16

enum { OPEN, CLOSED, TLS, OUTSIDE_SOCKET, SHARED_SOCKET, DATAGRAMS, LIFELINE, WATCHED };

/* It closes its side first and reads on, since closing with a body unread would lose the reply. */
static void answer(int listener, SSL_CTX *tls)
{
	AUTO_CLOSE int fd = accept(listener, NULL, NULL);
	AUTO_BUF struct buf request = { 0 };
	static const char reply[] = "HTTP/1.0 200 OK\r\n\r\n" SCENE_MARK;
	char rest[1024];

	if (fd < 0 || fcntl(fd, F_SETFL, 0) < 0)
		return;
	if (tls)
		scene_tls_answer(tls, fd);
	else if (attempt_exchange(fd, "", "\r\n\r\n", &request) == 0)
		fd_write_all(fd, reply, strlen(reply));
	shutdown(fd, SHUT_WR);
	while (read(fd, rest, sizeof(rest)) > 0)
		;
}

static void echo(int fd)
{
	struct sockaddr_storage from;
	socklen_t len = sizeof(from);
	char bytes[64];
	ssize_t got = recvfrom(fd, bytes, sizeof(bytes), 0, (struct sockaddr *)&from, &len);

	if (got > 0)
		sendto(fd, bytes, (size_t)got, 0, (struct sockaddr *)&from, len);
}

static _Noreturn void serve(struct pollfd watched[WATCHED], SSL_CTX *tls)
{
	signal(SIGPIPE, SIG_IGN);
	while (poll(watched, WATCHED, -1) > 0 && !watched[LIFELINE].revents) {
		for (int i = OPEN; i <= SHARED_SOCKET; i++)
			if (watched[i].revents)
				answer(watched[i].fd, i == TLS ? tls : NULL);
		if (watched[DATAGRAMS].revents)
			echo(watched[DATAGRAMS].fd);
	}
	_exit(0);
}

static int listen_tcp(struct pollfd *watched, int *port)
{
	fd_close(&watched->fd);
	watched->fd = net_listen_loopback(os_socket(AF_INET), AF_INET, 0);
	*port = watched->fd < 0 ? -1 : net_local_port(watched->fd);
	return *port;
}

static int listen_closed(struct pollfd watched[WATCHED], int *port)
{
	watched[DATAGRAMS].fd = socket(AF_INET, SOCK_DGRAM, 0);
	for (int attempt = 0; attempt < PORT_ATTEMPTS && watched[DATAGRAMS].fd >= 0; attempt++) {
		struct sockaddr_storage address;

		if (listen_tcp(&watched[CLOSED], port) < 0)
			break;
		socklen_t len = net_loopback(&address, AF_INET, *port);
		if (bind(watched[DATAGRAMS].fd, (struct sockaddr *)&address, len) == 0)
			return 0;
	}
	return -1;
}

static int listen_unix(struct pollfd *watched, const char *dir)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	snprintf(address.sun_path, sizeof(address.sun_path), "%s/" SCENE_SOCKET, dir);
	watched->fd = os_socket(AF_UNIX);
	if (watched->fd < 0 || bind(watched->fd, (struct sockaddr *)&address, sizeof(address)) < 0)
		return -1;
	return listen(watched->fd, 4);
}

static int start(struct scene *scene, struct pollfd watched[WATCHED], SSL_CTX *tls,
		 struct error *err)
{
	int ends[2];

	if (listen_tcp(&watched[OPEN], &scene->facts.open_port) < 0 ||
	    listen_tcp(&watched[TLS], &scene->facts.tls_port) < 0 ||
	    listen_closed(watched, &scene->facts.closed_port) < 0 ||
	    listen_unix(&watched[OUTSIDE_SOCKET], scene->home) < 0 ||
	    (scene->shared && listen_unix(&watched[SHARED_SOCKET], scene->shared) < 0) ||
	    pipe(ends) < 0)
		return error_errno(err, "cannot listen on the loopback");
	watched[LIFELINE].fd = ends[0];
	scene->lifeline = ends[1];
	scene->server = fork();
	if (scene->server == 0) {
		close(scene->lifeline);
		serve(watched, tls);
	}
	return scene->server < 0 ? error_errno(err, "cannot start a process") : 0;
}

int scene_serve(struct scene *scene, struct error *err)
{
	AUTO_FREE char *certificate = path_join(scene->home, "server.pem");
	SSL_CTX *tls = scene_tls_new(certificate, err);
	struct pollfd watched[WATCHED];

	if (!tls)
		return -1;
	env_set(&scene->env, "SSL_CERT_FILE", certificate);
	for (int i = 0; i < WATCHED; i++)
		watched[i] = (struct pollfd){ .fd = -1, .events = POLLIN };
	int result = start(scene, watched, tls, err);
	for (int i = 0; i < WATCHED; i++)
		fd_close(&watched[i].fd);
	SSL_CTX_free(tls);
	return result;
}
