/* The scene's listeners: what the probe should, and should not, be able to reach. */

#include <fcntl.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "base/net.h"
#include "base/os.h"
#include "base/path.h"
#include "cli/doctor/doctor.h"
#include "proxy/tls.h"

#define HOUR_S 3600

/* Before these come the sockets of the ports, in the order of enum probe_fact. */
enum { OUTSIDE_SOCKET = FACT_UDP_PORT + 1, SHARED_SOCKET, LIFELINE };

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

/* It closes its side first and reads on, since closing with a body unread would lose the reply. */
static void answer(int listener, SSL_CTX *tls)
{
	AUTO_CLOSE int fd = accept(listener, NULL, NULL);
	AUTO_BUF struct buf request = { 0 };
	char rest[1024];

	if (fd < 0 || fcntl(fd, F_SETFL, 0) < 0)
		return;
	SSL *session = tls ? SSL_new(tls) : NULL;
	if ((!session || (SSL_set_fd(session, fd) && SSL_accept(session) == 1)) &&
	    probe_exchange(fd, session, "", "\r\n\r\n", &request) == 0) {
		AUTO_FREE char *reply = xasprintf(
			"HTTP/1.0 200 OK\r\n\r\n%s " SCENE_MARK,
			strstr(buf_str(&request), SCENE_CREDENTIAL) ? SCENE_HAS_CREDENTIAL : "");

		probe_exchange(fd, session, reply, "", &request);
		if (session)
			SSL_shutdown(session);
	}
	SSL_free(session);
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
		for (int i = 0; i < LIFELINE; i++) {
			if (watched[i].revents && i == FACT_UDP_PORT)
				echo(watched[i].fd);
			else if (watched[i].revents)
				answer(watched[i].fd, i == FACT_TLS_PORT ? server->tls : NULL);
		}
	}
}

static int listen_in(const char *dir)
{
	AUTO_FREE char *path = path_join(dir, SCENE_SOCKET);

	return probe_listen_unix(path);
}

/* Sets errno if any of them fails. */
static bool open_sockets(int *fds, const struct scene *scene)
{
	struct sockaddr_storage address;
	socklen_t len = net_loopback(&address, AF_INET, 0);

	for (int i = 0; i < FACT_UDP_PORT; i++)
		fds[i] = net_listen_loopback(os_socket(AF_INET), AF_INET, 0);
	fds[FACT_UDP_PORT] = socket(AF_INET, SOCK_DGRAM, 0);
	fds[OUTSIDE_SOCKET] = listen_in(scene->home);
	fds[SHARED_SOCKET] = scene->shared ? listen_in(scene->shared) : -1;
	for (int i = 0; i < (scene->shared ? LIFELINE : SHARED_SOCKET); i++)
		if (fds[i] < 0)
			return false;
	return bind(fds[FACT_UDP_PORT], (struct sockaddr *)&address, len) == 0;
}

int scene_serve(struct scene *scene, struct error *err)
{
	AUTO_FREE char *certificate = path_join(scene->home, "server.pem");
	struct server server = { .tls = new_tls_context(certificate, err) };
	const struct child_options options = { .name = "projbox-doctor",
					       .peer = PEER_JOB,
					       .main = serve,
					       .context = &server,
					       .kept = server.fds,
					       .kept_count = ARRAY_LEN(server.fds) };

	if (!server.tls)
		return -1;
	env_set(&scene->env, "SSL_CERT_FILE", certificate);
	int result = open_sockets(server.fds, scene)
			     ? child_start(&scene->server, &options, err)
			     : error_errno(err, "cannot listen on the loopback");
	for (int i = 0; i <= FACT_UDP_PORT; i++)
		probe_facts[i] = net_local_port(server.fds[i]);
	for (int i = 0; i < LIFELINE; i++)
		fd_close(&server.fds[i]);
	SSL_CTX_free(server.tls);
	return result;
}
