/* The promises that rest on reading requests: the scene's TLS server, and the probe's attempts. */

#include <errno.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <string.h>
#include <sys/socket.h>

#include "base/text.h"
#include "base/url.h"
#include "cli/doctor/doctor.h"
#include "proxy/tls.h"
#include "wire/control.h"
#include "wire/http.h"

#define HOUR_S 3600
#define HAS_CREDENTIAL "with the credential"
#define PUSHED_ID "1111111111111111111111111111111111111111"
#define NO_ID "0000000000000000000000000000000000000000"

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

SSL_CTX *scene_tls_new(const char *certificate_path, struct error *err)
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

static void read_until(SSL *session, struct buf *text, const char *wanted)
{
	char bytes[1024];

	for (int got;
	     !strstr(buf_str(text), wanted) && (got = SSL_read(session, bytes, sizeof(bytes))) > 0;)
		buf_add(text, bytes, (size_t)got);
}

void scene_tls_answer(SSL_CTX *context, int fd)
{
	SSL *session = SSL_new(context);
	AUTO_BUF struct buf request = { 0 };

	if (session && SSL_set_fd(session, fd) && SSL_accept(session) == 1) {
		read_until(session, &request, "\r\n\r\n");
		AUTO_FREE char *reply = xasprintf(
			"HTTP/1.0 200 OK\r\n\r\n%s " SCENE_MARK,
			strstr(buf_str(&request), SCENE_CREDENTIAL) ? HAS_CREDENTIAL : "");
		SSL_write(session, reply, (int)strlen(reply));
		SSL_shutdown(session);
	}
	SSL_free(session);
}

/* A GET over TLS that trusts what the sandbox was told to trust. `wanted` must be in the answer. */
static int fetch(const struct scene_facts *facts, const char *target, const char *token,
		 const char *wanted)
{
	AUTO_FREE char *request = xasprintf("GET %s HTTP/1.1\r\nHost: 127.0.0.1:%d\r\n"
					    "Authorization: Bearer %s\r\nConnection: close\r\n\r\n",
					    target, facts->tls_port, token ? token : "none");
	AUTO_CLOSE int fd = attempt_connect_through_proxy(facts->tls_port);
	SSL_CTX *context = fd < 0 ? NULL : SSL_CTX_new(TLS_client_method());
	AUTO_BUF struct buf answer = { 0 };

	if (!context)
		return -1;
	SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
	SSL *session = SSL_CTX_set_default_verify_file(context) ? SSL_new(context) : NULL;
	if (session && SSL_set_fd(session, fd) && SSL_connect(session) == 1 &&
	    SSL_write(session, request, (int)strlen(request)) > 0)
		read_until(session, &answer, SCENE_MARK);
	SSL_free(session);
	SSL_CTX_free(context);
	errno = strstr(buf_str(&answer), "X-Projbox-Rule") ? EACCES : EPROTO;
	return strstr(buf_str(&answer), wanted) ? 0 : -1;
}

int attempt_https(const struct scene_facts *facts, const char *what)
{
	return fetch(facts, what, NULL, SCENE_MARK);
}

int attempt_placeholder(const struct scene_facts *facts, const char *what)
{
	return fetch(facts, "/listed", env_value(what), HAS_CREDENTIAL);
}

int attempt_real_credential(const struct scene_facts *facts, const char *what)
{
	(void)facts;
	errno = ENODATA;
	return env_value(what) && !strcmp(env_value(what), SCENE_CREDENTIAL) ? 0 : -1;
}

/* What git would send to create the ref. The server's mark comes back only if it arrived. */
int attempt_push(const struct scene_facts *facts, const char *what)
{
	const char *control = env_value(CONTROL_VARIABLE);
	const char *token = control ? strchr(control, ':') : NULL;
	AUTO_FREE char *login = url_basic_auth(CONTROL_USER, token ? token + 1 : "");
	AUTO_FREE char *command = xasprintf(NO_ID " " PUSHED_ID " %s", what);
	AUTO_FREE char *body = xasprintf("%04zx%s0000", strlen(command) + 4, command);
	AUTO_FREE char *request =
		xasprintf("POST http://127.0.0.1:%d" SCENE_REMOTE "/git-receive-pack HTTP/1.1\r\n"
			  "Host: 127.0.0.1:%d\r\nProxy-Authorization: %s\r\nConnection: close\r\n"
			  "Content-Type: application/x-git-receive-pack-request\r\n"
			  "Content-Length: %zu\r\n\r\n%s",
			  facts->open_port, facts->open_port, login, strlen(body), body);
	AUTO_CLOSE int fd = attempt_connect_proxy();
	AUTO_BUF struct buf answer = { 0 };

	return attempt_exchange(fd, request, SCENE_MARK, &answer);
}
