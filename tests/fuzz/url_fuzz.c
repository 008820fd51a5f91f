#include "fuzz.h"

#include "monitor/state.h"

/* URLs, remotes, submodule URLs, and what a credential helper says of them. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
	AUTO_FREE char *text = fuzz_text(data, len);
	AUTO_FREE char *redacted = url_redact(text);
	AUTO_FREE char *joined = remote_join("git@a.test:b/c.git", text);
	AUTO_FREE char *sibling = remote_join(text, "../d.git");
	AUTO_FREE char *header = credential_answer(text);
	AUTO_URL struct url url = { 0 };
	AUTO_URL struct url remote = { 0 };

	REQUIRE(strlen(redacted) <= strlen(text));
	REQUIRE(*text == '.' || !strcmp(joined, text));
	REQUIRE(text_ends(sibling, "d.git"));
	REQUIRE(!header || !strpbrk(header, "\r\n"));
	if (url_parse(&url, text))
		REQUIRE(*url.host && url.port >= 0 && url.port <= 65535);
	if (remote_parse(&remote, text))
		REQUIRE(text_among(remote.scheme, "ssh https http git") && remote.path &&
			remote.port);
	return 0;
}
