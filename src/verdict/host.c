#include "verdict/host.h"

#include <string.h>

#include "base/text.h"

#define LABEL_MAX 63

/* Resolvers read "2130706433" and "0x7f.1" as addresses, so a name may not end in a number. */
static bool is_number(const char *label)
{
	const char *hex = text_after(label, "0x");

	return hex ? !hex[strspn(hex, "0123456789abcdef")] : !label[strspn(label, "0123456789")];
}

static int check_name(const char *name, struct error *err)
{
	for (const char *label = name;;) {
		size_t len = strspn(label, "abcdefghijklmnopqrstuvwxyz0123456789-_");

		if ((unsigned char)label[len] >= 0x80) {
			error_set(err, "'%s' is not an ASCII host name", name);
			return error_hint(err, "write an international name in its xn-- form");
		}
		if (!len || len > LABEL_MAX || *label == '-' || (label[len] && label[len] != '.'))
			return error_set(err, "'%s' is not a valid host name", name);
		if (!label[len])
			return is_number(label)
				       ? error_set(err, "'%s' is not a valid address", name)
				       : 0;
		label += len + 1;
	}
}

int target_set(struct target *target, const char *host, size_t len, int port, struct error *err)
{
	bool bracketed =
		len > 2 && host[0] == '[' && host[len - 1] == ']' && memchr(host, ':', len);

	if (bracketed) {
		host++;
		len -= 2;
	} else if (len > 1 && host[len - 1] == '.') {
		len--;
	}
	if (len > HOST_MAX)
		return error_set(err, "a host name is longer than %d bytes", HOST_MAX);
	if (!len || memchr(host, '\0', len))
		return error_set(err, "a host name is empty or holds a NUL byte");
	if (port < 1 || port > 65535)
		return error_set(err, "a port must be a number from 1 to 65535");
	*target = (struct target){ .port = port };
	memcpy(target->host, host, len);
	text_lower(target->host);
	target->is_address = address_parse(&target->address, target->host);
	if (!target->is_address)
		return check_name(target->host, err);
	address_format(&target->address, target->host);
	return 0;
}

bool target_read(struct target *target, const char *host, int port)
{
	return target_set(target, host, strlen(host), port, IGNORE_ERROR) == 0;
}

int target_from_url(struct target *target, const struct url *url, struct error *err)
{
	return target_set(target, url->host, strlen(url->host), url->port, err);
}

bool target_read_url(struct target *target, const char *text, const char *schemes)
{
	AUTO_URL struct url url = { 0 };

	return url_parse(&url, text) && text_among(url.scheme, schemes) &&
	       target_read(target, url.host, url.port);
}

/* The colon before a port, or NULL. Several colons outside brackets are an IPv6 address. */
static const char *port_colon(const char *text)
{
	const char *colon = strrchr(text, ':'), *bracket = strchr(text, ']');

	if (!colon || (bracket && bracket > colon))
		return NULL;
	return bracket || colon == strchr(text, ':') ? colon : NULL;
}

static int refuse_url(const char *text, struct error *err)
{
	AUTO_FREE char *shown = url_redact(text);
	AUTO_URL struct url url = { 0 };
	bool parsed = url_parse(&url, text);
	AUTO_FREE char *authority =
		parsed && url.has_port ? url_authority(url.host, url.port) : NULL;

	error_set(err, "'%s' is a URL, not a host name", shown);
	return error_hint(err, "drop the scheme and path, as in: %s",
			  authority ? authority
			  : parsed  ? url.host
				    : "example.com");
}

int target_parse(struct target *target, const char *text, int default_port, struct error *err)
{
	const char *colon = port_colon(text);

	if (strstr(text, "://"))
		return refuse_url(text, err);
	return target_set(target, text, colon ? (size_t)(colon - text) : strlen(text),
			  colon ? (int)text_number(colon + 1, 65535) : default_port, err);
}

char *target_as_pattern(const struct target *target)
{
	if (target->port == 443 || target->port == 80)
		return xstrdup(target->host);
	return url_authority(target->host, target->port);
}

bool target_same(const struct target *a, const struct target *b)
{
	return a->port == b->port && !strcmp(a->host, b->host);
}

bool target_is_localhost(const struct target *target)
{
	return text_among(target->host, "localhost 127.0.0.1 ::1");
}

struct target target_localhost(size_t spelling, int port)
{
	static const char *const hosts[LOCALHOST_SPELLINGS] = { "localhost", "127.0.0.1", "::1" };
	struct target target = { 0 };

	target_read(&target, hosts[spelling], port);
	return target;
}

static int parse_range(struct pattern *pattern, const char *bits_text, const char *text,
		       struct error *err)
{
	int width = address_is_v4(&pattern->start) ? 32 : 128;
	int bits = bits_text ? (int)text_number(bits_text, width) : width;

	if (bits < 0)
		return error_set(err, "'%s' needs a prefix length from 0 to %d", text, width);
	pattern->kind = PATTERN_ADDRESSES;
	pattern->bits = 128 - width + bits;
	pattern->start = address_masked(&pattern->start, pattern->bits);
	return 0;
}

static int parse_host_part(struct pattern *pattern, char *host, const char *text, struct error *err)
{
	char *slash = strchr(host, '/');
	struct target target = { 0 };

	if (!strcmp(host, "*")) {
		pattern->kind = PATTERN_ANY;
		return 0;
	}
	if (slash)
		*slash++ = '\0';
	if (text_after(host, "*.")) {
		pattern->kind = PATTERN_SUBDOMAINS;
		host += 2;
	}
	if (target_set(&target, host, strlen(host), 1, err) < 0)
		return *err->hint
			       ? -1
			       : error_hint(err,
					    "write example.com, *.example.com, "
					    "example.com:22, 192.0.2.0/24:* or [2001:db8::1]:22");
	if (target.is_address && pattern->kind == PATTERN_NAME) {
		pattern->start = target.address;
		return parse_range(pattern, slash, text, err);
	}
	if (target.is_address)
		return error_set(err, "'%s' puts a wildcard before an address", text);
	if (slash) {
		error_set(err, "'%s' has a path, but this takes a host name", text);
		return error_hint(err, "write %s alone; [inspect] route can limit paths",
				  target.host);
	}
	pattern->name = xstrdup(target.host);
	return 0;
}

static bool parse_ports(struct pattern *pattern, const char *text)
{
	const char *dash = strchr(text, '-');
	AUTO_FREE char *first = xstrndup(text, strcspn(text, "-"));

	pattern->first_port = (int)text_number(first, 65535);
	pattern->last_port = dash ? (int)text_number(dash + 1, 65535) : pattern->first_port;
	pattern->port =
		pattern->first_port == pattern->last_port ? pattern->first_port : PORT_RANGE;
	return pattern->first_port >= 1 && pattern->first_port <= pattern->last_port;
}

int pattern_parse(struct pattern *pattern, const char *text, struct error *err)
{
	const char *colon = port_colon(text);

	*pattern = (struct pattern){ .kind = PATTERN_NAME };
	if (strstr(text, "://"))
		return refuse_url(text, err);
	if (*text == '/' || *text == '~' || text_after(text, "./") || text_after(text, "../")) {
		error_set(err, "'%s' is a path, not a host name", text);
		return error_hint(err, "grant a path with --read PATH or --write PATH, or restrict "
				       "it with 'hide' below [files]");
	}
	if (colon && !strcmp(colon, ":*")) {
		pattern->port = PORT_ANY;
	} else if (colon && !parse_ports(pattern, colon + 1)) {
		error_set(err, "'%s' does not end in a valid port", text);
		return error_hint(err, "after the colon comes a number from 1 to 65535, a range "
				       "such as 8000-8099, or *");
	}
	AUTO_FREE char *host = xstrndup(text, colon ? (size_t)(colon - text) : strlen(text));
	return parse_host_part(pattern, host, text, err);
}

char *pattern_format(const struct pattern *pattern)
{
	struct buf text = { 0 };
	char address[INET6_ADDRSTRLEN];

	if (pattern->kind == PATTERN_ADDRESSES) {
		bool v4 = address_is_v4(&pattern->start);

		address_format(&pattern->start, address);
		buf_addf(&text, !v4 && pattern->port ? "[%s]" : "%s", address);
		if (pattern->bits < 128)
			buf_addf(&text, "/%d", pattern->bits - (v4 ? 96 : 0));
	} else if (pattern->kind == PATTERN_ANY) {
		buf_addc(&text, '*');
	} else {
		buf_addf(&text, "%s%s", pattern->kind == PATTERN_NAME ? "" : "*.", pattern->name);
	}
	if (pattern->port == PORT_ANY)
		buf_adds(&text, ":*");
	else if (pattern->port == PORT_RANGE)
		buf_addf(&text, ":%d-%d", pattern->first_port, pattern->last_port);
	else if (pattern->port)
		buf_addf(&text, ":%d", pattern->port);
	return buf_detach(&text);
}

void pattern_release(struct pattern *pattern)
{
	mem_replace(&pattern->name, NULL);
}

char *pattern_sample(const char *text)
{
	AUTO_PATTERN struct pattern pattern = { 0 };
	char address[INET6_ADDRSTRLEN];

	pattern_parse(&pattern, text, IGNORE_ERROR);
	address_format(&pattern.start, address);
	const char *name = pattern.name ? pattern.name : "invalid";
	AUTO_FREE char *subdomain = xasprintf("any.%s", name);
	const char *host = pattern.kind == PATTERN_NAME ? name : subdomain;
	if (pattern.kind == PATTERN_ADDRESSES)
		host = address;
	return url_authority(host, pattern.first_port ? pattern.first_port : 443);
}
