#include "launchdarkly/sse.h"

#include <string.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* If the line is the named field, moves past the name, its colon and one space. */
static bool take_field(const char **line, size_t *len, const char *name)
{
	size_t skip = strlen(name);

	if (*len < skip || memcmp(*line, name, skip) != 0)
		return false;
	if (skip < *len && (*line)[skip++] != ':')
		return false;
	if (skip < *len && (*line)[skip] == ' ')
		skip++;
	*line += skip;
	*len -= skip;
	return true;
}

static bool dispatch(struct sse *sse, sse_handler *handler, void *context)
{
	AUTO_BUF struct buf name = sse->name;
	AUTO_BUF struct buf data = sse->data;

	sse->name = sse->data = (struct buf){ 0 };
	if (!data.len)
		return true;
	buf_resize(&data, data.len - 1);
	return handler(context, name.len ? name.data : "message", data.data, data.len);
}

static bool end_line(struct sse *sse, sse_handler *handler, void *context)
{
	AUTO_BUF struct buf whole = sse->line;
	const char *line = buf_str(&whole);
	size_t len = whole.len, mark = strlen(BYTE_ORDER_MARK);

	sse->line = (struct buf){ 0 };
	if (!sse->started && !strncmp(line, BYTE_ORDER_MARK, mark)) {
		line += mark;
		len -= mark;
	}
	sse->started = true;
	if (!len)
		return dispatch(sse, handler, context);
	if (take_field(&line, &len, "data")) {
		buf_add(&sse->data, line, len);
		buf_addc(&sse->data, '\n');
	} else if (take_field(&line, &len, "event")) {
		buf_release(&sse->name);
		buf_add(&sse->name, line, len);
	}
	return true;
}

bool sse_feed(struct sse *sse, const char *bytes, size_t len, sse_handler *handler, void *context)
{
	for (size_t at = 0; at < len;) {
		if (sse->after_cr && bytes[at] == '\n')
			at++;
		sse->after_cr = false;
		size_t end = at;
		while (end < len && bytes[end] != '\n' && bytes[end] != '\r')
			end++;
		if (sse->line.len + sse->name.len + sse->data.len + (end - at) > SSE_EVENT_MAX)
			return false;
		buf_add(&sse->line, bytes + at, end - at);
		if (end == len)
			break;
		sse->after_cr = bytes[end] == '\r';
		at = end + 1;
		if (!end_line(sse, handler, context))
			return false;
	}
	return true;
}

void sse_release(struct sse *sse)
{
	buf_release(&sse->line);
	buf_release(&sse->name);
	buf_release(&sse->data);
	*sse = (struct sse){ 0 };
}
