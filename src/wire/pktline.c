#include "wire/pktline.h"

#include <string.h>

#include "base/text.h"

#define PKT_MAX 65520
/* What fits a packet of the older, smaller side band. */
#define BAND_DATA_MAX 995

int pktline_length(const char *bytes, size_t len)
{
	int size = 0;

	if (len < PKT_HEAD)
		return 0;
	for (int i = 0; i < PKT_HEAD; i++) {
		if (text_hex_digit(bytes[i]) < 0)
			return -1;
		size = size << 4 | text_hex_digit(bytes[i]);
	}
	if (size == 0)
		return PKT_HEAD;
	if (size <= PKT_HEAD || size > PKT_MAX)
		return -1;
	return (size_t)size <= len ? size : 0;
}

void pktline_add(struct buf *out, const char *line)
{
	buf_addf(out, "%04zx%s\n", PKT_HEAD + strlen(line) + 1, line);
}

void pktline_add_band(struct buf *out, char band, const struct buf *data)
{
	for (size_t at = 0; at < data->len; at += BAND_DATA_MAX) {
		size_t len = data->len - at < BAND_DATA_MAX ? data->len - at : BAND_DATA_MAX;

		buf_addf(out, "%04zx%c", PKT_HEAD + 1 + len, band);
		buf_add(out, data->data + at, len);
	}
}
