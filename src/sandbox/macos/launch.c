#include "sandbox/macos/launch.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/os.h"
#include "base/text.h"
#include "ipc/orders.h"
#include "sandbox/exec.h"
#include "sandbox/macos/darwin.h"

#define STAGE_OPTION "--second-stage-of-launch"

/* Until the command starts, standard error is the channel, and the real one waits here. */
#define CHANNEL STDERR_FILENO
#define SAVED_STDERR 3

/* The command and its environment come this way because macOS drops DYLD_* at sandbox-exec. */
static _Noreturn void run_confined(void)
{
	struct strv argv = { 0 }, env = { 0 };
	struct message command;
	struct link parent;

	if (!darwin_is_confined()) {
		fputs("the kernel shows no sandbox", stderr);
		_exit(EXIT_PROJBOX);
	}
	link_open(&parent, CHANNEL, PEER_TRUSTED);
	if (fd_write_all(CHANNEL, "", 1) < 0 || link_await(&parent, &command, -1, IGNORE_ERROR) < 0)
		_exit(EXIT_PROJBOX);
	struct order order = { .next = command.texts, .fd = -1 };
	order_list(&order, &argv);
	order_list(&order, &env);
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
	if (plan->clone && chdir(plan->cwd) < 0)
		error_errno(&err, "cannot enter %s", plan->cwd);
	else if (launcher)
		execute_launcher(launcher, profile, plan->run_id, &err);
	else if (darwin_apply(profile, &err) == 0)
		run_confined();
	fputs(err.text, stderr);
	_exit(EXIT_PROJBOX);
}

/* It keeps the terminal, the process group and the streams, so child_fork() would not do. */
int launch_fork(struct child *command, const struct seatbelt *profile, const struct plan *plan,
		struct error *err)
{
	AUTO_CLOSE int socket = child_open_link(&command->link, PEER_JOB, err);

	if (socket < 0)
		return -1;
	exec_block_signals();
	if ((command->pid = fork()) == 0)
		confine(profile, plan, socket);
	if (command->pid < 0)
		error_errno(err, "cannot start a process");
	exec_forked();
	return command->pid < 0 ? -1 : 0;
}

/* A launcher's complaint is plain text, and the second stage sends a NUL. */
static int await_confinement(struct link *command, struct error *err)
{
	struct buf *said = &command->in;

	while (!command->ended) {
		link_wait(command, -1);
		link_receive(command);
		if (strlen(buf_str(said)) < said->len)
			return 0;
	}
	error_set(err, "cannot apply the Seatbelt profile: %s",
		  said->len ? text_trim(said->data) : "the launcher ended without a word");
	if (darwin_is_confined())
		return error_hint(err, "Seatbelt does not nest: start projbox from a terminal that "
				       "is not itself in a sandbox");
	return error_hint(err, "'projbox profile' prints the profile; 'projbox doctor' shows "
			       "whether it fails for a plain checkout too");
}

int launch_release(struct link *command, const struct strv *argv, const struct strv *env,
		   struct error *err)
{
	AUTO_STRV struct strv order = { 0 };

	if (await_confinement(command, err) < 0)
		return -1;
	order_add_list(&order, argv);
	order_add_list(&order, env);
	link_send_now(command, &(struct message){ JOB_ORDER, .texts = strv_items(&order),
						  .text_count = order.len });
	link_close(command);
	return 0;
}
