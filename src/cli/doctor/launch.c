/* Runs the probe under the real projbox, and collects its output. */

#include <poll.h>
#include <signal.h>
#include <unistd.h>

#include "base/os.h"
#include "base/program.h"
#include "cli/doctor/doctor.h"

#define RUN_PATIENCE_MS 60000
#define STRAGGLER_PATIENCE_MS 3000

static pid_t start(const struct scene *scene, const char *self, int output, int messages)
{
	/* The others are copies of its input, which the launch must not pass on. */
	const int fds[SCENE_STRAY_FD + 1] = { -1, output, messages };
	AUTO_STRV struct strv argv = { 0 };

	strv_add_all(&argv,
		     (const char *const[]){ self, "--quiet", "--", self, PROBE_OPTION, NULL });
	strv_take(&argv, xasprintf("%d", scene->facts.open_port));
	strv_take(&argv, xasprintf("%d", scene->facts.closed_port));
	strv_take(&argv, xasprintf("%d", scene->facts.tls_port));
	strv_take(&argv, xasprintf("%d", (int)getpid()));
	return program_start(strv_items(&argv), &scene->env, scene->repo, fds, ARRAY_LEN(fds));
}

/* Returns whether the pipe was closed by all who held it, rather than falling silent. */
static bool drain(struct buf *text, int fd, int patience_ms)
{
	struct pollfd readable = { .fd = fd, .events = POLLIN };

	while (poll(&readable, 1, patience_ms) > 0) {
		char bytes[1024];
		ssize_t got = read(fd, bytes, sizeof(bytes));

		if (got <= 0)
			return true;
		buf_add(text, bytes, (size_t)got);
	}
	return false;
}

/* The probe's whole output fits in its pipe, so the messages can be read first. */
static void collect(struct probe_result *result, pid_t pid, int output, int messages)
{
	if (!drain(&result->messages, messages, RUN_PATIENCE_MS)) {
		kill(pid, SIGKILL);
		buf_adds(&result->messages, "the run did not end within a minute\n");
	}
	result->status = program_wait(pid);
	result->survivors = !drain(&result->output, output, STRAGGLER_PATIENCE_MS);
}

int probe_run(struct probe_result *result, const struct scene *scene, struct error *err)
{
	AUTO_FREE char *self = os_own_executable();
	int output[2] = { -1, -1 }, messages[2] = { -1, -1 };
	pid_t pid = !self || pipe(output) < 0 || pipe(messages) < 0
			    ? -1
			    : start(scene, self, output[1], messages[1]);

	if (pid < 0)
		error_errno(err, "cannot start projbox again");
	fd_close(&output[1]);
	fd_close(&messages[1]);
	if (pid > 0)
		collect(result, pid, output[0], messages[0]);
	fd_close(&output[0]);
	fd_close(&messages[0]);
	return pid < 0 ? -1 : 0;
}
