/* Carries a shim's request for a lent signature or tool to the monitor, and the result back. */

#include <string.h>

#include "base/text.h"
#include "proxy/conn.h"
#include "wire/ssh_shim.h"

enum step lent_command_begin(struct conn *conn, const char *query)
{
	long long service = *query ? query[0] - '0' : -1;
	long long len =
		service >= 0 && query[1] == ',' ? text_number(query + 2, LENT_MAX_BYTES) : -1;

	if (service > LENT_TOOL || len < 1)
		return conn_fail(conn, 400, "that is no request for anything that can be lent");
	conn->lent = (enum lent_service)service;
	conn->lent_len = (size_t)len;
	conn->reply = REPLY_SSH;
	return conn_enter(conn, STAGE_LENT_COMMAND_ASK);
}

enum step lent_command_ask_step(struct conn *conn)
{
	struct stream *client = &conn->client;
	AUTO_STRV struct strv words = { 0 };

	if (client->in.len < conn->lent_len)
		return stream_fill(client) ? STEP_AGAIN : client->ended ? STEP_END : STEP_WAIT;
	for (size_t at = 0; at < conn->lent_len && words.len <= LENT_MAX_WORDS;) {
		strv_take(&words, xstrndup(client->in.data + at, conn->lent_len - at));
		at += strlen(words.items[words.len - 1]) + 1;
	}
	stream_consume(client, client->in.len);
	if (words.len > LENT_MAX_WORDS)
		return conn_fail(conn, 400, "the command has over %d arguments", LENT_MAX_WORDS);
	link_send(&conn->proxy->link,
		  MESSAGE(REQUEST_LENT_COMMAND, .id = admission_begin(conn),
			  .numbers = { conn->lent }, .texts = strv_items(&words),
			  .text_count = words.len));
	return conn_enter(conn, STAGE_LENT_COMMAND);
}

/* When the client leaves, the end of its flow has the monitor stop the command. */
enum step lent_command_step(struct conn *conn)
{
	stream_consume(&conn->client, conn->client.in.len);
	if (stream_fill(&conn->client))
		return STEP_AGAIN;
	return conn->client.ended ? STEP_END : STEP_WAIT;
}

void lent_command_answer(struct conn *conn, const struct message *answer)
{
	AUTO_BUF struct buf frames = { 0 };

	ssh_shim_frame(&frames, FRAME_STDOUT, answer->texts[0], strlen(answer->texts[0]));
	ssh_shim_frame(&frames, FRAME_STDERR, answer->texts[1], strlen(answer->texts[1]));
	ssh_shim_frame(&frames, FRAME_EXIT, &(char){ (char)answer->numbers[0] }, 1);
	stream_write(&conn->client, frames.data, frames.len);
	conn_hang_up(conn);
	conn_enter(conn, STAGE_CLOSING);
}
