/* The scene's TLS server, for the promises about inspected requests. */

#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <string.h>

#include "cli/doctor/doctor.h"
#include "proxy/tls.h"

#define HOUR_S 3600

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

void scene_tls_answer(SSL_CTX *context, int fd)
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
