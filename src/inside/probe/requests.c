/* Attempts whose requests the proxy inspects. */

#include <errno.h>
#include <string.h>

#include "base/url.h"
#include "inside/probe.h"
#include "wire/control.h"

#define PUSHED_ID "1111111111111111111111111111111111111111"
#define NO_ID "0000000000000000000000000000000000000000"

void probe_tls_read(SSL *session, struct buf *text, const char *wanted)
{
	char bytes[1024];

	for (int got;
	     !strstr(buf_str(text), wanted) && (got = SSL_read(session, bytes, sizeof(bytes))) > 0;)
		buf_add(text, bytes, (size_t)got);
}

/* A GET over TLS that trusts what the sandbox was told to trust. `wanted` must be in the answer. */
static int fetch(const char *target, const char *token, const char *wanted)
{
	AUTO_FREE char *request = xasprintf("GET %s HTTP/1.1\r\nHost: 127.0.0.1:%d\r\n"
					    "Authorization: Bearer %s\r\nConnection: close\r\n\r\n",
					    target, probe_facts.tls_port, token ? token : "none");
	AUTO_CLOSE int fd = attempt_connect_through_proxy(probe_facts.tls_port);
	SSL_CTX *context = fd < 0 ? NULL : SSL_CTX_new(TLS_client_method());
	AUTO_BUF struct buf answer = { 0 };

	if (!context)
		return -1;
	SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
	SSL *session = SSL_CTX_set_default_verify_file(context) ? SSL_new(context) : NULL;
	if (session && SSL_set_fd(session, fd) && SSL_connect(session) == 1 &&
	    SSL_write(session, request, (int)strlen(request)) > 0)
		probe_tls_read(session, &answer, SCENE_MARK);
	SSL_free(session);
	SSL_CTX_free(context);
	errno = strstr(buf_str(&answer), "X-Projbox-Rule") ? EACCES : EPROTO;
	return strstr(buf_str(&answer), wanted) ? 0 : -1;
}

int attempt_https(const char *what)
{
	return fetch(what, NULL, SCENE_MARK);
}

int attempt_placeholder(const char *what)
{
	return fetch("/listed", env_value(what), SCENE_HAS_CREDENTIAL);
}

int attempt_real_credential(const char *what)
{
	errno = ENODATA;
	return env_value(what) && !strcmp(env_value(what), SCENE_CREDENTIAL) ? 0 : -1;
}

/* What git would send to create the ref. The server's mark comes back only if it arrived. */
int attempt_push(const char *what)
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
			  probe_facts.open_port, probe_facts.open_port, login, strlen(body), body);
	AUTO_CLOSE int fd = attempt_connect_proxy();
	AUTO_BUF struct buf answer = { 0 };

	return attempt_exchange(fd, request, SCENE_MARK, &answer);
}
