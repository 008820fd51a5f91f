#include "proxy/mask.h"

#include <ctype.h>
#include <string.h>

/* A shorter run of a secret could be an ordinary word. */
#define MIN_PART 12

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
		for (len = 0; isalnum((unsigned char)secret[at + len]);)
			len++;
		if (len >= MIN_PART)
			add_part(mask, secret + at, stand_in + at, len);
	}
}

/* Returns the length of the longest secret. */
static size_t replace(const struct mask *mask, char *bytes, size_t len)
{
	size_t longest = 0;

	for (size_t i = 0; i < mask->secrets.len; i++) {
		const char *secret = mask->secrets.items[i];
		size_t secret_len = strlen(secret);

		for (char *at = bytes;
		     len && (at = memmem(at, len - (size_t)(at - bytes), secret, secret_len));
		     at += secret_len)
			memcpy(at, mask->stand_ins.items[i], secret_len);
		longest = secret_len > longest ? secret_len : longest;
	}
	return longest;
}

void mask_text(const struct mask *mask, char *text)
{
	replace(mask, text, strlen(text));
}

void mask_stream(struct mask *mask, struct buf *piece, bool last)
{
	size_t keep = 0;

	if (mask->held.len) {
		struct buf joined = mask->held;

		buf_add(&joined, piece->data, piece->len);
		mask->held = *piece;
		*piece = joined;
		buf_resize(&mask->held, 0);
	}
	size_t longest = replace(mask, piece->data, piece->len);
	while (!last && keep + 1 < longest && keep < piece->len &&
	       (unsigned char)piece->data[piece->len - keep - 1] >= ' ')
		keep++;
	buf_add(&mask->held, buf_str(piece) + piece->len - keep, keep);
	buf_resize(piece, piece->len - keep);
}

void mask_release(struct mask *mask)
{
	strv_release(&mask->secrets);
	strv_release(&mask->stand_ins);
	buf_release(&mask->held);
}
