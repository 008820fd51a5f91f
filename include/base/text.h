#pragma once

/* String helpers. A returned `char *` is the caller's to free, unless it is edited in place. */

#include "base/buf.h"

#define TEXT_CAPITALS "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define TEXT_LETTERS TEXT_CAPITALS "abcdefghijklmnopqrstuvwxyz"
#define TEXT_ALPHANUMERIC TEXT_LETTERS "0123456789"
#define TEXT_WORD TEXT_ALPHANUMERIC "_"

/* Whether text has at least one of the characters, and no others. */
bool text_made_of(const char *text, const char *chars);

/* What follows prefix in text, or NULL if text does not start with it. */
const char *text_after(const char *text, const char *prefix);
bool text_ends(const char *text, const char *suffix);

/* Whether word is one of the space-separated words, ignoring case. */
bool text_among(const char *word, const char *words);

/* In place; they return text. */
char *text_trim(char *text);
char *text_lower(char *text);

char *text_replace(const char *text, const char *old, const char *with);

/* The same for pairs of a name and its value, which end with NULL. No value is searched again. */
char *text_fill(const char *text, ...) __attribute__((sentinel));

/* The value of a string of decimal digits, or -1 if it is anything else or exceeds max. */
long long text_number(const char *text, long long max);
int text_hex_digit(char c); /* -1 if it is none */

bool text_is_utf8(const char *text);

/* Writes control characters, direction overrides and invalid UTF-8 as \xNN. */
char *text_escape(const char *text);
char *text_escape_formatted(const char *format, va_list args) __attribute__((format(printf, 1, 0)));

/* Quotes text, where needed, as one word for sh that text_escape() leaves as it is. */
char *text_shell_word(const char *text);

/* Whether word is within a small edit distance of known, and so probably a typo of it. */
bool text_resembles(const char *word, const char *known);

char *text_base64(const void *bytes, size_t len);
char *text_base64_decode(const char *digits); /* they must be padded; the result ends in a NUL */

/* Decodes %XX. A malformed escape, and %00, stay as they are. */
char *text_percent_decode(const char *text);
char *text_percent_encode(const char *text);

/* Fills out with size - 1 random hex digits and a NUL. */
void text_random_hex(char *out, size_t size);

/* 32 hex digits of the SHA-256 of text, for naming files after it. */
char *text_digest(const char *text);
char *text_digest_bytes(const void *bytes, size_t len);
