#include "ipc/job.h"

#include <string.h>

#include "base/clock.h"
#include "base/file.h"

#define ANSWER_MAX (64 * MIB)
/* What a list needs for each text, besides its bytes. */
#define ITEM_OVERHEAD 32
/* Once the time is up, so many that have arrived are still taken. */
#define LATE_MESSAGES_MAX 1000

void job_send_item(struct link *parent, unsigned list, const char *text)
{
	link_send(parent, MESSAGE(JOB_ITEM, .numbers = { list }, TEXTS(text)));
}

void job_send_done(struct link *parent, int result, const struct error *err)
{
	bool failed = result < 0;

	link_send_now(parent,
		      MESSAGE(JOB_DONE,
			      .numbers = { failed, (uint64_t)(failed ? err->code : result) },
			      TEXTS(failed ? err->text : "", failed ? err->hint : "")));
}

void job_send_fd(struct link *parent, int fd, const struct error *err)
{
	if (fd < 0)
		job_send_done(parent, fd, err);
	else
		link_send_now(parent, MESSAGE(JOB_DONE_WITH_FD, .fds = { fd }));
}

static int take_result(struct message *done, struct error *err)
{
	if (done->type == JOB_DONE_WITH_FD)
		return done->fds[0] < 0 ? error_set(err, "projbox is out of file descriptors")
					: message_take_fd(done, 0);
	if (!done->numbers[0])
		return (int)done->numbers[1];
	error_set(err, "%s", done->texts[0]);
	err->code = (int)done->numbers[1];
	return error_hint(err, "%s", done->texts[1]);
}

/* Two children may meet the same problem. */
static void print_notice(const char *text)
{
	static char *last;

	if (!last || strcmp(last, text) != 0)
		notice("%s", text);
	mem_replace(&last, xstrdup(text));
}

/* As link_await() does, err continues a sentence. */
static int take(struct link *link, struct job_answer *answer, const struct message *message,
		struct error *err)
{
	if (message->type == JOB_NOTICE) {
		print_notice(message->texts[0]);
	} else if (message->type == JOB_ITEM) {
		answer->bytes += strlen(message->texts[0]) + ITEM_OVERHEAD;
		if (answer->bytes > ANSWER_MAX)
			return error_set(err, "sent over %zu MiB", ANSWER_MAX / MIB);
		strv_add(&answer->lists[message->numbers[0]], message->texts[0]);
	} else if (!answer->serve || !answer->serve(answer->context, link, message)) {
		return error_set(err, "sent %s out of turn", message_shapes[message->type].name);
	}
	/* One that asks and never reads the answers would fill our memory. */
	return link->out.len > ANSWER_MAX ? error_set(err, "does not read its answers") : 0;
}

int job_await(struct link *link, const char *who, struct job_answer *answer, int timeout_ms,
	      struct error *err)
{
	int64_t deadline_ms = clock_now_ms() + timeout_ms;
	struct error problem;

	for (size_t late = 0;;) {
		AUTO_MESSAGE struct message message = { 0 };
		int64_t left_ms = deadline_ms - clock_now_ms();

		if (timeout_ms >= 0 && left_ms <= 0 && ++late > LATE_MESSAGES_MAX)
			return JOB_PENDING;
		int found = link_await(link, &message,
				       timeout_ms < 0 ? -1 : (int)(left_ms > 0 ? left_ms : 0),
				       &problem);
		if (!found)
			return JOB_PENDING;
		if (found > 0 && (message.type == JOB_DONE || message.type == JOB_DONE_WITH_FD))
			return take_result(&message, err);
		if (found < 0 || take(link, answer, &message, &problem) < 0)
			break;
	}
	link_close(link);
	error_set(err, "%s %s", who, problem.text);
	error_hint(err, "try again; 'projbox doctor' tries each step");
	return JOB_BROKEN;
}

void job_answer_release(struct job_answer *answer)
{
	for (size_t i = 0; i < JOB_LISTS; i++)
		strv_release(&answer->lists[i]);
	answer->bytes = 0;
}
