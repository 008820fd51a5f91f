#include "cli/control_client.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/net.h"
#include "base/os.h"
#include "base/strv.h"
#include "base/text.h"
#include "base/url.h"
#include "wire/control.h"
#include "wire/http.h"

#define READ_BYTES (64 * KIB)

int control_request(int port, const char *token, const char *path, struct error *err)
{
	struct sockaddr_storage address;
	socklen_t len = net_loopback(&address, AF_INET, port);
	AUTO_FREE char *login = url_basic_auth(CONTROL_USER, token);
	AUTO_FREE char *request =
		xasprintf("GET %s HTTP/1.1\r\nProxy-Authorization: %s\r\n\r\n", path, login);
	int fd = os_socket(AF_INET);

	if (fd < 0 || fcntl(fd, F_SETFL, 0) < 0 ||
	    connect(fd, (struct sockaddr *)&address, len) < 0 ||
	    fd_write_all(fd, request, strlen(request)) < 0) {
		fd_close(&fd);
		return error_errno(err, "cannot reach this run's supervisor on port %d", port);
	}
	return fd;
}

char *control_call(const char *prefix, const char *question, struct error *err)
{
	AUTO_STRV struct strv parts = { 0 };
	const char *value = env_value(CONTROL_VARIABLE);

	strv_split(&parts, value ? value : "", ":");
	int port = parts.len == 2 ? (int)text_number(parts.items[0], 65535) : -1;
	if (port < 1) {
		error_set(err, "$" CONTROL_VARIABLE " does not say where this run's supervisor is");
		error_hint(err, "keep that variable as projbox set it");
		return NULL;
	}
	AUTO_FREE char *encoded = text_percent_encode(question);
	AUTO_FREE char *path = xasprintf("%s%s", prefix, encoded);
	AUTO_CLOSE int fd = control_request(port, parts.items[1], path, err);
	AUTO_HTTP_HEAD struct http_head response = { 0 };
	AUTO_BUF struct buf reply = { 0 };
	ssize_t len;

	if (fd < 0)
		return NULL;
	while ((len = read(fd, buf_reserve(&reply, READ_BYTES), READ_BYTES)) > 0)
		buf_resize(&reply, reply.len + (size_t)len);
	if (len < 0 || (len = http_parse_response(&response, reply.data, reply.len, err)) <= 0 ||
	    response.status != 200) {
		error_set(err, "this run's supervisor has no answer to '%s'", question);
		return NULL;
	}
	return xstrdup(reply.data + len);
}

char *control_ask(const char *question, struct error *err)
{
	return control_call(CONTROL_ASK, question, err);
}
