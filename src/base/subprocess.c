#include "base/subprocess.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/program.h"

#define READ_BYTES (16 * KIB)

struct subprocess {
	uv_process_t handle;
	uv_pipe_t pipe;
	uv_timer_t timer;
	int open_handles;
	struct subprocess_options options;
	bool running, capturing, paused;
	int status;
	struct buf output;
};

static void end_if_done(struct subprocess *process)
{
	if (process->running || process->capturing)
		return;
	uv_timer_stop(&process->timer);
	process->options.ended(process->options.context, process->status, &process->output);
}

static void on_process_exit(uv_process_t *handle, int64_t status, int signal_number)
{
	struct subprocess *process = handle->data;

	process->running = false;
	process->status = signal_number ? 128 + signal_number : (int)status;
	end_if_done(process);
}

static void on_timeout(uv_timer_t *timer)
{
	struct subprocess *process = timer->data;

	process->options.ended(process->options.context, SUBPROCESS_TIMED_OUT, &process->output);
}

static void on_allocate(uv_handle_t *handle, size_t suggested, uv_buf_t *room)
{
	struct subprocess *process = handle->data;

	(void)suggested;
	*room = uv_buf_init(buf_reserve(&process->output, READ_BYTES), READ_BYTES);
}

static void on_read(uv_stream_t *stream, ssize_t len, const uv_buf_t *room)
{
	struct subprocess *process = stream->data;
	struct buf *output = &process->output;

	(void)room;
	buf_resize(output, output->len + (len > 0 && output->len < MIB ? (size_t)len : 0));
	if (len < 0) {
		process->capturing = false;
		end_if_done(process);
	}
}

struct subprocess *subprocess_start(uv_loop_t *loop, const struct subprocess_options *options,
				    struct error *err)
{
	struct subprocess *process = xcalloc(1, sizeof(*process));
	uv_stdio_container_t stdio[ARRAY_LEN(options->stdio)];
	uv_process_options_t spawn = { .exit_cb = on_process_exit,
				       .file = options->argv->items[0],
				       .args = options->argv->items,
				       .env = options->env->items,
				       .cwd = "/",
				       .flags = UV_PROCESS_DETACHED,
				       .stdio_count = ARRAY_LEN(stdio),
				       .stdio = stdio };

	uv_pipe_init(loop, &process->pipe, 0);
	uv_timer_init(loop, &process->timer);
	for (size_t i = 0; i < ARRAY_LEN(stdio); i++) {
		stdio[i].flags = options->stdio[i] < 0 ? UV_IGNORE : UV_INHERIT_FD;
		stdio[i].data.fd = options->stdio[i];
	}
	process->capturing = options->stdio[STDOUT_FILENO] == SUBPROCESS_CAPTURE;
	if (process->capturing) {
		stdio[STDOUT_FILENO].flags = UV_CREATE_PIPE | UV_WRITABLE_PIPE;
		stdio[STDOUT_FILENO].data.stream = (uv_stream_t *)&process->pipe;
	}
	int status = uv_spawn(loop, &process->handle, &spawn);
	process->handle.data = process->pipe.data = process->timer.data = process;
	if (status < 0) {
		error_set(err, "cannot run %s: %s", spawn.file, uv_strerror(status));
		subprocess_free(process);
		return NULL;
	}
	process->options = *options;
	process->running = true;
	if (process->capturing)
		uv_read_start((uv_stream_t *)&process->pipe, on_allocate, on_read);
	if (options->timeout_ms)
		uv_timer_start(&process->timer, on_timeout, (uint64_t)options->timeout_ms, 0);
	return process;
}

void subprocess_pause(struct subprocess *process, bool paused)
{
	if (process->running && paused != process->paused)
		kill(-process->handle.pid, paused ? SIGSTOP : SIGCONT);
	process->paused = paused;
}

void subprocess_linger(struct subprocess *process, int timeout_ms)
{
	for (; process->running && timeout_ms > 0; timeout_ms--) {
		process->running = waitpid(process->handle.pid, NULL, WNOHANG) == 0;
		uv_sleep(process->running);
	}
	process->capturing = false;
}

static void on_closed(uv_handle_t *handle)
{
	struct subprocess *process = handle->data;

	if (--process->open_handles)
		return;
	buf_release(&process->output);
	free(process);
}

void subprocess_free(struct subprocess *process)
{
	if (!process)
		return;
	/* The loop may not run again to reap it. Its group includes any jump host's ssh. */
	if ((process->running || process->capturing) && process->handle.pid > 0 &&
	    kill(-process->handle.pid, SIGKILL) == 0 && process->running)
		program_wait(process->handle.pid);
	process->open_handles = 3;
	uv_close((uv_handle_t *)&process->pipe, on_closed);
	uv_close((uv_handle_t *)&process->timer, on_closed);
	uv_close((uv_handle_t *)&process->handle, on_closed);
}

struct awaited {
	struct subprocess *process;
	struct buf *output;
	int status;
};

static void on_awaited_ended(void *context, int status, const struct buf *output)
{
	struct awaited *awaited = context;

	if (awaited->output)
		buf_add(awaited->output, output->data, output->len);
	awaited->status = status;
	subprocess_free(awaited->process);
}

int subprocess_run(struct buf *captured, const struct subprocess_options *options,
		   struct error *err)
{
	struct awaited awaited = { .output = captured };
	struct subprocess_options own = *options;
	const struct strv *argv = options->argv;
	sigset_t child, before;
	uv_loop_t loop;

	int status = uv_loop_init(&loop);
	if (status < 0)
		return error_set(err, "cannot run %s: %s", argv->items[0], uv_strerror(status));
	/* libuv learns of the exit by this signal, which our caller may have left blocked. */
	sigemptyset(&child);
	sigaddset(&child, SIGCHLD);
	pthread_sigmask(SIG_UNBLOCK, &child, &before);
	own.ended = on_awaited_ended;
	own.context = &awaited;
	awaited.process = subprocess_start(&loop, &own, err);
	uv_run(&loop, UV_RUN_DEFAULT);
	uv_loop_close(&loop);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (!awaited.status)
		return awaited.process ? 0 : -1;
	error_set(err, "%s %s", argv->items[0],
		  awaited.status == SUBPROCESS_TIMED_OUT ? "did not answer" : "failed");
	return awaited.status > 0 && awaited.status <= 128 ? SUBPROCESS_REFUSED : -1;
}

int subprocess_output(struct buf *output, const struct strv *argv, const struct strv *env,
		      int timeout_ms, struct error *err)
{
	struct subprocess_options options = {
		.argv = argv,
		.env = env,
		.stdio = { SUBPROCESS_NULL, SUBPROCESS_CAPTURE, SUBPROCESS_NULL },
		.timeout_ms = timeout_ms,
	};

	return subprocess_run(output, &options, err);
}
