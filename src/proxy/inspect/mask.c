#include "proxy/inspect/mask.h"

#include <string.h>

#include "base/text.h"

static void add_part(struct mask *mask, const char *secret, const char *stand_in, size_t len)
{
	AUTO_FREE char *part = xstrndup(secret, len);

	if (len && strv_add_new(&mask->secrets, part))
		strv_take(&mask->stand_ins, xstrndup(stand_in, len));
}

/* JSON and URL encoders escape punctuation, each in its own way, but never letters and digits. */
void mask_add(struct mask *mask, const char *secret, const char *stand_in)
{
	add_part(mask, secret, stand_in, strlen(secret));
	for (size_t at = 0, len; secret[at]; at += len + (secret[at + len] != '\0')) {
		len = strspn(secret + at, TEXT_ALPHANUMERIC);
		/* A JWT begins with the same header as every other of its kind. */
		bool is_header = !at && !strncmp(secret, "eyJ", 3) && secret[len] == '.';
		if (len >= MASK_MIN_PART && !is_header)
			add_part(mask, secret + at, stand_in + at, len);
	}
}

void mask_add_authorization(struct mask *mask, const char *value)
{
	const char *space = strchr(value, ' '), *secret = space && space[1] ? space + 1 : value;
	AUTO_FREE char *stand_in = xstrdup(secret);

	mask_add(mask, secret, memset(stand_in, 'x', strlen(stand_in)));
}

/* Writes over `masked` wherever `plain` has a secret. Returns the length of the longest secret. */
static size_t replace(const struct mask *mask, const char *plain, char *masked, size_t len)
{
	size_t longest = 0;

	for (size_t i = 0; i < mask->secrets.len; i++) {
		const char *secret = mask->secrets.items[i];
		size_t secret_len = strlen(secret);

		for (const char *at = plain;
		     len && (at = memmem(at, len - (size_t)(at - plain), secret, secret_len));
		     at += secret_len)
			memcpy(masked + (at - plain), mask->stand_ins.items[i], secret_len);
		longest = secret_len > longest ? secret_len : longest;
	}
	return longest;
}

void mask_text(const struct mask *mask, char *text)
{
	replace(mask, text, text, strlen(text));
}

void mask_stream(struct mask *mask, struct buf *piece, bool last)
{
	struct buf *plain = &mask->plain, *masked = &mask->masked;
	size_t keep = 0;

	if (!mask->secrets.len)
		return;
	buf_add(plain, piece->data, piece->len);
	buf_add(masked, piece->data, piece->len);
	size_t len = plain->len, longest = replace(mask, plain->data, masked->data, len);
	while (!last && keep + 1 < longest && keep < len &&
	       (unsigned char)plain->data[len - keep - 1] >= ' ')
		keep++;
	buf_resize(piece, 0);
	buf_add(piece, masked->data, len - keep);
	buf_drop(plain, len - keep);
	buf_drop(masked, len - keep);
}

void mask_release(struct mask *mask)
{
	strv_release(&mask->secrets);
	strv_release(&mask->stand_ins);
	buf_release(&mask->plain);
	buf_release(&mask->masked);
}
