#pragma once

/* Hosts that a client asks for, and the patterns that rules write them with. */

#include "base/error.h"
#include "base/url.h"
#include "verdict/address.h"

#define HOST_MAX 253

/* A validated destination. */
struct target {
	char host[HOST_MAX + 1]; /* lower case, no trailing dot; an address in its usual form */
	int port;
	bool is_address;
	struct address address;
};

/* host is len bytes from anywhere: a name, or an address with or without brackets. */
int target_set(struct target *target, const char *host, size_t len, int port, struct error *err);

/* The same for a string, where the reason for a failure does not matter. */
bool target_read(struct target *target, const char *host, int port);

/* The host and port of a URL. The second takes only one of the space-separated schemes. */
int target_from_url(struct target *target, const struct url *url, struct error *err);
bool target_read_url(struct target *target, const char *text, const char *schemes);

/* Parses HOST[:PORT]. A default_port of 0 makes the port required. */
int target_parse(struct target *target, const char *text, int default_port, struct error *err);

/* The shortest allow pattern that covers the target. The caller frees it. */
char *target_as_pattern(const struct target *target);

bool target_same(const struct target *a, const struct target *b);

/* Whether it is "localhost", 127.0.0.1 or ::1, which clients inside dial without the proxy. */
bool target_is_localhost(const struct target *target);

/* Each of those spellings in turn, with a port. */
#define LOCALHOST_SPELLINGS 3
struct target target_localhost(size_t spelling, int port);

enum pattern_kind {
	PATTERN_NAME,	    /* example.com */
	PATTERN_SUBDOMAINS, /* *.example.com */
	PATTERN_ANY,	    /* * */
	PATTERN_ADDRESSES,  /* 192.0.2.1, 192.0.2.0/24 */
};

#define PORT_UNSTATED 0
#define PORT_ANY (-1)
#define PORT_RANGE (-2)

struct pattern {
	enum pattern_kind kind;
	char *name; /* owned; NULL for PATTERN_ANY and PATTERN_ADDRESSES */
	struct address start;
	int bits; /* of 128 */
	int port;
	int first_port, last_port; /* of a PORT_RANGE */
};

#define AUTO_PATTERN AUTO(pattern_release)

/* Release pattern whatever the result. */
int pattern_parse(struct pattern *pattern, const char *text, struct error *err);

/* The one spelling of a pattern, which the caller frees. */
char *pattern_format(const struct pattern *pattern);
void pattern_release(struct pattern *pattern);

/* One HOST:PORT that a valid pattern covers, which the caller frees. */
char *pattern_sample(const char *text);
