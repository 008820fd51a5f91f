#include "fuzz.h"

#include "ipc/protocol.h"
#include "wire/receive_pack.h"

#define AUTO_PUSH AUTO(receive_pack_release)

/* What follows the commands is shown as the server's answer. Returns the problem, or "". */
static const char *read_push(struct receive_pack *push, const uint8_t *data, size_t len, bool whole,
			     struct strv *confirmed)
{
	const char *problem = NULL;

	for (size_t at = 0, piece; at < len && !problem && !push->complete; at += piece) {
		piece = whole ? len : fuzz_piece(at, len);
		problem = receive_pack_feed(push, data + at, piece);
	}
	REQUIRE(push->parsed <= push->bytes.len && push->bytes.len <= len);
	REQUIRE(!memcmp(buf_str(&push->bytes), data, push->bytes.len));
	REQUIRE(!problem || !push->complete);
	for (size_t at = push->parsed, piece; push->complete && at < len; at += piece) {
		piece = whole ? len - at : fuzz_piece(at, len);
		receive_pack_observe(push, data + at, piece, confirmed);
	}
	STRV_EACH(command, confirmed)
		REQUIRE(strv_has(&push->commands, command));
	return problem ? problem : "";
}

static void check_rejection(const struct receive_pack *push)
{
	AUTO_STRV struct strv reasons = { 0 };
	AUTO_BUF struct buf report = { 0 };

	while (reasons.len < push->commands.len)
		strv_add(&reasons, "refused");
	receive_pack_reject(push, &reasons, "advice\n", &report);
	for (size_t at = 0; at < report.len;) {
		int size = pktline_length(report.data + at, report.len - at);

		REQUIRE(size > 0);
		at += (size_t)size;
	}
}

/*
 * A push is read alike however it is cut, its bytes are kept unchanged, and its commands fit a
 * request to the monitor. A server confirms only those commands, and a rejection is whole packets.
 */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
	const struct message_shape *shape = &message_shapes[REQUEST_PUSH_CHECK];
	AUTO_PUSH struct receive_pack whole = { 0 }, cut = { 0 };
	AUTO_STRV struct strv confirmed = { 0 }, confirmed_cut = { 0 };
	const char *problem = read_push(&whole, data, len, true, &confirmed);

	REQUIRE(!strcmp(read_push(&cut, data, len, false, &confirmed_cut), problem));
	REQUIRE(whole.complete == cut.complete && whole.has_options == cut.has_options);
	REQUIRE(whole.parsed == cut.parsed && whole.commands.len == cut.commands.len);
	REQUIRE(whole.commands.len < shape->texts_max);
	for (size_t i = 0; i < whole.commands.len; i++) {
		const char *command = whole.commands.items[i];

		REQUIRE(!strcmp(command, cut.commands.items[i]));
		REQUIRE(strspn(command, "0123456789abcdef") >= 40 &&
			strlen(command) <= shape->text_len_max);
	}
	if (whole.complete)
		check_rejection(&whole);
	return 0;
}
