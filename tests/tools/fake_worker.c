/*
 * fake_worker SHARED_DIR STEP...
 *
 * Runs the real monitor for the checkout that it is in, and takes the worker's place on its socket.
 * It prints each answer, and last "serving" or the monitor's failure. The steps are:
 *
 *   TYPE ID NUMBER...|TEXT|TEXT   sends a frame, unchecked; TYPE is a request's name or a number
 *   wait                          waits for one answer
 *   write TEXT, read              use the socket that the monitor sent last
 *   sh COMMAND                    runs a command
 *   reload                        loads the policy again, and has the monitor apply it
 *   hangup                        closes the link
 *   turns N                       runs the monitor's loop N times, and reads nothing
 *   descriptors N                 leaves the process N free descriptors
 *
 * These change the next frame:
 *
 *   claim N    gives N as the length of its texts
 *   only N     sends just its first N bytes
 *   attach     sends a descriptor with it, and later says whether the monitor kept that
 *   flood N    sends it up to N times without reading, and says whether the monitor took them all
 */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/text.h"
#include "checkout/main.h"
#include "ipc/frame.h"
#include "ipc/link.h"
#include "monitor/monitor.h"

#define PATIENCE_MS 15000
#define STALLED_TURNS 200
#define LAST_QUESTION "still there?"

static const char *const answer_names[MESSAGE_TYPES] = {
	[ANSWER_ADMITTED] = "ADMITTED",	      [ANSWER_CONNECTED] = "CONNECTED",
	[ANSWER_SSH_STARTED] = "SSH_STARTED", [ANSWER_SSH_ENDED] = "SSH_ENDED",
	[ANSWER_NAME_PASSED] = "NAME_PASSED", [ANSWER_REFUSED] = "REFUSED",
	[ANSWER_RESULT] = "RESULT",	      [ANSWER_CREDENTIAL] = "CREDENTIAL",
	[ANSWER_PUSH_JUDGED] = "PUSH_JUDGED",
};

struct changes {
	size_t claim, only, flood;
	bool attach;
};

static struct {
	uv_loop_t loop;
	struct options options;
	struct project project;
	struct policy *policy;
	struct judge judge;
	struct journal journal;
	struct monitor *monitor;

	struct watch watch;
	struct link link;
	struct changes next;
	int socket;  /* the last that the monitor sent */
	int witness; /* the other end of the attached descriptor */
	bool heard_last;
} rig = { .socket = -1, .witness = -1 };

static _Noreturn void die(const char *problem)
{
	fprintf(stderr, "fake_worker: %s\n", problem);
	exit(2);
}

static char *repeat_question(void *context, const char *question)
{
	(void)context;
	return xstrdup(question);
}

static void load_policy(void)
{
	AUTO_POLICY struct policy *old = rig.policy;
	struct error err;

	rig.policy = old ? policy_reload(&rig.project, old, &err) : policy_load(&rig.project, &err);
	if (!rig.policy)
		die(err.text);
	rig.judge.policy = rig.policy;
	if (old)
		monitor_recheck(rig.monitor);
}

static void start(const char *shared_dir)
{
	struct monitor_config config = { &rig.loop,    &rig.project, &rig.judge,
					 &rig.journal, shared_dir,   repeat_question,
					 NULL,	       NULL,	     { 0 } };
	struct error err = { .text = "cannot start" };
	uv_os_sock_t ends[2];

	if (uv_loop_init(&rig.loop) < 0 || project_open(&rig.project, &rig.options, &err) < 0)
		die(err.text);
	load_policy();
	if (uv_socketpair(SOCK_STREAM, 0, ends, UV_NONBLOCK_PIPE, UV_NONBLOCK_PIPE) < 0 ||
	    !(rig.monitor = monitor_new(&config, &err)) ||
	    journal_open(&rig.journal, shared_dir, "0123456789ab", &err) < 0 ||
	    monitor_start(rig.monitor, ends[0], &err) < 0)
		die(err.text);
	rig.watch.fd = ends[1];
	rig.link.watch = &rig.watch;
}

static void turn(void)
{
	uv_run(&rig.loop, UV_RUN_NOWAIT);
	journal_flush(&rig.journal);
}

static void print_answer(const struct message *answer)
{
	printf("%s %llu %llu", answer_names[answer->type], (unsigned long long)answer->id,
	       (unsigned long long)answer->numbers[0]);
	for (size_t i = 0; i < answer->text_count; i++) {
		AUTO_FREE char *text = text_escape(answer->texts[i]);

		printf("|%.200s", text);
	}
	putchar('\n');
}

/*
 * Takes one answer, passing over the monitor's orders. Returns false once the monitor has
 * failed.
 */
static bool await_answer(void)
{
	uint64_t deadline_ms = uv_now(&rig.loop) + PATIENCE_MS;
	struct error err;

	while (uv_now(&rig.loop) < deadline_ms) {
		AUTO_MESSAGE struct message answer = { 0 };

		if (link_next(&rig.link, &answer, &err) <= 0) {
			turn();
			if (poll(&(struct pollfd){ rig.watch.fd, POLLIN, 0 }, 1, 1) > 0) {
				rig.watch.readable = true;
				if (link_receive(&rig.link))
					continue;
			}
			if (monitor_failure(rig.monitor))
				return false;
		} else if (answer_names[answer.type]) {
			if (message_shapes[answer.type].fd_count)
				rig.socket = message_take_fd(&answer, 0);
			rig.heard_last =
				answer.text_count && !strcmp(answer.texts[0], LAST_QUESTION);
			if (!rig.heard_last)
				print_answer(&answer);
			return true;
		}
	}
	die("the monitor neither answered nor failed");
}

/* Returns false if the monitor stops taking bytes. */
static bool send_bytes(const char *bytes, size_t len)
{
	for (int stalled = 0; len; turn()) {
		ssize_t sent = send(rig.watch.fd, bytes, len, MSG_NOSIGNAL);

		if (sent > 0) {
			bytes += sent;
			len -= (size_t)sent;
			stalled = 0;
		} else if (errno != EAGAIN || ++stalled == STALLED_TURNS) {
			return false;
		}
	}
	return true;
}

/* Sends the first byte of a frame. */
static void send_attached(char *byte)
{
	union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(sizeof(int))];
	} control = { .header = { .cmsg_len = CMSG_LEN(sizeof(int)),
				  .cmsg_level = SOL_SOCKET,
				  .cmsg_type = SCM_RIGHTS } };
	struct msghdr header = { .msg_iov = &(struct iovec){ byte, 1 },
				 .msg_iovlen = 1,
				 .msg_control = &control,
				 .msg_controllen = sizeof(control) };
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) < 0)
		die("cannot make a descriptor");
	memcpy(CMSG_DATA(&control.header), &ends[0], sizeof(int));
	if (sendmsg(rig.watch.fd, &header, 0) != 1)
		die("cannot attach a descriptor");
	close(ends[0]);
	rig.witness = ends[1];
}

static uint32_t type_named(const char *name)
{
	for (uint32_t type = 0; type < REQUEST_TYPES; type++)
		if (!strcmp(name, message_shapes[type].name))
			return type;
	if (text_number(name, UINT32_MAX) < 0)
		die("unknown step");
	return (uint32_t)text_number(name, UINT32_MAX);
}

static void send_frame(const char *step)
{
	AUTO_FREE char *name = xstrndup(step, strcspn(step, " |"));
	struct frame_header header = { .type = type_named(name) };
	struct changes changes = rig.next;
	AUTO_BUF struct buf frame = { 0 }, all = { 0 };
	char *rest;

	rig.next = (struct changes){ 0 };
	header.id = strtoull(step + strlen(name), &rest, 0);
	for (size_t i = 0; i < MESSAGE_NUMBERS; i++)
		header.numbers[i] = strtoull(rest, &rest, 0);
	rest += strspn(rest, " ");
	header.texts_len = (uint32_t)(changes.claim ? changes.claim : strlen(rest));
	buf_add(&frame, &header, sizeof(header));
	for (size_t i = 0; rest[i]; i++)
		buf_addc(&frame, rest[i + 1] == '|' ? '\0' : rest[i + 1]);
	if (changes.only)
		buf_resize(&frame, changes.only);
	if (changes.attach) {
		send_attached(frame.data);
		buf_drop(&frame, 1);
	}

	for (size_t i = 0; i < (changes.flood ? changes.flood : 1); i++)
		buf_add(&all, frame.data, frame.len);
	bool taken = send_bytes(all.data, all.len);
	if (changes.flood)
		puts(taken ? "all taken" : "held back");
}

static void read_socket(void)
{
	char bytes[256];

	poll(&(struct pollfd){ rig.socket, POLLIN, 0 }, 1, PATIENCE_MS);
	ssize_t len = recv(rig.socket, bytes, sizeof(bytes), 0);
	if (len > 0)
		printf("read %.*s\n", (int)len - (bytes[len - 1] == '\n'), bytes);
	else
		puts(len < 0 && errno == EAGAIN ? "read timed out" : "read ended");
}

static void leave_descriptors(size_t count)
{
	struct rlimit limit;
	int last = -1;

	getrlimit(RLIMIT_NOFILE, &limit);
	for (size_t found = 0; found < count;)
		found += fcntl(++last, F_GETFD) < 0;
	limit.rlim_cur = (rlim_t)last + 1;
	setrlimit(RLIMIT_NOFILE, &limit);
}

static void run_command(const char *command)
{
	if (system(command) != 0) /* NOLINT(cert-env33-c) */
		die("a command failed");
}

static void take_step(const char *step)
{
	const char *argument = strchr(step, ' ') ? strchr(step, ' ') + 1 : "";
	size_t number = strtoull(argument, NULL, 0);

	if (!strcmp(step, "wait"))
		await_answer();
	else if (text_after(step, "write "))
		puts(send(rig.socket, argument, strlen(argument), MSG_NOSIGNAL) < 0 ? "write failed"
										    : "written");
	else if (!strcmp(step, "read"))
		read_socket();
	else if (text_after(step, "sh "))
		run_command(argument);
	else if (!strcmp(step, "reload"))
		load_policy();
	else if (!strcmp(step, "hangup"))
		fd_close(&rig.watch.fd);
	else if (text_after(step, "turns "))
		while (number--)
			turn();
	else if (text_after(step, "descriptors "))
		leave_descriptors(number);
	else if (text_after(step, "claim "))
		rig.next.claim = number;
	else if (text_after(step, "only "))
		rig.next.only = number;
	else if (!strcmp(step, "attach"))
		rig.next.attach = true;
	else if (text_after(step, "flood "))
		rig.next.flood = number;
	else
		send_frame(step);
}

int main(int argc, char **argv)
{
	char byte;

	if (argc < 2)
		return 2;
	signal(SIGPIPE, SIG_IGN);
	setvbuf(stdout, NULL, _IOLBF, 0);
	spawner_start(&checkout_program);
	start(argv[1]);
	for (int i = 2; i < argc; i++)
		take_step(argv[i]);

	/* Requests are served in order, so this one's answer shows that all were. */
	send_frame("EXPLAIN|" LAST_QUESTION);
	while (!rig.heard_last && await_answer())
		continue;
	if (rig.witness >= 0)
		puts(recv(rig.witness, &byte, 1, MSG_DONTWAIT) ? "descriptor kept"
							       : "descriptor dropped");
	puts(monitor_failure(rig.monitor) ? monitor_failure(rig.monitor) : "serving");
	fd_close(&rig.watch.fd);
	monitor_stop(rig.monitor);
	journal_close(&rig.journal);
	return 0;
}
