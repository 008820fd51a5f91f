#include "proxy/inspect/push_gate.h"

#include <stdlib.h>
#include <unistd.h>

#include "wire/receive_pack.h"

#define PACK_MAX ((uint64_t)4096 * MIB)
#define PIECE_BYTES (128 * KIB)

struct pushgate {
	struct link *monitor;
	uint64_t flow;
	char *remote;
	struct target target;
	enum pushgate_state state;
	const char *problem;	  /* of a malformed request */
	struct receive_pack push; /* its `bytes` become what is to go out next */
	int file;		  /* for the pack; the monitor rewinds it */
	uint64_t filed;		  /* how much is in it, and has not gone out */
	bool ended, is_judged;
};

struct pushgate *pushgate_new(struct link *monitor, uint64_t flow, const char *remote,
			      const struct target *target)
{
	struct pushgate *gate = xcalloc(1, sizeof(*gate));

	*gate = (struct pushgate){ .monitor = monitor,
				   .flow = flow,
				   .file = -1,
				   .remote = xstrdup(remote),
				   .target = *target };
	return gate;
}

void pushgate_free(struct pushgate *gate)
{
	if (!gate)
		return;
	receive_pack_release(&gate->push);
	fd_close(&gate->file);
	free(gate->remote);
	free(gate);
}

static void malformed(struct pushgate *gate, const char *problem)
{
	gate->state = PUSHGATE_MALFORMED;
	gate->problem = problem;
	link_send(gate->monitor,
		  MESSAGE(REQUEST_LOG_BAD_PUSH, .numbers = { (uint64_t)gate->target.port },
			  TEXTS(gate->target.host, problem)));
}

static void take_verdict(struct pushgate *gate, const struct message *result)
{
	AUTO_STRV struct strv reasons = { 0 };

	if (result->numbers[0] == PUSH_ALLOWED) {
		gate->state = PUSHGATE_ALLOWED;
		buf_resize(&gate->push.bytes, gate->push.parsed);
		return;
	}
	if (result->numbers[0] != PUSH_REFUSED) {
		malformed(gate, result->numbers[0] == PUSH_INVALID_REF
					? "names an invalid ref"
					: "is to a repository that is no longer lent");
		return;
	}
	gate->state = PUSHGATE_REFUSED;
	gate->filed = 0;
	buf_release(&gate->push.bytes);
	for (const char *const *text = result->texts; *text; text += 3)
		strv_take(&reasons, xasprintf("projbox: refused by '%.1024s' (%.1024s); %s",
					      text[0], text[1], text[2]));
	receive_pack_reject(&gate->push, &reasons, "projbox: nothing was pushed\n",
			    &gate->push.bytes);
}

/* A flush alone is git's probe, or a push with nothing to do. Nothing may follow it. */
static void check_commands(struct pushgate *gate)
{
	struct receive_pack *push = &gate->push;
	AUTO_MESSAGE struct message result = { 0 };
	AUTO_STRV struct strv texts = { 0 };

	strv_add(&texts, gate->remote);
	strv_add_all(&texts, strv_items(&push->commands));
	link_call(gate->monitor,
		  MESSAGE(REQUEST_PUSH_CHECK, .id = gate->flow, .numbers = { push->has_options },
			  .texts = strv_items(&texts), .text_count = texts.len),
		  &result);
	if (result.numbers[0] != PUSH_ALLOWED || !push->commands.len)
		take_verdict(gate, &result);
}

/* The server gets the very bytes that were judged, and none before. */
static void file_pack(struct pushgate *gate)
{
	struct receive_pack *push = &gate->push;
	size_t len = push->has_pack ? push->bytes.len - push->parsed : 0;

	if (gate->file < 0 || gate->is_judged)
		return;
	if ((gate->filed += len) > PACK_MAX)
		malformed(gate, "has a pack of over 4 GiB; push older commits first");
	else if (fd_write_all(gate->file, push->bytes.data + push->parsed, len) < 0)
		malformed(gate, "does not fit on the disk of projbox's state; free some space");
	else if ((gate->is_judged = gate->ended || !push->has_pack))
		link_send(gate->monitor,
			  MESSAGE(REQUEST_PUSH_HELD, .id = gate->flow, TEXTS(push->shallow.data)));
	buf_resize(&push->bytes, push->parsed);
}

static void pass_on(struct pushgate *gate, struct buf *out)
{
	buf_add(out, gate->push.bytes.data, gate->push.bytes.len);
	buf_release(&gate->push.bytes);
	if (!gate->filed)
		return;
	size_t most = gate->filed < PIECE_BYTES ? (size_t)gate->filed : PIECE_BYTES;
	ssize_t len = read(gate->file, buf_reserve(out, most), most);
	if (len <= 0) {
		malformed(gate, "cannot be read back from the disk");
		return;
	}
	buf_resize(out, out->len + (size_t)len);
	gate->filed -= (uint64_t)len;
}

enum pushgate_state pushgate_feed(struct pushgate *gate, const void *bytes, size_t len, bool last,
				  struct buf *out, struct error *err)
{
	gate->ended |= last;
	if (gate->state == PUSHGATE_READING) {
		const char *problem = receive_pack_feed(&gate->push, bytes, len);

		if (problem || (last && !gate->push.complete)) {
			malformed(gate, problem ? problem : "ends before its commands do");
		} else if (gate->push.complete) {
			gate->state = PUSHGATE_HOLDING;
			check_commands(gate);
		}
	} else if (gate->state == PUSHGATE_HOLDING && !gate->is_judged) {
		buf_add(&gate->push.bytes, bytes, len);
	}
	if (gate->state == PUSHGATE_HOLDING)
		file_pack(gate);
	if (gate->state == PUSHGATE_ALLOWED || gate->state == PUSHGATE_REFUSED)
		pass_on(gate, out);
	if (gate->state == PUSHGATE_MALFORMED) {
		error_set(err, "the push %s", gate->problem);
		error_hint(err, "nothing was sent to the server");
	}
	return gate->state;
}

bool pushgate_has_more(const struct pushgate *gate)
{
	return gate && gate->state != PUSHGATE_READING && (gate->push.bytes.len || gate->filed);
}

void pushgate_answer(struct pushgate *gate, struct message *answer)
{
	if (!gate || gate->state != PUSHGATE_HOLDING)
		return;
	if (answer->type == ANSWER_PUSH_JUDGED)
		take_verdict(gate, answer);
	else if ((gate->file = message_take_fd(answer, 0)) < 0)
		malformed(gate, "cannot be held: " OUT_OF_DESCRIPTORS);
}

void pushgate_observe(struct pushgate *gate, const void *bytes, size_t len)
{
	AUTO_STRV struct strv texts = { 0 };

	strv_add(&texts, gate->remote);
	receive_pack_observe(&gate->push, bytes, len, &texts);
	if (gate->state != PUSHGATE_ALLOWED || texts.len == 1)
		return;
	link_send(gate->monitor,
		  MESSAGE(REQUEST_PUSH_DONE, .texts = strv_items(&texts), .text_count = texts.len));
	link_flush(gate->monitor);
}
