#include "proxy/tls.h"

#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <string.h>

#include "base/cabundle.h"

/* A peer that provokes answers from the TLS layer without reading them is cut off here. */
#define BACKLOG_MAX (48 * MIB)

static const unsigned char http_1_1[] = "\x08http/1.1";

static int read_wire(BIO *bio, char *bytes, int max)
{
	struct stream *stream = BIO_get_data(bio);
	struct buf *early = &stream->early;
	size_t len = early->len < (size_t)max ? early->len : (size_t)max;

	BIO_clear_retry_flags(bio);
	if (len) {
		memcpy(bytes, early->data, len);
		buf_drop(early, len);
		return (int)len;
	}
	len = stream_receive(stream, bytes, (size_t)max);
	if (len || stream->ended)
		return (int)len;
	BIO_set_retry_read(bio);
	return -1;
}

/* Records gather in `out`, so that many leave in one system call. */
static int write_wire(BIO *bio, const char *bytes, int len)
{
	struct stream *stream = BIO_get_data(bio);

	if (stream->out.len > BACKLOG_MAX)
		return -1;
	buf_add(&stream->out, bytes, (size_t)len);
	return len;
}

static long control_wire(BIO *bio, int command, long number, void *pointer)
{
	const struct stream *stream = BIO_get_data(bio);

	(void)number;
	(void)pointer;
	return command == BIO_CTRL_FLUSH || (command == BIO_CTRL_EOF && stream->ended);
}

static BIO *new_wire(struct stream *stream)
{
	static BIO_METHOD *method;

	if (!method && (method = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "projbox"))) {
		BIO_meth_set_read(method, read_wire);
		BIO_meth_set_write(method, write_wire);
		BIO_meth_set_ctrl(method, control_wire);
	}
	BIO *bio = method ? BIO_new(method) : NULL;
	if (bio)
		BIO_set_data(bio, stream);
	return bio;
}

int tls_error(struct error *err, const char *what)
{
	const char *reason = ERR_reason_error_string(ERR_peek_error());

	ERR_clear_error();
	return error_set(err, "%s: %s", what, reason ? reason : "the connection ended");
}

static SSL_CTX *new_context(const SSL_METHOD *method)
{
	SSL_CTX *context = SSL_CTX_new(method);

	if (!context)
		return NULL;
	SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
	/* Many peers close without a word; HTTP's own framing shows what was cut short. */
	SSL_CTX_set_options(context, SSL_OP_IGNORE_UNEXPECTED_EOF | SSL_OP_NO_RENEGOTIATION |
					     SSL_OP_NO_TICKET);
	SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
	SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
	SSL_CTX_set_read_ahead(context, 1);
	SSL_CTX_set_default_read_buffer_len(context, 64 * KIB);
	return context;
}

static int choose_protocol(SSL *ssl, const unsigned char **chosen, unsigned char *chosen_len,
			   const unsigned char *offered, unsigned offered_len, void *unused)
{
	(void)ssl;
	(void)unused;
	int found = SSL_select_next_proto((unsigned char **)chosen, chosen_len, http_1_1,
					  sizeof(http_1_1) - 1, offered, offered_len);
	return found == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_NOACK;
}

SSL_CTX *tls_context_for_clients(void)
{
	SSL_CTX *context = new_context(TLS_server_method());

	if (context) {
		SSL_CTX_set_alpn_select_cb(context, choose_protocol, NULL);
		SSL_CTX_set_num_tickets(context, 0);
		/* With a processor's AES instructions this is the fastest suite. */
		SSL_CTX_set_ciphersuites(context, "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:"
						  "TLS_CHACHA20_POLY1305_SHA256");
		SSL_CTX_set_options(context, SSL_OP_CIPHER_SERVER_PREFERENCE);
	}
	return context;
}

SSL_CTX *tls_context_for_servers(const char *roots_pem)
{
	SSL_CTX *context = new_context(TLS_client_method());

	if (!context)
		return NULL;
	X509_STORE *roots = SSL_CTX_get_cert_store(context);
	/* One at a time, so that a certificate that cannot be parsed does not hide the rest. */
	for (const char *at = roots_pem; (at = strstr(at, PEM_BEGIN)); at++) {
		BIO *text = BIO_new_mem_buf(at, -1);
		X509 *certificate = text ? PEM_read_bio_X509(text, NULL, NULL, NULL) : NULL;

		if (certificate)
			X509_STORE_add_cert(roots, certificate);
		X509_free(certificate);
		BIO_free(text);
	}
	ERR_clear_error();
	/* As in curl, whatever the user listed is an anchor, be it a root or not. */
	X509_STORE_set_flags(roots, X509_V_FLAG_PARTIAL_CHAIN);
	SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
	SSL_CTX_set_alpn_protos(context, http_1_1, sizeof(http_1_1) - 1);
	return context;
}

static SSL *begin(struct stream *stream, SSL_CTX *context)
{
	SSL *ssl = context ? SSL_new(context) : NULL;
	BIO *wire = ssl ? new_wire(stream) : NULL;

	if (!wire) {
		SSL_free(ssl);
		return NULL;
	}
	SSL_set_bio(ssl, wire, wire);
	stream->tls = ssl;
	buf_move(&stream->early, &stream->in);
	return ssl;
}

int tls_accept(struct stream *stream, SSL_CTX *context, X509 *certificate, EVP_PKEY *key,
	       struct error *err)
{
	SSL *ssl = begin(stream, context);

	if (!ssl || !SSL_use_cert_and_key(ssl, certificate, key, NULL, 1))
		return tls_error(err, "cannot begin TLS with the client");
	SSL_set_accept_state(ssl);
	return 0;
}

static bool expect_name(SSL *ssl, const struct target *target)
{
	X509_VERIFY_PARAM *check = SSL_get0_param(ssl);

	if (target->is_address)
		return X509_VERIFY_PARAM_set1_ip_asc(check, target->host);
	X509_VERIFY_PARAM_set_hostflags(check, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
	return X509_VERIFY_PARAM_set1_host(check, target->host, 0) &&
	       SSL_set_tlsext_host_name(ssl, target->host);
}

int tls_connect(struct stream *stream, SSL_CTX *context, const struct target *target,
		struct error *err)
{
	SSL *ssl = begin(stream, context);

	if (!ssl || !expect_name(ssl, target))
		return tls_error(err, "cannot begin TLS with the server");
	SSL_set_connect_state(ssl);
	return 0;
}

int tls_handshake(struct stream *stream, struct error *err)
{
	SSL *ssl = stream->tls;

	ERR_clear_error();
	int result = SSL_do_handshake(ssl);
	bool waits = result <= 0 && SSL_get_error(ssl, result) == SSL_ERROR_WANT_READ;

	stream_flush(stream);
	if (result > 0 || waits)
		return result > 0;
	long verified = SSL_get_verify_result(ssl);
	if (verified == X509_V_OK)
		return tls_error(err, "the TLS handshake failed");
	ERR_clear_error();
	return error_set(err,
			 "its certificate is not trusted: %s; for a private authority, set "
			 "SSL_CERT_FILE before starting projbox",
			 X509_verify_cert_error_string(verified));
}

size_t tls_read(struct stream *stream, char *bytes, size_t max)
{
	size_t total = 0, len;

	ERR_clear_error();
	/* Only whole records are taken, so that the end of the input leaves none behind. */
	while (max - total >= SSL3_RT_MAX_PLAIN_LENGTH) {
		if (SSL_read_ex(stream->tls, bytes + total, max - total, &len)) {
			total += len;
			continue;
		}
		int problem = SSL_get_error(stream->tls, 0);
		stream->ended |= problem != SSL_ERROR_WANT_READ;
		if (problem != SSL_ERROR_WANT_READ && problem != SSL_ERROR_ZERO_RETURN)
			stream->broken = stream->deaf = true;
		break;
	}
	return total;
}

void tls_write(struct stream *stream, const void *bytes, size_t len)
{
	size_t written;

	if (!len || stream->deaf)
		return;
	buf_reserve(&stream->out, len + len / 64);
	if (!SSL_write_ex(stream->tls, bytes, len, &written))
		stream->deaf = true;
}

void tls_say_goodbye(struct stream *stream)
{
	SSL *ssl = stream->tls;

	if (SSL_is_init_finished(ssl) && !(SSL_get_shutdown(ssl) & SSL_SENT_SHUTDOWN))
		SSL_shutdown(ssl);
}
