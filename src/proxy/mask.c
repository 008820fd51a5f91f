#include "proxy/mask.h"

#include <string.h>

void mask_add(struct mask *mask, const char *secret, const char *stand_in)
{
	if (*secret && strv_add_new(&mask->secrets, secret))
		strv_add(&mask->stand_ins, stand_in);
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
