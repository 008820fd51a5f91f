#include "fuzz.h"

#include "launchdarkly/results.h"
#include "launchdarkly/sse.h"

static bool record(void *events, const char *name, const char *data, size_t len)
{
	AUTO(results_release) struct results results = { .key = "f" };

	REQUIRE(data[len] == '\0');
	REQUIRE(results_apply(&results, name, data, len) == RESULTS_TAKEN || !results.result);
	buf_addf(events, "%s %zu ", name, len);
	buf_add(events, data, len);
	return true;
}

/* A stream gives the same events however it is cut. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
	AUTO(sse_release) struct sse sse = { 0 };
	AUTO_BUF struct buf whole = { 0 };
	AUTO_BUF struct buf cut = { 0 };

	if (!sse_feed(&sse, (const char *)data, len, record, &whole))
		return 0;
	sse_release(&sse);
	for (size_t at = 0; at < len; at += fuzz_piece(at, len))
		REQUIRE(sse_feed(&sse, (const char *)data + at, fuzz_piece(at, len), record, &cut));
	REQUIRE(fuzz_same(&whole, &cut));
	return 0;
}
