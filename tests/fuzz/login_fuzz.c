/* The input is a file's name, and after a NUL its text. It is parsed, redacted and searched for
 * logins. */

#include "fuzz.h"

#include "base/text.h"
#include "policy/seed/logins.h"
#include "verdict/redact.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
	static const char *const formats[] = { "npmrc",	 "yarnrc", "bunfig",
					       "python", "cargo",  "maven" };
	struct span rest = { (const char *)data, len };
	struct span first = fuzz_cut(&rest, '\0');
	AUTO_FREE char *name = xstrndup(first.bytes, first.len);
	AUTO_BUF struct buf text = { 0 }, copy = { 0 };
	AUTO_DOCUMENT struct document document = { 0 };
	AUTO_REGISTRY_LOGINS struct registry_logins logins = { 0 };

	buf_add(&text, rest.bytes, rest.len);
	int parsed = document_parse(&document, name, &text, IGNORE_ERROR);
	NODES_EACH(node, &document)
		REQUIRE(node->start <= node->spelt && node->spelt <= node->end &&
			node->end <= document.text + text.len);
	if (parsed == 0 && redact_document(&copy, &document, &(struct redact_options){ 0 }, NULL,
					   IGNORE_ERROR) < 0)
		REQUIRE(copy.len == 0);
	for (size_t i = 0; i < ARRAY_LEN(formats); i++)
		registry_logins_read(&logins, formats[i], name, &document, &document);
	for (size_t i = 0; i < logins.len; i++) {
		REQUIRE(text_after(logins.items[i].url, "http") &&
			text_ends(logins.items[i].url, "/"));
		REQUIRE(*logins.items[i].authorization &&
			!strpbrk(logins.items[i].authorization, "\r\n"));
	}
	return 0;
}
