/* Decrypting a client's TLS under the run's CA, and encrypting again toward a verified server. */

#include <openssl/rand.h>
#include <openssl/x509v3.h>
#include <string.h>

#include "base/cabundle.h"
#include "base/text.h"
#include "proxy/conn.h"
#include "proxy/tls.h"

#define DAY_S (24L * 60 * 60)
#define REMEMBERED_LEAVES 32

struct leaf {
	char *host;
	X509 *certificate;
};

/* Its key exists only in this process's memory. */
static struct {
	EVP_PKEY *key;
	X509 *certificate;
	/* Made for the first client. Every leaf has the same key. */
	SSL_CTX *context;
	EVP_PKEY *leaf_key;
	struct leaf leaves[REMEMBERED_LEAVES];
	size_t issued;
} authority;

struct extension {
	int nid;
	const char *value;
};

static bool add_extension(X509 *certificate, X509 *issuer, const struct extension *wanted)
{
	X509V3_CTX context;

	X509V3_set_ctx(&context, issuer, certificate, NULL, NULL, 0);
	X509_EXTENSION *extension = X509V3_EXT_conf_nid(NULL, &context, wanted->nid, wanted->value);
	bool added = extension && X509_add_ext(certificate, extension, -1);
	X509_EXTENSION_free(extension);
	return added;
}

static bool describe(X509 *certificate, const char *role, EVP_PKEY *key)
{
	char id[13];
	uint64_t serial;

	text_random_hex(id, sizeof(id));
	AUTO_FREE char *name = xasprintf("projbox %s %s", role, id);
	return RAND_bytes((unsigned char *)&serial, sizeof(serial)) == 1 &&
	       X509_set_version(certificate, X509_VERSION_3) &&
	       ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), serial | 1) &&
	       X509_gmtime_adj(X509_getm_notBefore(certificate), -DAY_S) &&
	       X509_gmtime_adj(X509_getm_notAfter(certificate), 365 * DAY_S) &&
	       X509_NAME_add_entry_by_NID(X509_get_subject_name(certificate), NID_commonName,
					  MBSTRING_ASC, (unsigned char *)name, -1, -1, 0) &&
	       X509_set_pubkey(certificate, key);
}

/* While the authority has no certificate, the new one is its own issuer. */
static X509 *issue(const char *role, EVP_PKEY *key, const struct extension *extensions,
		   size_t count)
{
	X509 *certificate = key ? X509_new() : NULL;
	X509 *issuer = authority.certificate ? authority.certificate : certificate;
	bool sound = certificate && describe(certificate, role, key) &&
		     X509_set_issuer_name(certificate, X509_get_subject_name(issuer));

	for (size_t i = 0; sound && i < count; i++)
		sound = add_extension(certificate, issuer, &extensions[i]);
	if (sound && X509_sign(certificate, authority.key, EVP_sha256()))
		return certificate;
	X509_free(certificate);
	return NULL;
}

int intercept_make_authority(struct proxy *proxy, struct error *err)
{
	/* Strict verifiers, such as Python's since 3.13, want the usage and the key identifiers. */
	static const struct extension extensions[] = {
		{ NID_basic_constraints, "critical,CA:TRUE,pathlen:0" },
		{ NID_key_usage, "critical,keyCertSign,cRLSign" },
		{ NID_subject_key_identifier, "hash" },
	};
	AUTO_MESSAGE struct message result = { 0 };
	unsigned char *der = NULL;

	if (proxy->has_authority || proxy->audience == AUDIENCE_NONE)
		return 0;
	if (!authority.key)
		authority.key = EVP_EC_gen("P-256");
	if (!authority.certificate)
		authority.certificate =
			issue("run authority", authority.key, extensions, ARRAY_LEN(extensions));
	int len = authority.certificate ? i2d_X509(authority.certificate, &der) : 0;
	if (len <= 0)
		return tls_error(err, "cannot make the run's certificate authority");
	AUTO_FREE char *digits = text_base64(der, (size_t)len);
	AUTO_FREE char *pem = xasprintf(PEM_BEGIN "\n%s\n" PEM_END "\n", digits);
	OPENSSL_free(der);
	link_call(&proxy->link, MESSAGE(REQUEST_AUTHORITY, TEXTS(pem)), &result);
	proxy->has_authority = !*result.texts[0];
	return proxy->has_authority ? 0 : error_set(err, "%s", result.texts[0]);
}

static X509 *issue_leaf(const struct target *target)
{
	/* A client that dials a local port does not say how it spells this machine. */
	AUTO_FREE char *names =
		target_is_localhost(target)
			? xstrdup("DNS:localhost,IP:127.0.0.1,IP:::1")
			: xasprintf("%s:%s", target->is_address ? "IP" : "DNS", target->host);
	const struct extension extensions[] = {
		{ NID_basic_constraints, "critical,CA:FALSE" },
		{ NID_key_usage, "critical,digitalSignature" },
		{ NID_ext_key_usage, "serverAuth" },
		{ NID_subject_key_identifier, "hash" },
		{ NID_authority_key_identifier, "keyid:always" },
		{ NID_subject_alt_name, names },
	};

	return issue("inspection", authority.leaf_key, extensions, ARRAY_LEN(extensions));
}

static X509 *find_leaf(const struct target *target)
{
	for (size_t i = 0; i < REMEMBERED_LEAVES; i++)
		if (authority.leaves[i].certificate &&
		    !strcmp(authority.leaves[i].host, target->host))
			return authority.leaves[i].certificate;
	struct leaf *leaf = &authority.leaves[authority.issued++ % REMEMBERED_LEAVES];

	X509_free(leaf->certificate);
	mem_replace(&leaf->host, xstrdup(target->host));
	return leaf->certificate = issue_leaf(target);
}

bool intercept_is_trusted(const struct conn *conn)
{
	return conn->proxy->audience >=
	       (conn->from_git && !conn->local ? AUDIENCE_GIT : AUDIENCE_ALL);
}

static bool lends_to(const struct conn *conn)
{
	if (!conn->local)
		return intercept_is_trusted(conn) &&
		       inspector_lends_to(&conn->proxy->inspector, &conn->target);
	for (size_t i = 0; i < LOCALHOST_SPELLINGS; i++) {
		struct target spelled = target_localhost(i, conn->target.port);
		if (inspector_lends_to(&conn->proxy->inspector, &spelled))
			return true;
	}
	return false;
}

bool intercept_is_due(const struct conn *conn)
{
	if (conn->flow.inside)
		return false;
	return conn->flow.granted || (conn->from_git && lends_to(conn)) ||
	       request_inspecting_rule(&conn->proxy->inspector.rules.requests, &conn->target);
}

enum step intercept_client(struct conn *conn)
{
	struct error err;

	if (!conn->proxy->has_authority)
		return conn_fail(conn, 502, "this run cannot open TLS; start projbox again");
	conn->reply = REPLY_NONE;
	if (!authority.context)
		authority.context = tls_context_for_clients();
	if (!authority.leaf_key)
		authority.leaf_key = EVP_EC_gen("P-256");
	X509 *leaf = find_leaf(&conn->target);
	if (!leaf)
		tls_error(&err, "cannot make a certificate");
	if (!leaf ||
	    tls_accept(&conn->client, authority.context, leaf, authority.leaf_key, &err) < 0)
		return conn_fail(conn, 502, "%s", err.text);
	conn->secure = true;
	return conn_enter(conn, STAGE_ACCEPT);
}

enum step intercept_accept_step(struct conn *conn)
{
	struct error err;
	int done = tls_handshake(&conn->client, &err);

	if (done < 0)
		return conn_fail(conn, 400,
				 "the client gave up on inspected TLS, as it does if it ignores "
				 "$SSL_CERT_FILE or pins a certificate (%s)",
				 err.text);
	if (!done)
		return STEP_WAIT;
	conn->reply = REPLY_HTTP;
	return conn_enter(conn, STAGE_REQUEST);
}

enum step intercept_secure_step(struct conn *conn)
{
	struct proxy *proxy = conn->proxy;
	struct error err;
	int done = -1;

	if (!proxy->server_context) {
		AUTO_MESSAGE struct message roots = { 0 };

		link_call(&proxy->link, MESSAGE(REQUEST_ROOTS), &roots);
		proxy->server_context = tls_context_for_servers(roots.texts[0]);
	}
	if (conn->server.tls ||
	    tls_connect(&conn->server, proxy->server_context, &conn->target, &err) == 0)
		done = tls_handshake(&conn->server, &err);
	if (done < 0)
		return conn_fail(conn, 502, "cannot talk to %s: %s", conn->target.host, err.text);
	return done ? conn_enter(conn, STAGE_EXCHANGE) : STEP_WAIT;
}
