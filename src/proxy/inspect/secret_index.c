/* The index of the user's own secrets. */

#include <openssl/crypto.h>
#include <string.h>

#include "base/text.h"
#include "proxy/inspect/scan.h"
#include "verdict/secret.h"

static void add_needle(struct secret_index *needles, const char *text, size_t len, const char *kind)
{
	if (len < SECRET_MIN_LEN || memchr(text, '\0', len))
		return;
	uint16_t *bucket = &needles->buckets[secret_bucket(text)];
	for (size_t i = *bucket; i; i = needles->items[i - 1].next)
		if (needles->items[i - 1].len == len &&
		    !memcmp(needles->items[i - 1].text, text, len))
			return;
	*ARRAY_PUSH(needles->items, needles->len) =
		(struct needle){ xstrndup(text, len), len, kind, *bucket };
	*bucket = (uint16_t)needles->len;
}

/* A request is searched both as it is and unescaped, so a value is needed in both forms. */
static void add_text(struct secret_index *needles, const char *value, const char *kind)
{
	AUTO_BUF struct buf plain = { 0 };

	add_needle(needles, value, strlen(value), kind);
	secret_index_unescape(&plain, value, strlen(value));
	add_needle(needles, plain.data, plain.len, kind);
}

/* At each alignment, the digits that depend on the value alone, in both alphabets. */
static void add_base64(struct secret_index *needles, const char *value, const char *kind)
{
	for (int shift = 0; shift < 3; shift++) {
		AUTO_FREE char *shifted = xasprintf("%*s%s", shift, "", value);
		AUTO_FREE char *digits = text_base64(shifted, strlen(shifted));
		size_t first = ((size_t)shift * 4 + 2) / 3, end = strlen(shifted) * 4 / 3;

		add_needle(needles, digits + first, end - first, kind);
		for (char *c = digits; (c = strpbrk(c, "+/"));)
			*c = *c == '+' ? '-' : '_';
		add_needle(needles, digits + first, end - first, kind);
	}
}

void secret_index_init(struct secret_index *needles)
{
	*needles = (struct secret_index){ .buckets = xcalloc(UINT16_MAX + 1,
							     sizeof(*needles->buckets)) };
	add_base64(needles, "PRIVATE KEY-----\n", "a private key");
}

void secret_index_add(struct secret_index *needles, const char *name, const char *value,
		      const char *kind, bool is_agents)
{
	struct known_secret *secret = ARRAY_PUSH(needles->secrets, needles->secret_count);
	AUTO_FREE char *start = xstrndup(value, NEEDLE_VALUE_MAX);
	AUTO_FREE char *in_form = text_replace(start, " ", "+");

	*secret = (struct known_secret){ xstrdup(name), xstrdup(value), xstrdup(kind), is_agents };
	add_text(needles, start, secret->kind);
	add_text(needles, in_form, secret->kind);
	add_base64(needles, start, secret->kind);
}

/* A comparison takes as long however many bytes agree, so timing does not spell out a secret. */
const char *secret_index_find(const struct secret_index *needles, const char *text, size_t len)
{
	for (size_t at = 0; at + SECRET_MIN_LEN <= len; at++)
		for (size_t i = needles->buckets[secret_bucket(text + at)]; i;) {
			const struct needle *needle = &needles->items[i - 1];

			if (needle->len <= len - at &&
			    !CRYPTO_memcmp(needle->text, text + at, needle->len))
				return needle->kind;
			i = needle->next;
		}
	return NULL;
}

static int hex_byte(const char *digits)
{
	int high = text_hex_digit(digits[0]), low = text_hex_digit(digits[1]);

	return high < 0 || low < 0 ? -1 : high << 4 | low;
}

/* Stores the byte that text starts with, escaped or not, and returns the length of its spelling. */
static size_t read_byte(const char *text, size_t len, int *byte)
{
	if (*text == '%' && len >= 3 && (*byte = hex_byte(text + 1)) >= 0)
		return 3;
	if (len >= 6 && !memcmp(text, "\\u00", 4) && (*byte = hex_byte(text + 4)) >= 0)
		return 6;
	if (*text == '\\' && len >= 2 && text[1] && strchr("\\/\"nr", text[1])) {
		*byte = text[1] == 'n' || text[1] == 'r' ? '\n' : text[1];
		return 2;
	}
	*byte = (unsigned char)*text;
	return 1;
}

void secret_index_unescape(struct buf *plain, const char *text, size_t len)
{
	buf_resize(plain, 0);
	char *out = buf_reserve(plain, len);

	for (size_t at = 0; at < len;) {
		int byte = (unsigned char)text[at];

		at += byte == '%' || byte == '\\' ? read_byte(text + at, len - at, &byte) : 1;
		*out = (char)byte;
		out += byte != '\n' && byte != '\r';
	}
	buf_resize(plain, (size_t)(out - plain->data));
}
