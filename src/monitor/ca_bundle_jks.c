/* The JVM's own format for a trust store. */

#include <openssl/evp.h>
#include <string.h>

#include "monitor/ca_bundle.h"

static void add_number(struct buf *out, uint64_t number, int width)
{
	while (width--)
		buf_addc(out, (char)(number >> 8 * width));
}

static void add_sized(struct buf *out, const char *bytes, size_t len, int width)
{
	add_number(out, len, width);
	buf_add(out, bytes, len);
}

/* The format's checksum: SHA-1 of the password in UTF-16, a fixed phrase, and the content. */
static void seal_jks(struct buf *store)
{
	AUTO_BUF struct buf sealed = { 0 };
	unsigned char digest[EVP_MAX_MD_SIZE];
	unsigned len = 0;

	for (const char *c = ROOTS_JKS_PASSWORD; *c; c++)
		add_number(&sealed, (uint64_t)*c, 2);
	buf_adds(&sealed, "Mighty Aphrodite");
	buf_add(&sealed, store->data, store->len);
	EVP_Digest(sealed.data, sealed.len, digest, &len, EVP_sha1(), NULL);
	buf_add(store, digest, len);
}

void roots_format_jks(struct buf *out, const struct strv *roots)
{
	enum { VERSION = 2, TRUSTED_CERTIFICATE = 2 };

	add_number(out, 0xfeedfeed, 4);
	add_number(out, VERSION, 4);
	add_number(out, roots->len, 4);
	for (size_t i = 0; i < roots->len; i++) {
		AUTO_FREE char *alias = xasprintf("root-%zu", i);
		const char *digits = roots->items[i];
		AUTO_FREE char *der = xcalloc(strlen(digits), 1);

		EVP_DecodeBlock((unsigned char *)der, (const unsigned char *)digits,
				(int)strlen(digits));
		add_number(out, TRUSTED_CERTIFICATE, 4);
		add_sized(out, alias, strlen(alias), 2);
		add_number(out, 0, 8); /* when it was added */
		add_sized(out, "X.509", strlen("X.509"), 2);
		add_sized(out, der, strcspn(digits, "=") * 3 / 4, 4);
	}
	seal_jks(out);
}
