#include "base/subprocess.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/uvwrite.h"

#define READ_BYTES (64 * KIB)
#define STREAMS 3

struct subprocess {
	uv_process_t process;
	uv_pipe_t pipes[STREAMS];
	uv_timer_t timer;
	uv_shutdown_t shutdown;
	int open_handles;
	const struct subprocess_events *events; /* NULL once freed */
	void *context;
	bool running, input_ended, output_ended, paused;
	int status;
	char bytes[READ_BYTES];
};

static uv_stream_t *stream_of(struct subprocess *tool, int number)
{
	return (uv_stream_t *)&tool->pipes[number];
}

/* A daemon that the program started may hold standard error for ever, so its end is not awaited. */
static void end_if_done(struct subprocess *tool)
{
	ssize_t len = 0;
	int fd;

	if (tool->running || !tool->output_ended)
		return;
	uv_timer_stop(&tool->timer);
	uv_read_stop(stream_of(tool, STDERR_FILENO));
	if (uv_fileno((uv_handle_t *)stream_of(tool, STDERR_FILENO), &fd) == 0)
		len = read(fd, tool->bytes, sizeof(tool->bytes));
	if (len > 0)
		tool->events->output(tool->context, STDERR_FILENO, tool->bytes, (size_t)len);
	if (tool->events)
		tool->events->ended(tool->context, tool->status);
}

static void on_process_exit(uv_process_t *process, int64_t status, int signal_number)
{
	struct subprocess *tool = process->data;

	tool->running = false;
	tool->status = signal_number ? 128 + signal_number : (int)status;
	end_if_done(tool);
}

static void on_timeout(uv_timer_t *timer)
{
	struct subprocess *tool = timer->data;

	tool->events->ended(tool->context, SUBPROCESS_TIMED_OUT);
}

static void on_allocate(uv_handle_t *handle, size_t suggested, uv_buf_t *room)
{
	struct subprocess *tool = handle->data;

	(void)suggested;
	*room = uv_buf_init(tool->bytes, sizeof(tool->bytes));
}

static void on_read(uv_stream_t *stream, ssize_t len, const uv_buf_t *room)
{
	struct subprocess *tool = stream->data;
	int number = stream == stream_of(tool, STDOUT_FILENO) ? STDOUT_FILENO : STDERR_FILENO;

	if (len > 0) {
		tool->events->output(tool->context, number, room->base, (size_t)len);
	} else if (len < 0 && number == STDOUT_FILENO) {
		tool->output_ended = true;
		end_if_done(tool);
	}
}

void subprocess_pause(struct subprocess *tool, bool paused)
{
	for (int i = STDOUT_FILENO; paused != tool->paused && i <= STDERR_FILENO; i++) {
		if (paused)
			uv_read_stop(stream_of(tool, i));
		else if (i == STDERR_FILENO || !tool->output_ended)
			uv_read_start(stream_of(tool, i), on_allocate, on_read);
	}
	tool->paused = paused;
}

struct subprocess *subprocess_start(uv_loop_t *loop, const struct strv *argv,
				    const struct strv *env, int timeout_ms,
				    const struct subprocess_events *events, void *context,
				    struct error *err)
{
	struct subprocess *tool = xcalloc(1, sizeof(*tool));
	uv_stdio_container_t stdio[STREAMS];
	uv_process_options_t options = { .exit_cb = on_process_exit,
					 .file = argv->items[0],
					 .args = argv->items,
					 .env = env->items,
					 .cwd = "/",
					 .flags = UV_PROCESS_DETACHED,
					 .stdio_count = STREAMS,
					 .stdio = stdio };

	for (int i = 0; i < STREAMS; i++) {
		uv_pipe_init(loop, &tool->pipes[i], 0);
		tool->pipes[i].data = tool;
		stdio[i].flags = UV_CREATE_PIPE | (i ? UV_WRITABLE_PIPE : UV_READABLE_PIPE);
		stdio[i].data.stream = stream_of(tool, i);
	}
	uv_timer_init(loop, &tool->timer);
	int status = uv_spawn(loop, &tool->process, &options);
	tool->process.data = tool->timer.data = tool;
	if (status < 0) {
		error_set(err, "cannot run %s: %s", argv->items[0], uv_strerror(status));
		subprocess_free(tool);
		return NULL;
	}
	tool->events = events;
	tool->context = context;
	tool->running = tool->paused = true;
	subprocess_pause(tool, false);
	if (timeout_ms)
		uv_timer_start(&tool->timer, on_timeout, (uint64_t)timeout_ms, 0);
	return tool;
}

static void on_written(uv_stream_t *stream, int status)
{
	struct subprocess *tool = stream->data;

	tool->input_ended = tool->input_ended || status < 0;
	if (tool->events->written)
		tool->events->written(tool->context);
}

void subprocess_write(struct subprocess *tool, const void *bytes, size_t len)
{
	if (len && !tool->input_ended)
		uvwrite_copy(stream_of(tool, STDIN_FILENO), bytes, len, on_written);
}

size_t subprocess_backlog(const struct subprocess *tool)
{
	return uv_stream_get_write_queue_size((const uv_stream_t *)&tool->pipes[STDIN_FILENO]);
}

void subprocess_end_input(struct subprocess *tool)
{
	if (!tool->input_ended)
		uv_shutdown(&tool->shutdown, stream_of(tool, STDIN_FILENO), NULL);
	tool->input_ended = true;
}

static void on_closed(uv_handle_t *handle)
{
	struct subprocess *tool = handle->data;

	if (--tool->open_handles == 0)
		free(tool);
}

static void close_handle(struct subprocess *tool, void *handle)
{
	tool->open_handles++;
	uv_close(handle, on_closed);
}

void subprocess_free(struct subprocess *tool)
{
	if (!tool)
		return;
	/* The loop may not run again long enough to collect it. Its group holds any jump host's
	 * ssh. */
	if (tool->running && kill(-tool->process.pid, SIGKILL) == 0)
		while (waitpid(tool->process.pid, NULL, 0) < 0 && errno == EINTR)
			continue;
	tool->events = NULL;
	for (int i = 0; i < STREAMS; i++)
		close_handle(tool, &tool->pipes[i]);
	close_handle(tool, &tool->timer);
	close_handle(tool, &tool->process);
}
