#include "wire/http.h"

#include <openssl/evp.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"

#define HOP_FIELDS                                                                                 \
	"Connection Keep-Alive Proxy-Authenticate Proxy-Authorization Proxy-Connection TE "        \
	"Trailer Transfer-Encoding Upgrade"

static size_t token_length(const char *text)
{
	return strspn(text, TEXT_ALPHANUMERIC "!#$%&'*+-.^_`|~");
}

/* Finds the empty line. Before it, every line ends with CRLF and holds no control byte but tabs. */
static ssize_t measure(const char *bytes, size_t len, struct error *err)
{
	for (size_t i = 0; i < len && i < HTTP_HEAD_MAX; i++) {
		unsigned char c = (unsigned char)bytes[i];

		if ((c == '\n') != (i > 0 && bytes[i - 1] == '\r'))
			return error_set(err, "a line of the HTTP head does not end with CRLF");
		if (c == '\n' && i >= 3 && bytes[i - 2] == '\n')
			return (ssize_t)i + 1;
		if ((c < ' ' && c != '\t' && c != '\r' && c != '\n') || c == 0x7f)
			return error_set(err, "the HTTP head holds a control byte");
	}
	if (len >= HTTP_HEAD_MAX)
		return error_set(err, "the HTTP head is longer than %zu KiB", HTTP_HEAD_MAX / KIB);
	return 0;
}

/* Returns the minor version, or -1. */
static int parse_version(const char *text, const char **rest)
{
	const char *digit = text_after(text, "HTTP/1.");

	if (!digit || (*digit != '0' && *digit != '1'))
		return -1;
	*rest = digit + 1;
	return *digit - '0';
}

static int parse_request_line(struct http_head *head, const char *line, struct error *err)
{
	size_t method_len = token_length(line);
	const char *target = line + method_len + (line[method_len] == ' '), *rest = "";
	size_t target_len = strcspn(target, " \t");

	if (!method_len || line[method_len] != ' ' || !target_len || target[target_len] != ' ' ||
	    (head->minor = parse_version(target + target_len + 1, &rest)) < 0 || *rest)
		return error_set(err, "the request does not start with METHOD TARGET HTTP/1.1");
	head->method = xstrndup(line, method_len);
	head->target = xstrndup(target, target_len);
	return 0;
}

static int parse_status_line(struct http_head *head, const char *line, struct error *err)
{
	const char *rest = "";

	head->minor = parse_version(line, &rest);
	if (rest[0] != ' ' || strspn(rest + 1, "0123456789") != 3 || rest[1] == '0' ||
	    (rest[4] && rest[4] != ' '))
		return error_set(err, "the response does not start with HTTP/1.1 STATUS");
	head->status = (int)strtol(rest + 1, NULL, 10);
	head->reason = xstrdup(rest + 4 + (rest[4] == ' '));
	return 0;
}

static void add_field(struct http_head *head, const char *name, const char *value)
{
	*ARRAY_PUSH(head->fields, head->field_count) =
		(struct http_field){ xstrdup(name), xstrdup(value) };
}

static int parse_field(struct http_head *head, char *line, struct error *err)
{
	size_t name_len = token_length(line);

	if (!name_len || line[name_len] != ':')
		return error_set(err, "a header line is folded, or is not NAME: VALUE");
	if (head->field_count == HTTP_FIELDS_MAX)
		return error_set(err, "the HTTP head has more than %d lines", HTTP_FIELDS_MAX);
	line[name_len] = '\0';
	add_field(head, line, text_trim(line + name_len + 1));
	return 0;
}

static ssize_t parse(struct http_head *head, const char *bytes, size_t len,
		     int (*parse_first)(struct http_head *, const char *, struct error *),
		     struct error *err)
{
	ssize_t head_len = measure(bytes, len, err);

	if (head_len <= 0)
		return head_len;
	AUTO_FREE char *text = xstrndup(bytes, (size_t)head_len - 2);
	for (char *line = text, *end; (end = strchr(line, '\r')); line = end + 2) {
		*end = '\0';
		if ((line == text ? parse_first(head, line, err) : parse_field(head, line, err)) <
		    0)
			return -1;
	}
	return head_len;
}

ssize_t http_parse_request(struct http_head *head, const char *bytes, size_t len, struct error *err)
{
	/* Some clients end a body with a line break that its length does not count. */
	size_t skip = len >= 2 && !memcmp(bytes, "\r\n", 2) ? 2 : 0;
	ssize_t head_len = parse(head, bytes + skip, len - skip, parse_request_line, err);

	return head_len > 0 ? head_len + (ssize_t)skip : head_len;
}

ssize_t http_parse_response(struct http_head *head, const char *bytes, size_t len,
			    struct error *err)
{
	return parse(head, bytes, len, parse_status_line, err);
}

static void remove_field(struct http_head *head, size_t index)
{
	free(head->fields[index].name);
	free(head->fields[index].value);
	head->field_count--;
	memmove(&head->fields[index], &head->fields[index + 1],
		(head->field_count - index) * sizeof(*head->fields));
}

void http_head_release(struct http_head *head)
{
	while (head->field_count)
		remove_field(head, head->field_count - 1);
	free(head->fields);
	free(head->method);
	free(head->target);
	free(head->reason);
	*head = (struct http_head){ 0 };
}

const char *http_get(const struct http_head *head, const char *name)
{
	for (size_t i = 0; i < head->field_count; i++)
		if (!strcasecmp(head->fields[i].name, name))
			return head->fields[i].value;
	return NULL;
}

size_t http_count(const struct http_head *head, const char *name)
{
	size_t count = 0;

	for (size_t i = 0; i < head->field_count; i++)
		count += !strcasecmp(head->fields[i].name, name);
	return count;
}

static void list_tokens(struct strv *tokens, const struct http_head *head, const char *name)
{
	for (size_t i = 0; i < head->field_count; i++)
		if (!strcasecmp(head->fields[i].name, name))
			strv_split(tokens, head->fields[i].value, ",");
}

bool http_lists(const struct http_head *head, const char *name, const char *token)
{
	AUTO_STRV struct strv tokens = { 0 };

	list_tokens(&tokens, head, name);
	STRV_EACH(listed, &tokens)
		if (!strcasecmp(listed, token))
			return true;
	return false;
}

void http_set(struct http_head *head, const char *name, const char *value)
{
	bool placed = !value;

	for (size_t i = 0; i < head->field_count;) {
		if (strcasecmp(head->fields[i].name, name) != 0) {
			i++;
		} else if (placed) {
			remove_field(head, i);
		} else {
			mem_replace(&head->fields[i].value, xstrdup(value));
			placed = true;
			i++;
		}
	}
	if (!placed)
		add_field(head, name, value);
}

bool http_keeps_alive(const struct http_head *head)
{
	return head->minor == 1 && !http_lists(head, "Connection", "close") &&
	       !http_lists(head, "Proxy-Connection", "close");
}

void http_drop_hop_fields(struct http_head *head)
{
	AUTO_STRV struct strv named = { 0 };

	list_tokens(&named, head, "Connection");
	STRV_EACH(name, &named)
		/* Without these the next program would see another body, or another host. */
		if (!text_among(name, "Content-Length Content-Encoding Host"))
			http_set(head, name, NULL);
	for (size_t i = head->field_count; i-- > 0;)
		if (text_among(head->fields[i].name, HOP_FIELDS))
			remove_field(head, i);
}

void http_format(struct buf *out, const struct http_head *head)
{
	if (head->method)
		buf_addf(out, "%s %s HTTP/1.%d\r\n", head->method, head->target, head->minor);
	else
		buf_addf(out, "HTTP/1.%d %d %s\r\n", head->minor, head->status, head->reason);
	for (size_t i = 0; i < head->field_count; i++)
		buf_addf(out, "%s: %s\r\n", head->fields[i].name, head->fields[i].value);
	buf_adds(out, "\r\n");
}

static const char *reason_of(int status)
{
	static const struct {
		int status;
		const char *reason;
	} reasons[] = {
		{ 200, "OK" },
		{ 403, "Forbidden" },
		{ 404, "Not Found" },
		{ 405, "Method Not Allowed" },
		{ 408, "Request Timeout" },
		{ 421, "Misdirected Request" },
		{ 431, "Request Header Fields Too Large" },
		{ 502, "Bad Gateway" },
		{ 503, "Service Unavailable" },
	};

	for (size_t i = 0; i < ARRAY_LEN(reasons); i++)
		if (reasons[i].status == status)
			return reasons[i].reason;
	return "Bad Request";
}

void http_format_reply(struct buf *out, int status, const char *rule, const char *type,
		       const struct buf *content)
{
	buf_addf(out, "HTTP/1.1 %d %s\r\n", status, reason_of(status));
	if (rule) {
		AUTO_FREE char *escaped = text_escape(rule);

		buf_addf(out, "X-Projbox-Rule: %s\r\n", escaped);
	}
	buf_addf(out, "Content-Type: %s\r\nContent-Length: %zu\r\nConnection: close\r\n\r\n",
		 type ? type : "text/plain; charset=utf-8", content->len);
	buf_add(out, content->data, content->len);
}

void http_format_redirect(struct buf *out, const char *location)
{
	buf_addf(out,
		 "HTTP/1.1 307 Temporary Redirect\r\nLocation: %s\r\nContent-Length: 0\r\n"
		 "Connection: close\r\n\r\n",
		 location);
}

bool http_basic_login(struct buf *login, const char *value)
{
	const char *digits =
		strncasecmp(value, "Basic ", strlen("Basic ")) ? "" : value + strlen("Basic ");
	int len = EVP_DecodeBlock((unsigned char *)buf_reserve(login, strlen(digits)),
				  (const unsigned char *)digits, (int)strlen(digits));

	buf_resize(login, len > 0 ? (size_t)len : 0);
	return len > 0;
}
