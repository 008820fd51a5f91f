/* EVP's start-up alone takes longer than saving a small repository. */
#define OPENSSL_SUPPRESS_DEPRECATED

#include "checkout/undo/content.h"

#include <inttypes.h>
#include <openssl/sha.h>
#include <stdio.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"

#define BLOCK_BYTES (64 * KIB)

bool id_is_set(const struct id *id)
{
	return !id_equal(id, &(struct id){ 0 });
}

bool id_equal(const struct id *a, const struct id *b)
{
	return !memcmp(a->bytes, b->bytes, sizeof(a->bytes));
}

struct id id_from_bytes(const void *bytes, size_t id_len)
{
	struct id id = { .len = (uint8_t)id_len };

	memcpy(id.bytes, bytes, id_len);
	return id;
}

struct id_text id_format(const struct id *id)
{
	struct id_text text = { 0 };

	for (int i = 0; i < 2 * id->len; i++)
		text.hex[i] = "0123456789abcdef"[id->bytes[i / 2] >> (i % 2 ? 0 : 4) & 15];
	return text;
}

bool id_parse(struct id *id, const char *hex, size_t id_len)
{
	*id = (struct id){ .len = (uint8_t)id_len };
	if (strspn(hex, "0123456789abcdef") != 2 * id_len)
		return false;
	for (size_t i = 0; i < id_len; i++)
		id->bytes[i] = (unsigned char)(text_hex_digit(hex[2 * i]) * 16 +
					       text_hex_digit(hex[2 * i + 1]));
	return true;
}

struct hash {
	bool is_sha256;
	SHA_CTX sha1;
	SHA256_CTX sha256;
};

static void hash_add(struct hash *hash, const void *bytes, size_t len)
{
	if (hash->is_sha256)
		SHA256_Update(&hash->sha256, bytes, len);
	else
		SHA1_Update(&hash->sha1, bytes, len);
}

static int hash_object(const struct content *content, const char *type, struct id *id,
		       size_t id_len)
{
	struct hash hash = { .is_sha256 = id_len == SHA256_LEN };
	char block[BLOCK_BYTES];

	SHA1_Init(&hash.sha1);
	SHA256_Init(&hash.sha256);
	if (type)
		hash_add(&hash, block,
			 (size_t)snprintf(block, sizeof(block), "%.10s %" PRIu64, type,
					  content->size) +
				 1);
	for (uint64_t at = 0; at < content->size; at += BLOCK_BYTES) {
		size_t len = content->size - at < BLOCK_BYTES ? content->size - at : BLOCK_BYTES;

		if (content_read_at(content, at, block, len) < 0)
			return CONTENT_UNREADABLE;
		hash_add(&hash, block, len);
	}
	*id = (struct id){ .len = (uint8_t)id_len };
	if (hash.is_sha256)
		SHA256_Final(id->bytes, &hash.sha256);
	else
		SHA1_Final(id->bytes, &hash.sha1);
	return 0;
}

int content_hash(const struct content *content, struct id *id, size_t id_len)
{
	return hash_object(content, "blob", id, id_len);
}

int content_checksum(const struct content *content, struct id *id, size_t id_len)
{
	return hash_object(content, NULL, id, id_len);
}

bool content_has_id(const struct content *content, const char *type, const struct id *id)
{
	struct id actual;

	return hash_object(content, type, &actual, id->len) == 0 && id_equal(&actual, id);
}
