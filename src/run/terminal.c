#include "run/terminal.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <termios.h>
#include <unistd.h>

/* A signal handler can reach nothing but globals. */
static struct {
	int pipe[2];
	uv_poll_t poll;
	struct sandbox *sandbox;
	int tty;
	bool was_foreground, asked_to_stop;
	volatile sig_atomic_t interrupted; /* by the keyboard */
	volatile sig_atomic_t interrupts;
	struct termios modes;
} terminal = { .tty = -1 };

static const int forwarded[] = { SIGHUP,  SIGINT,  SIGQUIT, SIGTERM,
				 SIGUSR1, SIGUSR2, SIGTSTP, SIGWINCH };

static bool is_foreground(void)
{
	return terminal.tty >= 0 && tcgetpgrp(terminal.tty) == getpgrp();
}

/* A hang-up goes to the session's leader alone, which we may be, so that is always passed on. */
static bool reached_command_too(int number, const siginfo_t *info)
{
#ifdef SI_KERNEL
	return info->si_code == SI_KERNEL && number != SIGHUP;
#else
	(void)info;
	return is_foreground() &&
	       (number == SIGINT || number == SIGQUIT || number == SIGTSTP || number == SIGWINCH);
#endif
}

static void note_signal(int number, siginfo_t *info, void *context)
{
	unsigned char byte = (unsigned char)number;
	int saved = errno;

	(void)context;
	terminal.interrupts += number == SIGINT || number == SIGTERM;
	if (reached_command_too(number, info))
		terminal.interrupted |= number == SIGINT;
	else
		while (write(terminal.pipe[1], &byte, 1) < 0 && errno == EINTR)
			continue;
	errno = saved;
}

static void overlook_signal(int number)
{
	(void)number;
}

/* One that another process sent has a code that is not positive, or on macOS is SI_USER. */
static void die_of_real_fault(int number, siginfo_t *info, void *context)
{
	(void)context;
	if (info->si_code > 0 && info->si_code != SI_USER) {
		signal(number, SIG_DFL);
		raise(number);
	}
}

static void forward(uv_poll_t *poll, int status, int events)
{
	unsigned char number;

	(void)poll;
	(void)status;
	(void)events;
	while (read(terminal.pipe[0], &number, 1) == 1) {
		terminal.asked_to_stop |= number == SIGTSTP;
		sandbox_signal(terminal.sandbox, number);
	}
}

/*
 * On a kernel that cannot scope signals, the agent can send any to our process group. None may
 * end the supervisor before it has cleaned up. A handler, unlike SIG_IGN, does not pass to the
 * programs that we run.
 */
static void catch_signals(void)
{
	static const int faults[] = { SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS };
	struct sigaction overlook = { .sa_handler = overlook_signal, .sa_flags = SA_RESTART };
	struct sigaction note = { .sa_sigaction = note_signal,
				  .sa_flags = SA_RESTART | SA_SIGINFO };
	struct sigaction fault = { .sa_sigaction = die_of_real_fault,
				   .sa_flags = SA_RESTART | SA_SIGINFO };

	for (int number = 1; number < NSIG; number++)
		if (number != SIGCHLD && number != SIGCONT)
			sigaction(number, &overlook, NULL);
	for (size_t i = 0; i < ARRAY_LEN(forwarded); i++)
		sigaction(forwarded[i], &note, NULL);
	for (size_t i = 0; i < ARRAY_LEN(faults); i++)
		sigaction(faults[i], &fault, NULL);
	/* Ignoring these lets us write to the terminal, and take it, from the background. */
	signal(SIGTTOU, SIG_IGN);
	signal(SIGPIPE, SIG_IGN);
}

int terminal_start(uv_loop_t *loop, struct sandbox *sandbox, struct error *err)
{
	int result = uv_pipe(terminal.pipe, UV_NONBLOCK_PIPE, UV_NONBLOCK_PIPE);

	if (result < 0 || (result = uv_poll_init(loop, &terminal.poll, terminal.pipe[0])) < 0)
		return error_set(err, "cannot handle signals: %s", uv_strerror(result));
	uv_poll_start(&terminal.poll, UV_READABLE, forward);
	terminal.sandbox = sandbox;
	terminal.tty = open("/dev/tty", O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
	terminal.was_foreground = is_foreground() && tcgetattr(terminal.tty, &terminal.modes) == 0;
	catch_signals();
	return 0;
}

bool terminal_should_suspend(void)
{
	/* A request to stop that is still unread would stop the command again when it continues. */
	forward(NULL, 0, 0);
	return terminal.tty >= 0 || terminal.asked_to_stop;
}

void terminal_suspend(void)
{
	struct sigaction stop = { .sa_handler = SIG_DFL }, before;

	/* The whole group stops, so that a script that started us gives the shell its prompt. */
	sigaction(SIGTSTP, &stop, &before);
	kill(terminal.asked_to_stop ? getpid() : 0, SIGTSTP);
	sigaction(SIGTSTP, &before, NULL);
	terminal.asked_to_stop = false;
	terminal.was_foreground = terminal.was_foreground && is_foreground();
}

void terminal_finish(bool was_killed)
{
	pid_t group = terminal.tty < 0 ? -1 : tcgetpgrp(terminal.tty);

	/* A shell inside leaves the terminal to a group that has ended with it. */
	if (group >= 0 && group != getpgrp() && (!group || (kill(-group, 0) < 0 && errno == ESRCH)))
		tcsetpgrp(terminal.tty, getpgrp());
	if (was_killed && terminal.was_foreground && is_foreground())
		tcsetattr(terminal.tty, TCSANOW, &terminal.modes);
	fd_close(&terminal.tty);
}

unsigned terminal_count_interrupts(void)
{
	return (unsigned)terminal.interrupts;
}

void terminal_pass_on_interrupt(void)
{
	/* A session's leader has no shell that waits for the signal, so it exits with a status. */
	if (!terminal.interrupted || getsid(0) == getpid())
		return;
	signal(SIGINT, SIG_DFL);
	raise(SIGINT);
}

/* Our own descriptor does not block, so Ctrl-S or a stalled terminal cannot stop the loop. */
bool terminal_ring(void)
{
	if (terminal.tty < 0 || (!isatty(STDOUT_FILENO) && !isatty(STDERR_FILENO)))
		return true;
	return write(terminal.tty, "\a", 1) == 1 || errno != EAGAIN;
}

bool terminal_is_attended(void)
{
	return isatty(STDERR_FILENO) && isatty(STDIN_FILENO) &&
	       (tcgetpgrp(STDIN_FILENO) == getpgrp() || tcgetpgrp(STDIN_FILENO) < 0);
}
