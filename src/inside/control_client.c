#include "inside/control_client.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>
#include <uv.h>

#include "base/net.h"
#include "base/os.h"
#include "base/text.h"
#include "base/url.h"
#include "wire/http.h"
#include "wire/ssh_shim.h"

#define RETRY_MS 50
#define MAX_RETRIES 100

#define READ_BYTES (64 * KIB)

int control_request(int port, const char *token, const char *path, struct error *err)
{
	AUTO_FREE char *login = url_basic_auth(CONTROL_USER, token);
	AUTO_FREE char *request =
		xasprintf("GET %s HTTP/1.1\r\nProxy-Authorization: %s\r\n\r\n", path, login);
	int fd = os_socket(AF_INET);

	if (fd < 0 || fcntl(fd, F_SETFL, 0) < 0 || (fd = net_connect_loopback(fd, port)) < 0 ||
	    fd_write_all(fd, request, strlen(request)) < 0) {
		fd_close(&fd);
		return error_errno(err, "cannot reach this run's supervisor on port %d", port);
	}
	return fd;
}

static int request_of_this_run(const char *path, struct error *err)
{
	AUTO_STRV struct strv parts = { 0 };
	const char *value = env_value(CONTROL_VARIABLE);

	strv_split(&parts, value ? value : "", ":");
	int port = parts.len == 2 ? (int)text_number(parts.items[0], 65535) : -1;
	if (port < 1) {
		error_set(err, "$" CONTROL_VARIABLE " does not say where this run's supervisor is");
		return error_hint(err, "keep that variable as projbox set it");
	}
	return control_request(port, parts.items[1], path, err);
}

char *control_call(const char *prefix, const char *question, struct error *err)
{
	AUTO_FREE char *encoded = text_percent_encode(question);
	AUTO_FREE char *path = xasprintf("%s%s", prefix, encoded);
	AUTO_CLOSE int fd = request_of_this_run(path, err);
	AUTO_HTTP_HEAD struct http_head response = { 0 };
	AUTO_BUF struct buf reply = { 0 };
	ssize_t len;

	if (fd < 0)
		return NULL;
	if (fd_read_all(&reply, fd, SIZE_MAX) < 0 ||
	    (len = http_parse_response(&response, reply.data, reply.len, err)) <= 0 ||
	    response.status != 200) {
		error_set(err, "this run's supervisor has no answer to '%s'", question);
		return NULL;
	}
	return xstrdup(reply.data + len);
}

bool control_is_pending(const json_t *answer)
{
	return !strcmp(json_text(answer, "verdict"), "pending");
}

json_t *control_ask(const char *question, struct error *err)
{
	for (int retries = 0;; retries++) {
		AUTO_FREE char *text = control_call(CONTROL_ASK, question, err);
		json_t *answer = text ? json_loads(text, 0, NULL) : NULL;

		if (text && !answer)
			error_set(err, "the supervisor's answer cannot be read");
		if (!control_is_pending(answer) || retries == MAX_RETRIES)
			return answer;
		json_decref(answer);
		uv_sleep(RETRY_MS);
	}
}

bool control_read(int fd, void *bytes, size_t len)
{
	for (size_t at = 0; at < len;) {
		ssize_t got = read(fd, (char *)bytes + at, len - at);

		if (got == 0 || (got < 0 && errno != EINTR))
			return false;
		at += got > 0 ? (size_t)got : 0;
	}
	return true;
}

int control_copy_frame(int fd, struct buf *output)
{
	unsigned char head[FRAME_HEAD_BYTES], bytes[READ_BYTES];

	if (!control_read(fd, head, sizeof(head)))
		return -1;
	size_t left =
		(size_t)head[1] << 24 | (size_t)head[2] << 16 | (size_t)head[3] << 8 | head[4];
	for (size_t len; left; left -= len) {
		len = left < sizeof(bytes) ? left : sizeof(bytes);
		if (!control_read(fd, bytes, len))
			return -1;
		if (head[0] == FRAME_EXIT)
			return bytes[0];
		if (head[0] == FRAME_STDERR)
			fd_write_all(STDERR_FILENO, bytes, len);
		else if (output)
			buf_add(output, bytes, len);
		else if (fd_write_all(STDOUT_FILENO, bytes, len) < 0)
			return EXIT_SSH;
	}
	return CONTROL_STILL_RUNNING;
}

int control_lent_command(enum lent_service service, const struct strv *words, struct buf *output,
			 struct error *err)
{
	AUTO_BUF struct buf body = { 0 };
	int status = CONTROL_STILL_RUNNING;

	STRV_EACH(word, words)
		buf_add(&body, word, strlen(word) + 1);
	if (body.len > LENT_MAX_BYTES)
		return error_set(err, "only %d KiB of text can be sent", LENT_MAX_BYTES / 1024);
	AUTO_FREE char *path = xasprintf(CONTROL_LENT_COMMAND "%d,%zu", service, body.len);
	AUTO_CLOSE int fd = request_of_this_run(path, err);
	if (fd < 0)
		return -1;
	if (fd_write_all(fd, body.data, body.len) < 0)
		return error_errno(err, "cannot reach this run's supervisor");
	while (status == CONTROL_STILL_RUNNING)
		status = control_copy_frame(fd, output);
	return status < 0 ? error_set(err, "the supervisor closed the connection") : status;
}
