#include "sandbox/macos/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/file.h"
#include "base/os.h"
#include "base/text.h"
#include "sandbox/exec.h"
#include "sandbox/macos/darwin.h"

#define STAGE_OPTION "--second-stage-of-launch"

/* Until the command starts, standard error is the channel, and the real one waits here. */
#define CHANNEL STDERR_FILENO
#define SAVED_STDERR 3

/* Each string of the command is sent after one of these, and ends with a NUL. */
enum { ITEM_ARGUMENT = 'a', ITEM_VARIABLE = 'v', ITEM_END = '.' };

static void read_to_end(struct buf *bytes, int fd, bool stop_at_nul)
{
	for (;;) {
		ssize_t got = read(fd, buf_reserve(bytes, 16 * KIB), 16 * KIB);

		if (got < 0 && errno == EINTR)
			continue;
		buf_resize(bytes, bytes->len + (got > 0 ? (size_t)got : 0));
		if (got <= 0 || (stop_at_nul && strlen(bytes->data) < bytes->len))
			return;
	}
}

/* The command and its environment come this way because macOS drops DYLD_* at sandbox-exec. */
static _Noreturn void run_confined(void)
{
	struct strv argv = { 0 }, env = { 0 };
	struct buf items = { 0 };
	size_t at = 0;

	if (!darwin_is_confined()) {
		fputs("the kernel shows no sandbox", stderr);
		_exit(EXIT_PROJBOX);
	}
	if (fd_write_all(CHANNEL, "", 1) < 0)
		_exit(EXIT_PROJBOX);
	read_to_end(&items, CHANNEL, false);
	for (; at < items.len && items.data[at] != ITEM_END; at += strlen(items.data + at) + 1)
		strv_add(items.data[at] == ITEM_ARGUMENT ? &argv : &env, items.data + at + 1);
	if (at >= items.len || !argv.len)
		_exit(EXIT_PROJBOX);
	if (dup2(SAVED_STDERR, STDERR_FILENO) < 0)
		close(CHANNEL);
	os_close_from(SAVED_STDERR);
	exec_block_signals();
	exec_command(&argv, &env);
}

/* This runs before main(), which therefore need not know that one platform has two stages. */
__attribute__((constructor)) static void enter_second_stage(int argc, char **argv)
{
	if (argc == 3 && !strcmp(argv[1], STAGE_OPTION))
		run_confined();
}

static void execute_launcher(const char *launcher, const struct seatbelt *profile,
			     const char *run_id, struct error *err)
{
	AUTO_FREE char *self = os_own_executable();
	AUTO_STRV struct strv argv = { 0 };

	if (!self) {
		error_errno(err, "cannot find projbox's own executable");
		return;
	}
	strv_add_all(&argv, (const char *const[]){ launcher, "-p", buf_str(&profile->text), NULL });
	STRV_EACH(parameter, &profile->parameters)
		strv_take(&argv, xasprintf("-D%s", parameter));
	strv_add_all(&argv, (const char *const[]){ "--", self, STAGE_OPTION, run_id, NULL });
	execve(launcher, argv.items, (char *const[]){ NULL });
	error_errno(err, "cannot run %s", launcher);
}

static _Noreturn void confine(const struct seatbelt *profile, const struct plan *plan, int channel)
{
	const char *launcher = darwin_launcher();
	int moved = fcntl(channel, F_DUPFD, SAVED_STDERR + 1);
	struct error err;

	if (dup2(STDERR_FILENO, SAVED_STDERR) < 0)
		close(SAVED_STDERR);
	if (dup2(moved, CHANNEL) < 0)
		_exit(EXIT_PROJBOX);
	os_close_from(SAVED_STDERR + 1);
	exec_restore_signals();
	/* The kernel counts all of the user's processes. */
	exec_limit_processes(darwin_count_own_processes() + plan->max_processes);
	if (launcher)
		execute_launcher(launcher, profile, plan->run_id, &err);
	else if (darwin_apply(profile, &err) == 0)
		run_confined();
	fputs(err.text, stderr);
	_exit(EXIT_PROJBOX);
}

pid_t launch_fork(const struct seatbelt *profile, const struct plan *plan, int *channel,
		  struct error *err)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) < 0)
		return error_errno(err, "cannot make a socket pair");
	AUTO_CLOSE int theirs = ends[1];

	*channel = ends[0];
	exec_block_signals();
	pid_t pid = fcntl(*channel, F_SETFD, FD_CLOEXEC) < 0 ? -1 : fork();
	if (pid == 0)
		confine(profile, plan, theirs);
	if (pid < 0)
		error_errno(err, "cannot start a process");
	exec_forked();
	return pid;
}

int launch_await(int channel, struct error *err)
{
	AUTO_BUF struct buf said = { 0 };

	read_to_end(&said, channel, true);
	if (strlen(buf_str(&said)) < said.len)
		return 0;
	error_set(err, "cannot apply the Seatbelt profile: %s",
		  said.len ? text_trim(said.data) : "the launcher ended without a word");
	if (darwin_is_confined())
		return error_hint(err, "Seatbelt does not nest: start projbox from a terminal that "
				       "is not itself in a sandbox");
	return error_hint(err, "'projbox profile' prints the profile; 'projbox doctor' shows "
			       "whether it fails for a plain checkout too");
}

static void add_items(struct buf *items, char kind, const struct strv *texts)
{
	STRV_EACH(text, texts) {
		buf_addc(items, kind);
		buf_add(items, text, strlen(text) + 1);
	}
}

int launch_release(int channel, const struct strv *argv, const struct strv *env, struct error *err)
{
	AUTO_BUF struct buf items = { 0 };

	add_items(&items, ITEM_ARGUMENT, argv);
	add_items(&items, ITEM_VARIABLE, env);
	buf_addc(&items, ITEM_END);
	if (fd_write_all(channel, items.data, items.len) < 0 || shutdown(channel, SHUT_WR) < 0)
		return error_errno(err, "cannot hand the command to the sandbox");
	return 0;
}
