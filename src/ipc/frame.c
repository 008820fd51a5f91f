#include "ipc/frame.h"

#include <string.h>

void frame_format(struct buf *out, const struct message *message)
{
	struct frame_header header = { .type = message->type, .id = message->id };
	size_t max = message_shapes[message->type].text_len_max, start = out->len;

	buf_add(out, &header, sizeof(header));
	for (size_t i = 0; i < message->text_count; i++) {
		const char *text = message->texts[i] ? message->texts[i] : "";

		buf_add(out, text, max ? strnlen(text, max) : strlen(text));
		buf_addc(out, '\0');
	}
	header.texts_len = (uint32_t)(out->len - start - sizeof(header));
	memcpy(header.numbers, message->numbers, sizeof(header.numbers));
	memcpy(out->data + start, &header, sizeof(header));
}

static bool may_send(enum peer peer, uint32_t type)
{
	enum peer sender = type < MESSAGE_TYPES ? message_shapes[type].sender : PEER_TRUSTED;

	return sender != PEER_TRUSTED && (peer & sender) == sender;
}

static int check_header(const struct frame_header *header, enum peer peer, struct error *err)
{
	if (!may_send(peer, header->type))
		return error_set(err, "a message that is no request");

	const struct message_shape *shape = &message_shapes[header->type];
	for (size_t i = 0; i < MESSAGE_NUMBERS; i++)
		if (header->numbers[i] > shape->number_max[i])
			return error_set(err, "%s with a number out of range", shape->name);
	if (FLOW_SLOT(header->id) >= FLOW_SLOTS)
		return error_set(err, "%s with an id out of range", shape->name);
	if (header->texts_len > shape->texts_max * (shape->text_len_max + 1))
		return error_set(err, "%s that is too long", shape->name);
	return 0;
}

ssize_t frame_parse(struct message *message, const char *bytes, size_t len, enum peer peer,
		    struct error *err)
{
	struct frame_header header;
	bool untrusted = peer != PEER_TRUSTED;
	size_t count = 0;

	if (len < sizeof(header))
		return 0;
	memcpy(&header, bytes, sizeof(header));
	if (untrusted && check_header(&header, peer, err) < 0)
		return -1;
	if (len - sizeof(header) < header.texts_len)
		return 0;

	const struct message_shape *shape = &message_shapes[header.type];
	const char *texts = bytes + sizeof(header);
	for (size_t at = 0; at < header.texts_len; count++) {
		size_t text_len = strnlen(texts + at, header.texts_len - at);

		at += text_len + 1;
		if (untrusted && (at > header.texts_len || text_len > shape->text_len_max))
			return error_set(err, "%s with a text that is too long", shape->name);
	}
	if (untrusted && (count < shape->texts_min || count > shape->texts_max))
		return error_set(err, "%s with the wrong number of texts", shape->name);

	/* One allocation holds the list, and after it the texts. */
	const char **list = xrealloc(NULL, (count + 1) * sizeof(*list) + header.texts_len);
	const char *text = memcpy(list + count + 1, texts, header.texts_len);
	for (size_t i = 0; i < count; i++, text += strlen(text) + 1)
		list[i] = text;
	list[count] = NULL;
	*message = (struct message){ .type = header.type,
				     .id = header.id,
				     .texts = list,
				     .text_count = count,
				     .fds = { -1, -1 } };
	memcpy(message->numbers, header.numbers, sizeof(header.numbers));
	return (ssize_t)(sizeof(header) + header.texts_len);
}
