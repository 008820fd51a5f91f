#include "fuzz.h"

#include "monitor/lend/signing.h"

/* Whatever would be signed is a commit or a tag in its headers, with one signer and no signature.
 */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
	AUTO_FREE char *text = fuzz_text(data, len);
	AUTO_PAYLOAD struct payload payload = { 0 };
	struct error err;

	if (payload_parse(&payload, text, &err) < 0)
		return 0;
	const char *end = strstr(text, "\n\n");
	REQUIRE(end);
	AUTO_FREE char *head = xstrndup(text, (size_t)(end + 1 - text));
	AUTO_FREE char *first =
		xasprintf("%s %s\n", payload.is_tag ? "object" : "tree", payload.target);
	const char *name = payload.is_tag ? "\ntagger " : "\ncommitter ";
	const char *line = strstr(head, name);

	REQUIRE(text_after(head, first) && line && !strstr(line + 1, name));
	REQUIRE(text_after(line + strlen(name), payload.signer) && text_ends(payload.signer, ">"));
	REQUIRE(!strstr(head, "\ngpgsig"));
	REQUIRE(!strchr(payload.signer, '\n') && !strchr(payload.summary, '\n'));
	return 0;
}
