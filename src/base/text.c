#include "base/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/random.h>

/* The one-shot SHA-256 calls load a provider, which takes a millisecond of every launch. */
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/evp.h>
#include <openssl/sha.h>

bool text_made_of(const char *text, const char *chars)
{
	return *text && !text[strspn(text, chars)];
}

const char *text_after(const char *text, const char *prefix)
{
	size_t len = strlen(prefix);

	return strncmp(text, prefix, len) ? NULL : text + len;
}

bool text_ends(const char *text, const char *suffix)
{
	size_t len = strlen(text), tail = strlen(suffix);

	return len >= tail && !strcmp(text + len - tail, suffix);
}

bool text_among(const char *word, const char *words)
{
	size_t len = strlen(word);

	while (*words) {
		size_t span = strcspn(words, " ");

		if (span == len && !strncasecmp(word, words, len))
			return true;
		words += span + (words[span] == ' ');
	}
	return false;
}

char *text_trim(char *text)
{
	size_t start = strspn(text, " \t\r\n"), len = strlen(text + start);

	while (len && strchr(" \t\r\n", text[start + len - 1]))
		len--;
	memmove(text, text + start, len);
	text[len] = '\0';
	return text;
}

char *text_lower(char *text)
{
	for (char *c = text; *c; c++)
		*c = (char)tolower((unsigned char)*c);
	return text;
}

char *text_replace(const char *text, const char *old, const char *with)
{
	struct buf out = { 0 };

	for (const char *hit; *old && (hit = strstr(text, old)); text = hit + strlen(old)) {
		buf_add(&out, text, (size_t)(hit - text));
		buf_adds(&out, with);
	}
	buf_adds(&out, text);
	return buf_detach(&out);
}

char *text_fill(const char *text, ...)
{
	struct buf out = { 0 };

	while (*text) {
		const char *name;
		va_list pairs;

		va_start(pairs, text);
		while ((name = va_arg(pairs, const char *)) &&
		       (*name != *text || !text_after(text, name)))
			(void)va_arg(pairs, const char *);
		if (name)
			buf_adds(&out, va_arg(pairs, const char *));
		else
			buf_addc(&out, *text);
		text += name ? strlen(name) : 1;
		va_end(pairs);
	}
	return buf_detach(&out);
}

long long text_number(const char *text, long long max)
{
	size_t digits = strspn(text, "0123456789");

	if (!digits || digits > 18 || text[digits])
		return -1;
	long long value = strtoll(text, NULL, 10);
	return value <= max ? value : -1;
}

int text_hex_digit(char c)
{
	if (!isxdigit((unsigned char)c))
		return -1;
	return c <= '9' ? c - '0' : (c | 0x20) - 'a' + 10;
}

/* Returns the length of the character at text, or 0 if it is not valid UTF-8. */
static size_t decode_utf8(const char *text, unsigned *point)
{
	static const unsigned smallest[] = { 0, 0, 0x80, 0x800, 0x10000 };
	unsigned lead = (unsigned char)*text;
	size_t len = 2 + (lead >= 0xe0) + (lead >= 0xf0);

	*point = lead;
	if (lead < 0x80)
		return 1;
	if (lead < 0xc2 || lead > 0xf4)
		return 0;
	*point = lead & (0xffU >> (len + 1));
	for (size_t i = 1; i < len; i++) {
		if ((text[i] & 0xc0) != 0x80)
			return 0;
		*point = *point << 6 | (text[i] & 0x3f);
	}
	if (*point < smallest[len] || *point > 0x10ffff || (*point >= 0xd800 && *point <= 0xdfff))
		return 0;
	return len;
}

bool text_is_utf8(const char *text)
{
	unsigned point;

	for (size_t len; *text; text += len) {
		len = *text & 0x80 ? decode_utf8(text, &point) : 1;
		if (!len)
			return false;
	}
	return true;
}

static bool is_terminal_control(unsigned point)
{
	return point < 0x20 || (point >= 0x7f && point <= 0x9f) ||
	       (point >= 0x2028 && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069);
}

char *text_escape(const char *text)
{
	struct buf out = { 0 };
	const char *plain = text;

	while (*text) {
		unsigned point;
		size_t len = decode_utf8(text, &point);

		if (len && !is_terminal_control(point)) {
			text += len;
			continue;
		}
		buf_add(&out, plain, (size_t)(text - plain));
		buf_addf(&out, "\\x%02x", (unsigned char)*text);
		plain = ++text;
	}
	buf_adds(&out, plain);
	return buf_detach(&out);
}

char *text_escape_formatted(const char *format, va_list args)
{
	AUTO_FREE char *text = xvasprintf(format, args);

	return text_escape(text);
}

/* The word will be printed through text_escape(), so unprintable bytes become printf escapes. */
static char *printf_word(const char *text)
{
	struct buf word = { 0 };
	size_t len = strlen(text);

	while (len && text[len - 1] == '\n')
		len--;
	buf_adds(&word, "\"$(printf '");
	for (size_t i = 0; i < len; i++) {
		if (strchr(TEXT_ALPHANUMERIC "_./:@+=, ", text[i]) || (i && text[i] == '-'))
			buf_addc(&word, text[i]);
		else
			buf_addf(&word, "\\%03o", (unsigned char)text[i]);
	}
	buf_adds(&word, "')\"");
	/* Command substitution strips trailing newlines, so they are appended separately. */
	for (; text[len]; len++)
		buf_adds(&word, "$'\\n'");
	return buf_detach(&word);
}

char *text_shell_word(const char *text)
{
	if (text_made_of(text, TEXT_ALPHANUMERIC "_-./:@%+=,"))
		return xstrdup(text);
	AUTO_FREE char *escaped = text_escape(text);
	if (strcmp(escaped, text) != 0)
		return printf_word(text);
	AUTO_FREE char *inner = text_replace(text, "'", "'\\''");
	return xasprintf("'%s'", inner);
}

static bool within_edits(const char *a, const char *b, int edits)
{
	while (*a && tolower((unsigned char)*a) == tolower((unsigned char)*b)) {
		a++;
		b++;
	}
	if (!*a || !*b)
		return strlen(a) + strlen(b) <= (size_t)edits;
	if (!edits--)
		return false;
	return within_edits(a + 1, b, edits) || within_edits(a, b + 1, edits) ||
	       within_edits(a + 1, b + 1, edits) ||
	       (a[0] == b[1] && a[1] == b[0] && within_edits(a + 2, b + 2, edits));
}

bool text_resembles(const char *word, const char *known)
{
	return within_edits(word, known, strlen(known) > 4 ? 2 : 1);
}

char *text_base64(const void *bytes, size_t len)
{
	char *text = xcalloc(len / 3 + 2, 4);

	EVP_EncodeBlock((unsigned char *)text, bytes, (int)len);
	return text;
}

char *text_base64_decode(const char *digits)
{
	char *text = xcalloc(strlen(digits) + 1, 1);

	EVP_DecodeBlock((unsigned char *)text, (const unsigned char *)digits, (int)strlen(digits));
	return text;
}

char *text_percent_decode(const char *text)
{
	char *decoded = xstrdup(text), *out = decoded;

	for (; *text; text++) {
		int high = *text == '%' ? text_hex_digit(text[1]) : -1;
		int low = high < 0 ? -1 : text_hex_digit(text[2]);

		if (low < 0 || (!high && !low)) {
			*out++ = *text;
			continue;
		}
		*out++ = (char)(high << 4 | low);
		text += 2;
	}
	*out = '\0';
	return decoded;
}

char *text_percent_encode(const char *text)
{
	struct buf out = { 0 };

	for (; *text; text++) {
		if (strchr(TEXT_ALPHANUMERIC "-._~", *text))
			buf_addc(&out, *text);
		else
			buf_addf(&out, "%%%02X", (unsigned char)*text);
	}
	return buf_detach(&out);
}

void text_random_hex(char *out, size_t size)
{
	for (size_t done = 0; done < size; done += 256)
		if (getentropy(out + done, size - done < 256 ? size - done : 256) < 0)
			abort();
	for (size_t i = 0; i < size; i++)
		out[i] = "0123456789abcdef"[out[i] & 15];
	out[size - 1] = '\0';
}

char *text_digest_bytes(const void *bytes, size_t len)
{
	unsigned char digest[SHA256_DIGEST_LENGTH];
	struct buf hex = { 0 };
	SHA256_CTX sha;

	SHA256_Init(&sha);
	SHA256_Update(&sha, bytes, len);
	SHA256_Final(digest, &sha);
	for (size_t i = 0; i < 16; i++)
		buf_addf(&hex, "%02x", digest[i]);
	return buf_detach(&hex);
}

char *text_digest(const char *text)
{
	return text_digest_bytes(text, strlen(text));
}
