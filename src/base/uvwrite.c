#include "base/uvwrite.h"

#include <stdlib.h>
#include <string.h>

#include "base/mem.h"

struct queued {
	uv_write_t request;
	void (*done)(uv_stream_t *stream, int status);
	char bytes[];
};

static void on_written(uv_write_t *request, int status)
{
	struct queued *queued = request->data;

	if (!uv_is_closing((uv_handle_t *)request->handle))
		queued->done(request->handle, status);
	free(queued);
}

int uvwrite_copy(uv_stream_t *stream, const void *bytes, size_t len,
		 void (*done)(uv_stream_t *stream, int status))
{
	struct queued *queued = xrealloc(NULL, sizeof(*queued) + len);
	uv_buf_t piece = uv_buf_init(memcpy(queued->bytes, bytes, len), (unsigned)len);

	queued->request.data = queued;
	queued->done = done;
	int status = uv_write(&queued->request, stream, &piece, 1, on_written);
	if (status < 0)
		free(queued);
	return status;
}
