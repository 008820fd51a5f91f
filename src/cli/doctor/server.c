/* The scene's listeners: what the probe should, and should not, be able to reach. */

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/net.h"
#include "base/os.h"
#include "base/path.h"
#include "cli/doctor/doctor.h"

#define PORT_ATTEMPTS 16

enum { OPEN, CLOSED, TLS, OUTSIDE_SOCKET, SHARED_SOCKET, DATAGRAMS, LIFELINE };

struct server {
	int fds[LIFELINE];
	SSL_CTX *tls;
};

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

static void serve(struct link *doctor, void *context)
{
	const struct server *server = context;
	struct pollfd watched[LIFELINE + 1];

	for (int i = 0; i <= LIFELINE; i++)
		watched[i] = (struct pollfd){ i < LIFELINE ? server->fds[i] : doctor->watch->fd,
					      POLLIN, 0 };
	while (poll(watched, ARRAY_LEN(watched), -1) > 0 && !watched[LIFELINE].revents) {
		for (int i = OPEN; i <= SHARED_SOCKET; i++)
			if (watched[i].revents)
				answer(watched[i].fd, i == TLS ? server->tls : NULL);
		if (watched[DATAGRAMS].revents)
			echo(watched[DATAGRAMS].fd);
	}
}

static int listen_tcp(int *fd, int *port)
{
	fd_close(fd);
	*fd = net_listen_loopback(os_socket(AF_INET), AF_INET, 0);
	*port = *fd < 0 ? -1 : net_local_port(*fd);
	return *port;
}

static int listen_closed(int *fds, int *port)
{
	fds[DATAGRAMS] = socket(AF_INET, SOCK_DGRAM, 0);
	for (int attempt = 0; attempt < PORT_ATTEMPTS && fds[DATAGRAMS] >= 0; attempt++) {
		struct sockaddr_storage address;

		if (listen_tcp(&fds[CLOSED], port) < 0)
			break;
		socklen_t len = net_loopback(&address, AF_INET, *port);
		if (bind(fds[DATAGRAMS], (struct sockaddr *)&address, len) == 0)
			return 0;
	}
	return -1;
}

static int listen_unix(int *fd, const char *dir)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	snprintf(address.sun_path, sizeof(address.sun_path), "%s/" SCENE_SOCKET, dir);
	*fd = os_socket(AF_UNIX);
	if (*fd < 0 || bind(*fd, (struct sockaddr *)&address, sizeof(address)) < 0)
		return -1;
	return listen(*fd, 4);
}

static int start(struct scene *scene, struct server *server, struct error *err)
{
	const struct child_options options = { .name = "projbox-doctor",
					       .peer = PEER_JOB,
					       .main = serve,
					       .context = server,
					       .kept = server->fds,
					       .kept_count = ARRAY_LEN(server->fds) };

	if (listen_tcp(&server->fds[OPEN], &scene->facts.open_port) < 0 ||
	    listen_tcp(&server->fds[TLS], &scene->facts.tls_port) < 0 ||
	    listen_closed(server->fds, &scene->facts.closed_port) < 0 ||
	    listen_unix(&server->fds[OUTSIDE_SOCKET], scene->home) < 0 ||
	    (scene->shared && listen_unix(&server->fds[SHARED_SOCKET], scene->shared) < 0))
		return error_errno(err, "cannot listen on the loopback");
	return child_start(&scene->server, &options, err);
}

int scene_serve(struct scene *scene, struct error *err)
{
	AUTO_FREE char *certificate = path_join(scene->home, "server.pem");
	struct server server = { .tls = scene_tls_new(certificate, err) };

	if (!server.tls)
		return -1;
	env_set(&scene->env, "SSL_CERT_FILE", certificate);
	for (int i = 0; i < LIFELINE; i++)
		server.fds[i] = -1;
	int result = start(scene, &server, err);
	for (int i = 0; i < LIFELINE; i++)
		fd_close(&server.fds[i]);
	SSL_CTX_free(server.tls);
	return result;
}
