/* The scene's listeners: what the probe should, and should not, be able to reach. */

#include <fcntl.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/net.h"
#include "base/os.h"
#include "base/path.h"
#include "cli/doctor/doctor.h"
#include "proxy/tls.h"

#define PORT_ATTEMPTS 16
#define HOUR_S 3600

enum { OPEN, CLOSED, TLS, OUTSIDE_SOCKET, SHARED_SOCKET, DATAGRAMS, LIFELINE };

struct server {
	int fds[LIFELINE];
	SSL_CTX *tls;
};

static bool sign_for_loopback(X509 *certificate, EVP_PKEY *key)
{
	X509_EXTENSION *names =
		X509V3_EXT_conf_nid(NULL, NULL, NID_subject_alt_name, "IP:127.0.0.1");
	X509_NAME *name = X509_get_subject_name(certificate);
	bool named = names && X509_add_ext(certificate, names, -1);

	X509_EXTENSION_free(names);
	return named && X509_set_version(certificate, X509_VERSION_3) &&
	       X509_NAME_add_entry_by_txt(name, "CN", MBSTRING_ASC,
					  (const unsigned char *)SCENE_MARK, -1, -1, 0) &&
	       X509_set_issuer_name(certificate, name) &&
	       X509_gmtime_adj(X509_getm_notBefore(certificate), -HOUR_S) &&
	       X509_gmtime_adj(X509_getm_notAfter(certificate), HOUR_S) &&
	       X509_set_pubkey(certificate, key) && X509_sign(certificate, key, EVP_sha256());
}

/* A TLS server for 127.0.0.1. Its certificate is written to a file, for the proxy to trust. */
static SSL_CTX *new_tls_context(const char *certificate_path, struct error *err)
{
	SSL_CTX *context = SSL_CTX_new(TLS_server_method());
	BIO *file = BIO_new_file(certificate_path, "w");
	EVP_PKEY *key = EVP_EC_gen("P-256");
	X509 *certificate = X509_new();

	if (!context || !file || !key || !certificate || !sign_for_loopback(certificate, key) ||
	    !SSL_CTX_use_certificate(context, certificate) ||
	    !SSL_CTX_use_PrivateKey(context, key) || !PEM_write_bio_X509(file, certificate)) {
		tls_error(err, "cannot make a certificate");
		SSL_CTX_free(context);
		context = NULL;
	}
	BIO_free(file);
	X509_free(certificate);
	EVP_PKEY_free(key);
	return context;
}

static void answer_tls(SSL_CTX *context, int fd)
{
	SSL *session = SSL_new(context);
	AUTO_BUF struct buf request = { 0 };

	if (session && SSL_set_fd(session, fd) && SSL_accept(session) == 1) {
		probe_tls_read(session, &request, "\r\n\r\n");
		AUTO_FREE char *reply = xasprintf(
			"HTTP/1.0 200 OK\r\n\r\n%s " SCENE_MARK,
			strstr(buf_str(&request), SCENE_CREDENTIAL) ? SCENE_HAS_CREDENTIAL : "");
		SSL_write(session, reply, (int)strlen(reply));
		SSL_shutdown(session);
	}
	SSL_free(session);
}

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
		answer_tls(tls, fd);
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
	struct server server = { .tls = new_tls_context(certificate, err) };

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
