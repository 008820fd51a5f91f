#include "wire/receive_pack.h"

#include <string.h>

#include "base/text.h"
#include "ipc/protocol.h"

#define SHA1_DIGITS 40
#define SHA256_DIGITS 64
#define PKT_MAX 65520
/* What fits a packet of the older, smaller side band. */
#define BAND_DATA_MAX 995
#define BAND_REPORT '\1'
#define BAND_PROGRESS '\2'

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

/* Appends a packet of one line, to which it adds the line break. */
static void pktline_add(struct buf *out, const char *line)
{
	buf_addf(out, "%04zx%s\n", PKT_HEAD + strlen(line) + 1, line);
}

static void pktline_add_band(struct buf *out, char band, const struct buf *data)
{
	for (size_t at = 0; at < data->len; at += BAND_DATA_MAX) {
		size_t len = data->len - at < BAND_DATA_MAX ? data->len - at : BAND_DATA_MAX;

		buf_addf(out, "%04zx%c", PKT_HEAD + 1 + len, band);
		buf_add(out, data->data + at, len);
	}
}

/* The length of the object name that text starts with, or 0. */
static size_t object_name(const char *text)
{
	size_t len = strspn(text, "0123456789abcdef");

	return len == SHA1_DIGITS || len == SHA256_DIGITS ? len : 0;
}

static const char *ref_of(const char *command)
{
	return command + 2 * object_name(command) + 2;
}

/* "OLD NEW REF". Returns what is wrong with it, or NULL. */
static const char *read_command(struct receive_pack *push, const char *line)
{
	size_t digits = object_name(line);

	if (!digits || line[digits] != ' ' || object_name(line + digits + 1) != digits ||
	    line[2 * digits + 1] != ' ')
		return "has a line that is no command";
	const char *ref = ref_of(line);
	if (strlen(ref) > PUSH_REF_MAX)
		return "names an invalid ref";
	if (push->commands.len == PUSH_MAX_REFS)
		return "changes more than 2000 refs";
	/* The server's "ok" names only the ref, so it must stand for one command. */
	for (size_t i = 0; i < push->commands.len; i++)
		if (!strcmp(ref_of(push->commands.items[i]), ref))
			return "names a ref twice";
	push->has_pack |= strspn(line + digits + 1, "0") != digits;
	strv_add(&push->commands, line);
	return NULL;
}

static const char *read_line(struct receive_pack *push, const char *bytes, size_t len)
{
	len -= bytes[len - 1] == '\n';
	AUTO_FREE char *line = xstrndup(bytes, len);
	const char *shallow = text_after(line, "shallow ");
	size_t used = strlen(line);

	if (!strcmp(line, "push-cert"))
		return "is signed, and projbox does not read certificates; push with --no-signed";
	if (shallow)
		buf_addf(&push->shallow, "%s ", shallow);
	if (shallow)
		return used == len && object_name(shallow) && !shallow[object_name(shallow)]
			       ? NULL
			       : "has an invalid shallow line";
	if (used < len) {
		AUTO_FREE char *list = xstrndup(bytes + used + 1, len - used - 1);

		/* git takes capabilities from any line, and we would miss push options there. */
		if (push->commands.len || used + 1 + strlen(list) != len)
			return "has capabilities out of place";
		strv_split(&push->capabilities, list, " \t\r\n\v\f");
	}
	return read_command(push, line);
}

static bool asked_for(const struct receive_pack *push, const char *capability)
{
	STRV_EACH(word, &push->capabilities)
		if (text_after(word, capability))
			return true;
	return false;
}

const char *receive_pack_feed(struct receive_pack *push, const void *bytes, size_t len)
{
	const char *problem = NULL;

	buf_add(&push->bytes, bytes, len);
	while (!problem && !push->complete) {
		const char *packet = buf_str(&push->bytes) + push->parsed;
		int size = pktline_length(packet, push->bytes.len - push->parsed);

		if (size <= 0)
			return size ? "is not made of git's packets" : NULL;
		if ((push->parsed += (size_t)size) > RECEIVE_PACK_MAX_BYTES)
			return "has over 1 MiB of commands";
		if (size > PKT_HEAD && push->in_options)
			push->has_options = true;
		else if (size > PKT_HEAD)
			problem = read_line(push, packet + PKT_HEAD, (size_t)size - PKT_HEAD);
		else if (!push->in_options && asked_for(push, "push-options"))
			push->in_options = true;
		else
			push->complete = true;
	}
	return problem;
}

void receive_pack_reject(const struct receive_pack *push, const struct strv *reasons,
			 const char *advice, struct buf *out)
{
	AUTO_BUF struct buf report = { 0 };

	if (asked_for(push, "report-status")) {
		pktline_add(&report, "unpack ok");
		for (size_t i = 0; i < reasons->len; i++) {
			AUTO_FREE char *reason = text_escape(reasons->items[i]);
			AUTO_FREE char *line =
				xasprintf("ng %s %s", ref_of(push->commands.items[i]), reason);

			pktline_add(&report, line);
		}
		buf_adds(&report, "0000");
	}
	if (!asked_for(push, "side-band")) {
		buf_add(out, report.data, report.len);
		return;
	}
	pktline_add_band(out, BAND_PROGRESS, BUF_OF(advice));
	pktline_add_band(out, BAND_REPORT, &report);
	buf_adds(out, "0000");
}

static void read_status(const struct receive_pack *push, const char *data, size_t len,
			struct strv *confirmed)
{
	AUTO_FREE char *line = xstrndup(data, len - (data[len - 1] == '\n'));
	const char *ref = text_after(line, "ok ");

	for (size_t i = 0; ref && i < push->commands.len; i++)
		if (!strcmp(ref_of(push->commands.items[i]), ref))
			strv_add_new(confirmed, push->commands.items[i]);
}

/* An advertisement's lines start with an object name, so they pass for neither band nor status. */
static void read_answer(struct receive_pack *push, struct buf *packets, struct strv *confirmed)
{
	size_t at = 0;
	int size;

	for (; (size = pktline_length(buf_str(packets) + at, packets->len - at)) > 0;
	     at += (size_t)size) {
		const char *data = packets->data + at + PKT_HEAD;

		if (size > PKT_HEAD && *data == BAND_REPORT && packets == &push->answer)
			buf_add(&push->report, data + 1, (size_t)size - PKT_HEAD - 1);
		else if (size > PKT_HEAD)
			read_status(push, data, (size_t)size - PKT_HEAD, confirmed);
	}
	buf_drop(packets, at);
	push->answer_is_garbled = push->answer_is_garbled || size < 0;
}

void receive_pack_observe(struct receive_pack *push, const void *bytes, size_t len,
			  struct strv *confirmed)
{
	if (push->answer_is_garbled)
		return;
	buf_add(&push->answer, bytes, len);
	read_answer(push, &push->answer, confirmed);
	read_answer(push, &push->report, confirmed);
}

void receive_pack_release(struct receive_pack *push)
{
	buf_release(&push->bytes);
	strv_release(&push->commands);
	strv_release(&push->capabilities);
	buf_release(&push->shallow);
	buf_release(&push->answer);
	buf_release(&push->report);
}
