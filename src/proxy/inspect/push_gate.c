#include "proxy/inspect/push_gate.h"

#include <stdlib.h>

#include "wire/receive_pack.h"

struct pushgate {
	struct link *monitor;
	char *remote;
	struct target target;
	enum pushgate_state state;
	const char *problem; /* of a malformed request */
	struct receive_pack push;
};

struct pushgate *pushgate_new(struct link *monitor, const char *remote, const struct target *target)
{
	struct pushgate *gate = xcalloc(1, sizeof(*gate));

	*gate = (struct pushgate){ .monitor = monitor,
				   .remote = xstrdup(remote),
				   .target = *target };
	return gate;
}

void pushgate_free(struct pushgate *gate)
{
	if (!gate)
		return;
	receive_pack_release(&gate->push);
	free(gate->remote);
	free(gate);
}

static void malformed(struct pushgate *gate, const char *problem)
{
	gate->state = PUSHGATE_MALFORMED;
	gate->problem = problem;
	link_send(gate->monitor, &(struct message){ .type = REQUEST_LOG_BAD_PUSH,
						    .numbers = { (uint64_t)gate->target.port },
						    TEXTS(gate->target.host, problem) });
}

static void decide(struct pushgate *gate, struct buf *out)
{
	struct receive_pack *push = &gate->push;
	AUTO_MESSAGE struct message result = { 0 };
	AUTO_STRV struct strv texts = { 0 }, reasons = { 0 };

	strv_add(&texts, gate->remote);
	strv_add_all(&texts, strv_items(&push->commands));
	link_call(gate->monitor,
		  &(struct message){ .type = REQUEST_PUSH_CHECK,
				     .numbers = { push->has_options },
				     .texts = strv_items(&texts),
				     .text_count = texts.len },
		  &result);
	if (result.numbers[0] == PUSH_ALLOWED) {
		gate->state = PUSHGATE_ALLOWED;
		buf_add(out, push->bytes.data, push->commands.len ? push->bytes.len : push->parsed);
	} else if (result.numbers[0] == PUSH_REFUSED) {
		gate->state = PUSHGATE_REFUSED;
		for (const char *const *text = result.texts; *text; text += 3)
			strv_take(&reasons, xasprintf("projbox: refused by '%.1024s' (%.1024s); %s",
						      text[0], text[1], text[2]));
		receive_pack_reject(push, &reasons,
				    "projbox: nothing was pushed; only the user can lift this, "
				    "outside the sandbox\n",
				    out);
	} else {
		malformed(gate, result.numbers[0] == PUSH_INVALID_REF
					? "names an invalid ref"
					: "is to a repository that is no longer lent");
	}
	buf_release(&push->bytes);
}

enum pushgate_state pushgate_feed(struct pushgate *gate, const void *bytes, size_t len, bool last,
				  struct buf *out, struct error *err)
{
	/* A flush alone is git's probe, or a push with nothing to do. Nothing may follow it. */
	if (gate->state == PUSHGATE_ALLOWED && gate->push.commands.len)
		buf_add(out, bytes, len);
	if (gate->state == PUSHGATE_READING) {
		const char *problem = receive_pack_feed(&gate->push, bytes, len);

		if (problem)
			malformed(gate, problem);
		else if (gate->push.complete)
			decide(gate, out);
		else if (last)
			malformed(gate, "ends before its commands do");
	}
	if (gate->state == PUSHGATE_MALFORMED) {
		error_set(err, "the push %s", gate->problem);
		error_hint(err, "nothing was sent to the server");
	}
	return gate->state;
}

void pushgate_observe(struct pushgate *gate, const void *bytes, size_t len)
{
	AUTO_STRV struct strv texts = { 0 };

	strv_add(&texts, gate->remote);
	receive_pack_observe(&gate->push, bytes, len, &texts);
	if (gate->state != PUSHGATE_ALLOWED || texts.len == 1)
		return;
	link_send(gate->monitor, &(struct message){ .type = REQUEST_PUSH_DONE,
						    .texts = strv_items(&texts),
						    .text_count = texts.len });
	link_flush(gate->monitor);
}
